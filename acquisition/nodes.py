"""A FLIR camera's settings, looked up by name because models differ in which they have."""

from typing import Any

from ..rig import Camera, HoloflowError

BUFFERS = 64  # frames that the driver holds while the camera process is busy

# Whatever would bend the response or change it between frames. Each model has only some of these.
AUTOMATICS = ("ExposureAuto", "GainAuto", "pgrExposureCompensationAuto")
ENHANCEMENTS = ("GammaEnable", "GammaEnabled", "SharpnessEnabled", "LUTEnable")
RATE_SWITCHES = ("AcquisitionFrameRateEnable", "AcquisitionFrameRateEnabled")  # newer cameras, Grasshopper3


class Nodes:
    def __init__(self, spin: Any, node_map: Any) -> None:
        self._spin, self._map = spin, node_map

    def writable(self, *names: str) -> list[str]:
        return [name for name in names if self._spin.IsWritable(self._map.GetNode(name))]

    def text(self, name: str) -> str:
        return self._spin.CStringPtr(self._map.GetNode(name)).GetValue()

    def choice(self, name: str) -> str:
        return self._spin.CEnumerationPtr(self._map.GetNode(name)).GetCurrentEntry().GetSymbolic()

    def choose(self, name: str, entry: str) -> None:
        node = self._spin.CEnumerationPtr(self._node_to_set(name))
        node.SetIntValue(node.GetEntryByName(entry).GetValue())
        if self.choice(name) != entry:
            raise HoloflowError(f"The camera kept {name} at {self.choice(name)} when set to {entry}")

    def switch(self, name: str, on: bool) -> None:
        node = self._spin.CBooleanPtr(self._node_to_set(name))
        node.SetValue(on)
        if node.GetValue() != on:
            raise HoloflowError(f"The camera did not switch {name} {'on' if on else 'off'}")

    def set_at_most(self, name: str, count: int) -> None:
        node = self._spin.CIntegerPtr(self._node_to_set(name))
        node.SetValue(min(count, node.GetMax()))

    def set_from_rig(self, name: str, key: str, value: float, scale: float = 1) -> None:
        """Set a node to the rig file's value for `key`, times `scale` for the camera's unit."""
        node = self._spin.CFloatPtr(self._node_to_set(name))
        least, most = node.GetMin() / scale, node.GetMax() / scale
        if not least <= value <= most:
            raise HoloflowError(f"camera.{key} = {value:g} is outside this camera's range of {least:g} to {most:g}")
        node.SetValue(value * scale)

    def _node_to_set(self, name: str) -> Any:
        if not self.writable(name):
            raise HoloflowError(f"The camera does not let {name} be set: close any other program that uses it")
        return self._map.GetNode(name)


def configure(nodes: Nodes, stream: Nodes, settings: Camera) -> None:
    """Free-running with linear pixels. The region, the gain and what the rig file omits stay as the camera has them."""
    stream.choose("StreamBufferHandlingMode", "OldestFirst")
    stream.choose("StreamBufferCountMode", "Manual")
    stream.set_at_most("StreamBufferCountManual", BUFFERS)
    nodes.choose("TriggerMode", "Off")
    nodes.choose("AcquisitionMode", "Continuous")
    if nodes.choice("PixelFormat") != "Mono8":
        nodes.choose("PixelFormat", "Mono16")
    for name in nodes.writable(*AUTOMATICS):
        nodes.choose(name, "Off")
    for name in nodes.writable(*ENHANCEMENTS):
        nodes.switch(name, False)

    rate_switches = nodes.writable(*RATE_SWITCHES) if settings.frame_rate_hz else []
    for name in rate_switches:  # or the old rate would cap the new exposure
        nodes.switch(name, False)
    if settings.exposure_s:
        nodes.set_from_rig("ExposureTime", "exposure_s", settings.exposure_s, scale=1e6)
    if settings.frame_rate_hz:
        for name in rate_switches:
            nodes.switch(name, True)
        for name in nodes.writable("AcquisitionFrameRateAuto"):
            nodes.choose(name, "Off")
        nodes.set_from_rig("AcquisitionFrameRate", "frame_rate_hz", settings.frame_rate_hz)
