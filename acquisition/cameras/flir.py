"""FLIR cameras, through Teledyne's PySpin."""

from contextlib import suppress
from importlib import import_module
from typing import Any

from ...rig import Camera, HoloflowError
from .device import RawBuffer, pick_serial, unpack_mono12p
from .nodes import BUFFERS, Nodes, configure, is_byte_swapped, is_left_streaming

TIMED_OUT = -1011
LINES_CHUNK = "ExposureEndLineStatusAll"  # newer cameras send it with each frame; a Grasshopper3 must be asked


class SpinNodes(Nodes):
    """One of Spinnaker's node maps."""

    def __init__(self, spin: Any, node_map: Any) -> None:
        self._spin, self._map = spin, node_map

    def is_readable(self, name: str) -> bool:
        """Return whether the node exists and can be read now."""
        return self._spin.IsReadable(self._map.GetNode(name))

    def is_writable(self, name: str) -> bool:
        """Return whether the node exists and can be written now."""
        return self._spin.IsWritable(self._map.GetNode(name))

    def read(self, name: str, kind: type) -> Any:
        """Return a node's value. That of a list is its entry's name."""
        node = self._node(name, kind)
        return node.GetCurrentEntry().GetSymbolic() if kind is str else node.GetValue()

    def write(self, name: str, value: Any) -> None:
        """Write a node. Spinnaker sets a list by its entry's number."""
        node = self._node(name, type(value))
        if isinstance(value, str):
            node.SetIntValue(node.GetEntryByName(value).GetValue())
        else:
            node.SetValue(value)

    def limits(self, name: str, kind: type) -> tuple[Any, Any]:
        """Return a number's least and greatest value."""
        return self._node(name, kind).GetMin(), self._node(name, kind).GetMax()

    def increment(self, name: str) -> int:
        """Return an integer's step."""
        return self._node(name, int).GetInc()

    def has_entry(self, name: str, entry: str) -> bool:
        """Return whether a list node offers this entry."""
        return self.is_readable(name) and self._spin.IsReadable(self._node(name, str).GetEntryByName(entry))

    def _node(self, name: str, kind: type) -> Any:
        pointer = {str: "CEnumerationPtr", bool: "CBooleanPtr", int: "CIntegerPtr", float: "CFloatPtr"}[kind]
        return getattr(self._spin, pointer)(self._map.GetNode(name))


class FlirCamera:
    """A `Device` for PySpin. Spinnaker aborts if a reference to a camera outlives it, so only `_camera` keeps one."""

    def __init__(self) -> None:
        try:
            self._spin: Any = import_module("PySpin")
        except ImportError as error:
            raise HoloflowError(
                f"A FLIR camera needs PySpin ({error}). It comes with Teledyne's Spinnaker SDK, not from PyPI: "
                "install the wheel that matches your SDK and Python, give its own Python as --camera-python, "
                "or try --camera simulated"
            ) from None
        self.errors: tuple[type[Exception], ...] = (self._spin.SpinnakerException,)
        self._system: Any = None
        self._cameras: Any = None
        self._camera: Any = None

    def open(self, serial: int | str | None) -> None:
        """Take hold of the camera, and free it if a killed process left it streaming."""
        self._system = self._spin.System.GetInstance()
        self._cameras = self._system.GetCameras()
        found = [self._cameras.GetByIndex(index) for index in range(self._cameras.GetSize())]
        self._camera = found[pick_serial([self._text(each, "DeviceSerialNumber") for each in found], serial)]
        self._camera.Init()
        if is_left_streaming(self._nodes()):
            self._camera.BeginAcquisition()
            self._camera.EndAcquisition()

    def start(self, settings: Camera) -> dict[str, Any]:
        """Stream with these settings, oldest frame first, and return them as read back."""
        stream, nodes = SpinNodes(self._spin, self._camera.GetTLStreamNodeMap()), self._nodes()
        stream.set("StreamBufferHandlingMode", "OldestFirst")
        stream.set("StreamBufferCountMode", "Manual")
        stream.set("StreamBufferCountManual", min(BUFFERS, stream.limits("StreamBufferCountManual", int)[1]))
        self._lines_in_chunk = nodes.has_entry("ChunkSelector", LINES_CHUNK)
        if self._lines_in_chunk:
            for name, value in (("ChunkModeActive", True), ("ChunkSelector", LINES_CHUNK), ("ChunkEnable", True)):
                nodes.set(name, value)
        actual = configure(nodes, settings)
        self._is_packed, self._is_swapped = actual["pixel_format"] == "Mono12p", is_byte_swapped(actual)
        self._camera.BeginAcquisition()
        names = {"serial": "DeviceSerialNumber", "model": "DeviceModelName"}
        return actual | {key: self._text(self._camera, name) for key, name in names.items()}

    def fetch(self, wait_s: float) -> RawBuffer | None:
        """Return a copy of the oldest frame, or None if none comes in time and the camera is still there."""
        try:
            image = self._camera.GetNextImage(round(1000 * wait_s))
        except self._spin.SpinnakerException as error:
            if error.errorcode != TIMED_OUT:
                raise
            if not self._camera.get().IsValid():  # the pointer's own IsValid says only that it is set
                raise HoloflowError("it is unplugged") from None
            return None
        try:
            return RawBuffer(image.GetFrameID(), None, None) if image.IsIncomplete() else self._copy(image)
        finally:
            image.Release()

    def trigger(self) -> None:
        """Send one software trigger."""
        self._spin.CCommandPtr(self._camera.GetNodeMap().GetNode("TriggerSoftware")).Execute()

    def stop(self) -> None:
        """Stop streaming."""
        if self._camera.IsStreaming():
            self._camera.EndAcquisition()

    def close(self) -> None:
        """Let go of the camera, its list and the system, in the order that Spinnaker requires."""
        if self._camera is not None:
            with suppress(*self.errors):  # an unplugged camera refuses
                self.stop()
            with suppress(*self.errors):
                self._camera.DeInit()
        self._camera = None
        if self._cameras is not None:
            self._cameras.Clear()
        if self._system is not None:
            self._system.ReleaseInstance()
        self._cameras = self._system = None

    def _copy(self, image: Any) -> RawBuffer:
        if self._is_packed:
            pixels = unpack_mono12p(image.GetData(), image.GetHeight(), image.GetWidth())
        elif self._is_swapped:
            pixels = image.GetNDArray().byteswap()
        else:
            pixels = image.GetNDArray().copy()  # the array is a view of the library's buffer
        if self._lines_in_chunk:
            lines = image.GetChunkData().GetExposureEndLineStatusAll()
        else:
            lines = self._nodes().get("LineStatusAll", int)
        return RawBuffer(image.GetFrameID(), image.GetTimeStamp() / 1e9, pixels, lines)

    def _nodes(self) -> SpinNodes:
        return SpinNodes(self._spin, self._camera.GetNodeMap())

    def _text(self, camera: Any, name: str) -> str:
        return self._spin.CStringPtr(camera.GetTLDeviceNodeMap().GetNode(name)).GetValue()
