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
# The rig file's key: its node, and the node's units in one of the key's.
QUANTITIES = {"exposure_s": ("ExposureTime", 1e6), "gain_db": ("Gain", 1), "frame_rate_hz": ("AcquisitionFrameRate", 1)}


class Nodes(ABC):
    """A node's `kind` is bool, int, float, or str for one of a list of entries."""

    @abstractmethod
    def is_readable(self, name: str) -> bool: ...

    @abstractmethod
    def is_writable(self, name: str) -> bool: ...

    @abstractmethod
    def read(self, name: str, kind: type) -> Any: ...

    @abstractmethod
    def write(self, name: str, value: Any) -> None: ...

    @abstractmethod
    def limits(self, name: str, kind: type) -> tuple[Any, Any]: ...

    @abstractmethod
    def increment(self, name: str) -> int: ...

    @abstractmethod
    def has_entry(self, name: str, entry: str) -> bool: ...

    def get(self, name: str, kind: type) -> Any:
        """None where the camera has no such node."""
        return self.read(name, kind) if self.is_readable(name) else None

    def set(self, name: str, value: bool | int | str) -> None:
        if self.get(name, type(value)) == value:
            return
        self.require_writable(name)
        if isinstance(value, str) and not self.has_entry(name, value):
            raise HoloflowError(f"This camera's {name} cannot be {value}")
        self.write(name, value)
        if (kept := self.read(name, type(value))) != value:
            raise HoloflowError(f"The camera kept {name} at {kept} when set to {value}")

    def set_where_possible(self, names: tuple[str, ...], value: bool | str) -> None:
        for name in filter(self.is_writable, names):
            self.set(name, value)

    def require_writable(self, name: str) -> None:
        if not self.is_writable(name):
            raise HoloflowError(f"The camera does not let {name} be set: it lacks it, or another program is using it")


def configure(nodes: Nodes, settings: Camera) -> dict[str, Any]:
    """Linear pixels, and the settings as read back. What `settings` omits stays as the camera has it."""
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
    if settings.trigger:
        nodes.set_where_possible(("TriggerSelector",), "FrameStart")
        nodes.set("TriggerSource", settings.trigger)
        nodes.set("TriggerMode", "On")
    return _read_back(nodes) | {"trigger": settings.trigger}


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
    switched = {name: nodes.get(name, str) for name in AUTOMATICS} | {
        name: nodes.get(name, bool) for name in ENHANCEMENTS
    }
    return values | {
        "region": tuple(nodes.get(name, int) or 0 for name in REGION),
        "pixel_format": nodes.read("PixelFormat", str),
        "nodes": {name: value for name, value in switched.items() if value is not None},
    }
