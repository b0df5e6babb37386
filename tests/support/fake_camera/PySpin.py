"""A stand-in for Teledyne's PySpin. A breach of the SDK's rules fails an assertion, which no driver code catches.

Its default camera runs in real time. Every pixel of a frame is that frame's ID modulo 251.
"""

import time
import weakref
from types import SimpleNamespace

import numpy as np
from fake_hardware import Device


class SpinnakerException(Exception):
    def __init__(self, errorcode):
        super().__init__(f"Spinnaker: error [{errorcode}]")
        self.errorcode = errorcode


devices = [Device("17000001", old_names=True)]
handles = weakref.WeakSet()


class Node:
    def __init__(self, camera, values, name):
        self.camera, self.values, self.name = camera, values, name

    def GetValue(self):
        return self.camera.device.read(self.values, self.name)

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
        self.camera.device.write(self.values, self.name, value)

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
        if nodes.get("pgrPixelBigEndian") and nodes["PixelFormat"] == "Mono16":
            self._buffer.byteswap(inplace=True)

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
        if not self._is_there():
            raise SpinnakerException(-1002)
        return self.device

    def _map(self, values):
        return SimpleNamespace(GetNode=lambda name: Node(self, values, name) if name in values else None)

    def IsValid(self):
        """The pointer's own check, which says only that it is set."""
        return True

    def get(self):
        return SimpleNamespace(IsValid=self._is_there)

    def _is_there(self):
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
        while self._is_there():
            assert device.streaming
            if isinstance(event := device.next_event(timeout_ms / 1000), int):
                raise SpinnakerException(event)
            device.unplugged = event == "unplug"
            device.frame_id += 1
            device.clock_ns += round(1e9 / device.resulting_hz)
            if event in ("good", "incomplete"):
                device.holds_image = True
                return Image(self, event == "incomplete")
        raise SpinnakerException(-1011 if device.old_names else -1012)

    def EndAcquisition(self):
        assert self._present().streaming
        assert not self.device.holds_image
        self.device.streaming = self.device.left_streaming = False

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
