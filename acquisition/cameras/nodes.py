"""A GenICam camera's settings, looked up by name because models differ in which they have."""

import math
from abc import ABC, abstractmethod
from typing import Any

from ...rig import Camera, HoloflowError

BUFFERS = 64  # frames that the maker's library holds while the camera process is busy
FORMATS = ("Mono16", "Mono12p", "Mono8")

# Whatever would bend the response or change it between frames. Each model has only some of these.
AUTOMATICS = ("ExposureAuto", "GainAuto", "pgrExposureCompensationAuto", "BlackLevelAuto")
ENHANCEMENTS = ("GammaEnable", "GammaEnabled", "SharpnessEnabled", "SharpeningEnable", "LUTEnable")
RATE_SWITCHES = ("AcquisitionFrameRateEnable", "AcquisitionFrameRateEnabled")  # newer cameras, Grasshopper3
REGION = ("OffsetX", "OffsetY", "Width", "Height")
BINNING = ("BinningVertical", "BinningHorizontal")  # on a Grasshopper3 the second follows the first
DECIMATION = ("DecimationVertical", "DecimationHorizontal")
EDGES = {"rising": "RisingEdge", "falling": "FallingEdge"}
BIG_ENDIAN = "pgrPixelBigEndian"  # on by default in Point Grey's GigE cameras
# The rate that exposure and bandwidth leave, where the camera tells it apart from the one that was set.
RESULTING_RATES = ("AcquisitionResultingFrameRate", "ResultingFrameRate")
# The rig file's key: its node, and the node's units in one of the key's.
QUANTITIES = {"exposure_s": ("ExposureTime", 1e6), "gain_db": ("Gain", 1), "frame_rate_hz": ("AcquisitionFrameRate", 1)}


class Nodes(ABC):
    """A camera's settings by name. A node's `kind` is bool, int, float, or str for one of a list of entries."""

    @abstractmethod
    def is_readable(self, name: str) -> bool:
        """Return whether the camera has this node, and lets it be read now."""
        ...

    @abstractmethod
    def is_writable(self, name: str) -> bool:
        """Return whether the camera has this node, and lets it be written now."""
        ...

    @abstractmethod
    def read(self, name: str, kind: type) -> Any:
        """Return a readable node's value."""
        ...

    @abstractmethod
    def write(self, name: str, value: Any) -> None:
        """Write a node, without any check."""
        ...

    @abstractmethod
    def limits(self, name: str, kind: type) -> tuple[Any, Any]:
        """Return the least and the greatest value that a number may have now."""
        ...

    @abstractmethod
    def increment(self, name: str) -> int:
        """Return the step between an integer's allowed values."""
        ...

    @abstractmethod
    def has_entry(self, name: str, entry: str) -> bool:
        """Return whether a list node offers this entry."""
        ...

    def get(self, name: str, kind: type) -> Any:
        """Return a node's value, or None where the camera has no such node."""
        return self.read(name, kind) if self.is_readable(name) else None

    def set(self, name: str, value: bool | int | str) -> None:
        """Write a node, and raise a `HoloflowError` unless it reads back the same."""
        if self.get(name, type(value)) == value:
            return
        self.require_writable(name)
        if isinstance(value, str) and not self.has_entry(name, value):
            raise HoloflowError(f"This camera's {name} cannot be {value}")
        self.write(name, value)
        if (kept := self.read(name, type(value))) != value:
            raise HoloflowError(f"The camera kept {name} at {kept} when set to {value}")

    def set_where_possible(self, names: tuple[str, ...], value: bool | str) -> None:
        """Set those of the nodes that this camera has and lets be written."""
        for name in filter(self.is_writable, names):
            self.set(name, value)

    def require_writable(self, name: str) -> None:
        """Raise a `HoloflowError` unless the node can be written."""
        if not self.is_writable(name):
            raise HoloflowError(f"The camera does not let {name} be set: it lacks it, or another program is using it")


def configure(nodes: Nodes, settings: Camera) -> dict[str, Any]:
    """Set the camera up for linear pixels, and return its settings as read back. What `settings` omits stays."""
    nodes.set_where_possible(("TriggerMode",), "Off")
    nodes.set("AcquisitionMode", "Continuous")
    formats = [each for each in FORMATS if nodes.has_entry("PixelFormat", each)] or FORMATS
    present = nodes.read("PixelFormat", str)
    nodes.set("PixelFormat", settings.pixel_format or (present if present in formats else formats[0]))
    nodes.set_where_possible(AUTOMATICS, "Off")
    nodes.set_where_possible(ENHANCEMENTS, False)
    for name, value in (("ExposureAuto", "Off"), ("GainAuto", "Off"), ("GammaEnable", False), ("GammaEnabled", False)):
        if nodes.is_readable(name):  # the others have no effect while they are locked, but these do
            nodes.set(name, value)
    if nodes.is_writable("Gamma"):  # some makers have no switch for it
        nodes.write("Gamma", 1.0)
    nodes.set_where_possible((BIG_ENDIAN,), False)
    _set_binning(nodes, settings.binning)
    if settings.region:
        _set_region(nodes, settings.region)

    rate_hz = None if settings.trigger else settings.frame_rate_hz
    if rate_hz or settings.trigger:  # or the old rate would cap the new exposure, or the triggers
        nodes.set_where_possible(RATE_SWITCHES, False)
    _set_quantity(nodes, "exposure_s", settings.exposure_s)
    _set_quantity(nodes, "gain_db", settings.gain_db)
    if rate_hz:
        nodes.set_where_possible(RATE_SWITCHES, True)
        nodes.set_where_possible(("AcquisitionFrameRateAuto",), "Off")
        _set_quantity(nodes, "frame_rate_hz", rate_hz)
    triggering = _set_trigger(nodes, settings.trigger, settings.trigger_edge) if settings.trigger else {"trigger": None}
    return _read_back(nodes) | triggering


def _set_binning(nodes: Nodes, binning: int | None) -> None:
    """Binning and decimation change the pixel's size, so neither may stay on without the rig file's knowledge."""
    for name in filter(nodes.is_readable, DECIMATION):
        nodes.set(name, 1)
    found = max(nodes.get(name, int) or 1 for name in BINNING)
    if binning is None and found > 1:
        raise HoloflowError(
            f"The camera bins its pixels by {found}: under [camera] write binning = {found} or binning = 1, "
            "and give the sensor's own pixel_pitch_um"
        )
    for name in BINNING if binning and max(binning, found) > 1 else ():
        if nodes.get(name, int) != binning:
            nodes.require_writable(name)
            if (binning or 1) > (most := nodes.limits(name, int)[1]):
                raise HoloflowError(f"camera.binning = {binning} is more than this camera's {most}")
            nodes.set(name, binning or 1)


def _set_trigger(nodes: Nodes, source: str, edge: str | None) -> dict[str, Any]:
    nodes.set_where_possible(("TriggerSelector",), "FrameStart")
    nodes.set("TriggerSource", source)
    has_edge = source != "Software" and (edge or nodes.is_readable("TriggerActivation"))
    if has_edge:
        nodes.set("TriggerActivation", EDGES[edge or "rising"])
    if nodes.is_writable("TriggerOverlap") and nodes.has_entry("TriggerOverlap", "ReadOut"):
        nodes.set("TriggerOverlap", "ReadOut")  # or triggers during a readout are ignored, and leave no gap
    nodes.set("TriggerMode", "On")
    return {
        "trigger": source,
        "trigger_edge": (edge or "rising") if has_edge else None,
        "trigger_overlap": nodes.get("TriggerOverlap", str),
    }


def is_byte_swapped(settings: dict[str, Any]) -> bool:
    """Return whether a camera with these settings, as read back, sends each pixel's high byte first."""
    return settings["pixel_format"] == "Mono16" and bool(settings["nodes"].get(BIG_ENDIAN))


def is_left_streaming(nodes: Nodes) -> bool:
    """Return whether the camera's frame size is locked, as it stays when a process is killed while streaming."""
    return nodes.is_readable("Width") and not nodes.is_writable("Width")


def _set_region(nodes: Nodes, region: tuple[int, int, int, int]) -> None:
    """The offsets limit the size and the size limits the offsets, so the offsets go to zero first."""
    for name in filter(nodes.is_readable, REGION[:2]):
        nodes.set(name, 0)
    for axis in (2, 3, 0, 1):
        if (name := REGION[axis]) in REGION[:2] and not region[axis]:
            continue
        nodes.require_writable(name)
        least, most = nodes.limits(name, int)
        if not least <= region[axis] <= most:
            raise HoloflowError(f"camera.region does not fit the sensor: {name} must be from {least} to {most}")
        nodes.set(name, region[axis] - (region[axis] - least) % nodes.increment(name))


def _set_quantity(nodes: Nodes, key: str, value: float | None) -> None:
    if value is None:
        return
    name, scale = QUANTITIES[key]
    nodes.require_writable(name)
    least, most = nodes.limits(name, float)
    allowed = float(min(max(value * scale, least), most))
    if not math.isclose(allowed, value * scale, rel_tol=1e-3):  # a value that was read back may lie a rounding outside
        raise HoloflowError(
            f"camera.{key} = {value:g} is outside this camera's range of {least / scale:g} to {most / scale:g}"
        )
    nodes.write(name, allowed)


def _read_back(nodes: Nodes) -> dict[str, Any]:
    values = {
        key: nodes.read(name, float) / scale for key, (name, scale) in QUANTITIES.items() if nodes.is_readable(name)
    }
    for name in filter(nodes.is_readable, RESULTING_RATES):
        values["frame_rate_hz"] = nodes.read(name, float)
    switched = {name: nodes.get(name, str) for name in AUTOMATICS} | {
        name: nodes.get(name, bool) for name in (*ENHANCEMENTS, BIG_ENDIAN)
    }
    return values | {
        "region": tuple(nodes.get(name, int) or 0 for name in REGION),
        "binning": nodes.get(BINNING[0], int) or 1,
        "pixel_format": nodes.read("PixelFormat", str),
        "nodes": {name: value for name, value in switched.items() if value is not None},
    }
