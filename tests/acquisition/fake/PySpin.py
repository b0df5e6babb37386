"""A stand-in for Teledyne's PySpin. A breach of the SDK's rules fails an assertion, which no driver code catches."""

import weakref
from types import SimpleNamespace

import numpy as np


class SpinnakerException(Exception):
    def __init__(self, errorcode):
        super().__init__(f"Spinnaker: error [{errorcode}]")
        self.errorcode = errorcode


class Device:
    """The hardware. `script` is what it sends: "good", "incomplete", or an error code."""

    def __init__(self, serial, old_names, script):
        self.serial, self.script = serial, iter(script)
        self.initialised = self.streaming = self.holds_image = False
        self.frame_id, self.buffer = 99, np.zeros((64, 80), np.uint16)
        self.rate_switch = "AcquisitionFrameRateEnabled" if old_names else "AcquisitionFrameRateEnable"
        self.stream = {
            "StreamBufferHandlingMode": "NewestOnly",
            "StreamBufferCountMode": "Auto",
            "StreamBufferCountManual": 10,
        }
        self.nodes = {
            "TriggerMode": "On",
            "AcquisitionMode": "SingleFrame",
            "PixelFormat": "Mono12p",
            "ExposureAuto": "Continuous",
            "GainAuto": "Continuous",
            "ExposureTime": 500.0,
            "AcquisitionFrameRate": 80.0,
            self.rate_switch: True,
        }
        if old_names:
            self.nodes |= {"GammaEnabled": True, "SharpnessEnabled": True}
            self.nodes |= {"AcquisitionFrameRateAuto": "Continuous", "pgrExposureCompensationAuto": "Continuous"}
        else:
            self.nodes |= {"GammaEnable": True, "LUTEnable": True}

    def allows(self, name):
        nodes = self.nodes
        return {
            "ExposureTime": nodes["ExposureAuto"] == "Off",
            "AcquisitionFrameRateAuto": nodes[self.rate_switch],
            "AcquisitionFrameRate": nodes[self.rate_switch] and nodes.get("AcquisitionFrameRateAuto", "Off") == "Off",
            "StreamBufferCountManual": self.stream["StreamBufferCountMode"] == "Manual",
        }.get(name, not self.streaming)

    def limits(self, name):
        longest_us = 1e6 / self.nodes["AcquisitionFrameRate"] if self.nodes[self.rate_switch] else 3e7
        return {
            "ExposureTime": (10, longest_us),
            "AcquisitionFrameRate": (1, min(85, 1e6 / self.nodes["ExposureTime"])),
            "StreamBufferCountManual": (1, 40),
        }[name]


devices = [Device("17000001", old_names=True, script=["good"] * 100)]
handles = weakref.WeakSet()


class Node:
    def __init__(self, camera, values, name):
        self.camera, self.values, self.name = camera, values, name

    def GetValue(self):
        return self.values[self.name]

    def GetMin(self):
        return self.camera.device.limits(self.name)[0]

    def GetMax(self):
        return self.camera.device.limits(self.name)[1]

    def SetValue(self, value):
        assert IsWritable(self), f"{self.name} is not writable"
        assert isinstance(value, bool | str) or self.GetMin() <= value <= self.GetMax(), f"{self.name} is out of range"
        self.values[self.name] = value

    SetIntValue = SetValue

    def GetEntryByName(self, entry):
        return SimpleNamespace(GetValue=lambda: entry)

    def GetCurrentEntry(self):
        return SimpleNamespace(GetSymbolic=self.GetValue)


def IsWritable(node):
    return node is not None and node.camera.device.allows(node.name)


def _pointer(*types):
    def cast(node):
        assert type(node.GetValue()) in types, f"{node.name} is of another type"
        return node

    return cast


CEnumerationPtr = CStringPtr = _pointer(str)
CBooleanPtr, CIntegerPtr, CFloatPtr = _pointer(bool), _pointer(int), _pointer(float)


class Image:
    def __init__(self, device, incomplete):
        self._device, self._incomplete = device, incomplete

    def _held(self):
        assert self._device.holds_image, "the image is already released"
        return self._device

    def IsIncomplete(self):
        return self._incomplete

    def GetFrameID(self):
        return self._held().frame_id

    def GetTimeStamp(self):
        return 7_000_000_000 + self._held().frame_id * 50_000_000

    def GetNDArray(self):
        assert not self._incomplete
        return self._held().buffer

    def Release(self):
        self._held().buffer[:] = 0
        self._device.holds_image = False


class Camera:
    def __init__(self, device):
        self.device = device
        handles.add(self)

    def _map(self, values):
        return SimpleNamespace(GetNode=lambda name: Node(self, values, name) if name in values else None)

    def GetTLDeviceNodeMap(self):
        return self._map({"DeviceSerialNumber": self.device.serial})

    def GetTLStreamNodeMap(self):
        return self._map(self.device.stream)

    def GetNodeMap(self):
        assert self.device.initialised
        return self._map(self.device.nodes)

    def Init(self):
        self.device.initialised = True

    def BeginAcquisition(self):
        assert self.device.initialised
        self.device.streaming = True

    def IsStreaming(self):
        return self.device.streaming

    def GetNextImage(self, timeout_ms):
        device = self.device
        assert device.streaming
        assert isinstance(timeout_ms, int)
        assert not device.holds_image, "the last image was not released"
        if isinstance(event := next(device.script), int):
            raise SpinnakerException(event)
        device.frame_id += 1
        device.buffer[:], device.holds_image = device.frame_id, True
        return Image(device, event == "incomplete")

    def EndAcquisition(self):
        assert self.device.streaming
        assert not self.device.holds_image
        self.device.streaming = False

    def DeInit(self):
        assert not self.device.streaming
        self.device.initialised = False


class System:
    instances = 0

    @classmethod
    def GetInstance(cls):
        cls.instances += 1
        return cls()

    def GetCameras(self):
        self._listed = listed = list(devices)
        return SimpleNamespace(GetSize=listed.__len__, GetByIndex=lambda at: Camera(listed[at]), Clear=listed.clear)

    def ReleaseInstance(self):
        assert not self._listed, "the camera list was not cleared"
        assert not handles, "something still refers to a camera"
        assert not any(device.initialised for device in devices)
        System.instances -= 1
