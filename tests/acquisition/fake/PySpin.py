"""A stand-in for Teledyne's PySpin. A breach of the SDK's rules fails an assertion, which no driver code catches.

Its default camera runs in real time, and is unplugged while the file that FAKE_UNPLUGGED names exists.
Every pixel of a frame is that frame's ID modulo 251.
"""

import math
import os
import time
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np


class SpinnakerException(Exception):
    def __init__(self, errorcode):
        super().__init__(f"Spinnaker: error [{errorcode}]")
        self.errorcode = errorcode


SENSOR = {"X": ("Width", 4096), "Y": ("Height", 3000)}
ENTRIES = {
    "PixelFormat": ["Mono8", "Mono12p", "Mono16", "BayerRG8"],
    "TriggerSource": ["Software", "Line0", "Line2"],
}


class Device:
    """The hardware. `script` is what it sends: "good", "incomplete", "dropped", "unplug", or an error code."""

    def __init__(self, serial, old_names, script=None):
        self.serial, self.old_names, self.script = serial, old_names, None if script is None else iter(script)
        self.initialised = self.streaming = self.holds_image = self.unplugged = False
        self.rate_switch = "AcquisitionFrameRateEnabled" if old_names else "AcquisitionFrameRateEnable"
        self.power_up(first_id=100)

    def power_up(self, first_id):
        self.frame_id, self.clock_ns, self.triggers = first_id - 1, 7_000_000_000, 0
        self.stream = {
            "StreamBufferHandlingMode": "NewestOnly",
            "StreamBufferCountMode": "Auto",
            "StreamBufferCountManual": 10,
        }
        self.nodes = {
            "TriggerMode": "On",
            "TriggerSelector": "AcquisitionStart",
            "TriggerSource": "Line0",
            "TriggerSoftware": None,
            "AcquisitionMode": "SingleFrame",
            "PixelFormat": "BayerRG8",
            "OffsetX": 4000,
            "OffsetY": 2900,
            "Width": 80,
            "Height": 64,
            "ExposureAuto": "Continuous",
            "GainAuto": "Continuous",
            "ExposureTime": 500.0,
            "Gain": 3.0,
            "AcquisitionFrameRate": 20.0,
            "LineStatusAll": 12,
            "ChunkModeActive": False,
            "ChunkSelector": "Timestamp",
            "ChunkEnable": False,
            self.rate_switch: True,
        }
        if self.old_names:
            self.nodes |= {"GammaEnabled": True, "SharpnessEnabled": True}
            self.nodes |= {"AcquisitionFrameRateAuto": "Continuous", "pgrExposureCompensationAuto": "Continuous"}
        else:
            self.nodes |= {"GammaEnable": True, "LUTEnable": True}

    @property
    def is_plugged(self):
        if self.unplugged or Path(os.environ.get("FAKE_UNPLUGGED", "")).is_file():
            self.power_up(first_id=0)
            self.initialised = self.streaming = False
            return False
        return True

    def allows(self, name):
        nodes = self.nodes
        return {
            "ExposureTime": nodes["ExposureAuto"] == "Off",
            "Gain": nodes["GainAuto"] == "Off",
            "AcquisitionFrameRateAuto": nodes[self.rate_switch],
            "AcquisitionFrameRate": nodes[self.rate_switch] and nodes.get("AcquisitionFrameRateAuto", "Off") == "Off",
            "StreamBufferCountManual": self.stream["StreamBufferCountMode"] == "Manual" and not self.streaming,
            "TriggerSource": nodes["TriggerMode"] == "Off",
            "TriggerSelector": nodes["TriggerMode"] == "Off",
            "LineStatusAll": False,
        }.get(name, not self.streaming)

    def limits(self, name):
        """The least, the most, and the increment."""
        nodes = self.nodes
        longest_us = 1e6 / nodes["AcquisitionFrameRate"] if nodes[self.rate_switch] else 3e7
        limits = {
            "ExposureTime": (10, longest_us, None),
            "Gain": (0, 48, None),
            "AcquisitionFrameRate": (1, min(200, 1e6 / nodes["ExposureTime"]), None),
            "StreamBufferCountManual": (1, 60, 1),
        }
        for axis, (size, whole) in SENSOR.items():
            limits |= {size: (16, whole - nodes[f"Offset{axis}"], 16), f"Offset{axis}": (0, whole - nodes[size], 4)}
        return limits[name]

    def entries(self, name):
        chunks = ["Timestamp", "FrameCounter" if self.old_names else "ExposureEndLineStatusAll"]
        return (ENTRIES | {"ChunkSelector": chunks}).get(name)

    def next_event(self, timeout_s):
        if self.script:
            return next(self.script, -1011)
        period_s = 1 / self.nodes["AcquisitionFrameRate"]
        early_s = self.due_s - time.monotonic()
        if self.nodes["TriggerMode"] == "On":
            early_s, self.triggers = 0 if self.triggers else math.inf, max(0, self.triggers - 1)
        time.sleep(min(max(early_s, 0), timeout_s))
        if early_s > timeout_s:
            return -1011
        self.due_s += period_s
        return "dropped" if -early_s > period_s * self.stream["StreamBufferCountManual"] else "good"


devices = [Device("17000001", old_names=True)]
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

    def GetInc(self):
        return self.camera.device.limits(self.name)[2]

    def SetValue(self, value):
        assert IsWritable(self), f"{self.name} is not writable"
        if not isinstance(value, bool | str):
            assert self.GetMin() <= value <= self.GetMax(), f"{self.name} is out of range"
            assert not self.GetInc() or value % self.GetInc() == 0, f"{self.name} is off its increment"
        self.values[self.name] = float(round(value / 5) * 5) if self.name == "ExposureTime" else value

    SetIntValue = SetValue

    def GetEntryByName(self, entry):
        return (
            SimpleNamespace(GetValue=lambda: entry)
            if entry in (self.camera.device.entries(self.name) or [entry])
            else None
        )

    def GetCurrentEntry(self):
        return SimpleNamespace(GetSymbolic=self.GetValue)

    def Execute(self):
        assert (self.values["TriggerMode"], self.values["TriggerSource"]) == ("On", "Software")
        self.camera.device.triggers += 1


def IsReadable(node):
    return node is not None


def IsWritable(node):
    return node is not None and node.camera.device.allows(node.name)


def _pointer(*types):
    def cast(node):
        assert type(node.GetValue()) in types, f"{node.name} is of another type"
        return node

    return cast


CEnumerationPtr = CStringPtr = _pointer(str)
CBooleanPtr, CIntegerPtr, CFloatPtr, CCommandPtr = _pointer(bool), _pointer(int), _pointer(float), _pointer(type(None))


class Image:
    def __init__(self, camera, incomplete):
        self._camera, self._incomplete, nodes = camera, incomplete, camera.device.nodes
        dtype = np.uint8 if nodes["PixelFormat"] == "Mono8" else np.uint16
        self._buffer = np.full((nodes["Height"], nodes["Width"]), camera.device.frame_id % 251, dtype)

    def _held(self):
        assert self._camera.device.holds_image, "the image is already released"
        return self._camera.device

    def IsIncomplete(self):
        return self._incomplete

    def GetFrameID(self):
        return self._held().frame_id

    def GetTimeStamp(self):
        return self._held().clock_ns

    def GetHeight(self):
        return self._held().nodes["Height"]

    def GetWidth(self):
        return self._held().nodes["Width"]

    def GetNDArray(self):
        assert not self._incomplete
        assert self._held().nodes["PixelFormat"] != "Mono12p", "a packed image has no array"
        return self._buffer

    def GetData(self):
        assert self._held().nodes["PixelFormat"] == "Mono12p"
        return np.packbits(self._buffer.reshape(-1, 1) >> np.arange(12) & 1, bitorder="little")

    def GetChunkData(self):
        nodes = self._held().nodes
        assert nodes["ChunkModeActive"]
        assert (nodes["ChunkSelector"], nodes["ChunkEnable"]) == ("ExposureEndLineStatusAll", True)
        return SimpleNamespace(GetExposureEndLineStatusAll=lambda: self.GetFrameID() % 16)

    def Release(self):
        self._held().holds_image = False
        self._buffer[:] = 0


class Camera:
    def __init__(self, device):
        self.device, self._is_valid = device, True
        handles.add(self)

    def _present(self):
        if not self.IsValid():
            raise SpinnakerException(-1002)
        return self.device

    def _map(self, values):
        return SimpleNamespace(GetNode=lambda name: Node(self, values, name) if name in values else None)

    def IsValid(self):
        self._is_valid &= self.device.is_plugged
        return self._is_valid

    def GetTLDeviceNodeMap(self):
        return self._map({"DeviceSerialNumber": self.device.serial, "DeviceModelName": "Fake"})

    def GetTLStreamNodeMap(self):
        return self._map(self.device.stream)

    def GetNodeMap(self):
        assert self._present().initialised
        return self._map(self.device.nodes)

    def Init(self):
        self._present().initialised = True

    def BeginAcquisition(self):
        assert self._present().initialised
        assert not self.device.streaming
        self.device.streaming, self.device.due_s = True, time.monotonic()

    def IsStreaming(self):
        return self._present().streaming

    def GetNextImage(self, timeout_ms):
        assert isinstance(timeout_ms, int)
        device = self.device
        assert not device.holds_image, "the last image was not released"
        while self.IsValid():
            assert device.streaming
            if isinstance(event := device.next_event(timeout_ms / 1000), int):
                raise SpinnakerException(event)
            device.unplugged = event == "unplug"
            device.frame_id += 1
            device.clock_ns += round(1e9 / device.nodes["AcquisitionFrameRate"])
            if event in ("good", "incomplete"):
                device.holds_image = True
                return Image(self, event == "incomplete")
        raise SpinnakerException(-1011 if device.old_names else -1012)

    def EndAcquisition(self):
        assert self._present().streaming
        assert not self.device.holds_image
        self.device.streaming = False

    def DeInit(self):
        assert not self._present().streaming
        self.device.initialised = False


class System:
    instances = 0

    @classmethod
    def GetInstance(cls):
        cls.instances += 1
        return cls()

    def GetCameras(self):
        self._listed = listed = [device for device in devices if device.is_plugged]
        return SimpleNamespace(GetSize=listed.__len__, GetByIndex=lambda at: Camera(listed[at]), Clear=listed.clear)

    def ReleaseInstance(self):
        assert not self._listed, "the camera list was not cleared"
        assert not handles, "something still refers to a camera"
        assert not any(device.initialised for device in devices)
        System.instances -= 1
