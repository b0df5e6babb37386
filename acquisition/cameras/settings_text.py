"""A camera's settings in words, and what differs between those asked for and those read back."""

import math
from typing import Any

from ...rig import Camera

# Cameras round to their own steps. These are the relative and the absolute differences that rounding explains.
TOLERANCES = {"exposure_s": (0.01, 50e-6), "gain_db": (0, 0.5), "frame_rate_hz": (0.01, 0)}
REASONS = {
    "exposure_s": "older cameras cut the exposure to the time between two frames",
    "gain_db": "it has no nearer step",
    "frame_rate_hz": "the exposure, the region or the cable allows no more",
}


def describe(settings: dict[str, Any]) -> str:
    """Return one sentence on the settings as read back."""
    name = " ".join(str(settings[key]) for key in ("model", "serial") if settings.get(key))
    x, y, columns, rows = settings["region"]
    parts = [f"{columns} x {rows} pixels from ({x}, {y})"]
    if (binning := settings.get("binning", 1)) > 1:
        parts.append(f"binned {binning} x {binning}")
    if pixel_format := settings.get("pixel_format"):
        parts.append(pixel_format)
    if "exposure_s" in settings:
        parts.append(f"exposure {1000 * settings['exposure_s']:.4g} ms")
    if "gain_db" in settings:
        parts.append(f"gain {settings['gain_db']:.3g} dB")
    if trigger := settings.get("trigger"):
        edge = f" on the {settings['trigger_edge']} edge" if settings.get("trigger_edge") else ""
        overlap = f", overlap {settings['trigger_overlap']}" if settings.get("trigger_overlap") else ""
        parts.append(f"triggered by {trigger}{edge}{overlap}")
    elif "frame_rate_hz" in settings:
        parts.append(f"{settings['frame_rate_hz']:.4g} frames a second")
    return f"The camera ({name}) is set to {', '.join(parts)}"


def differences(wanted: Camera, settings: dict[str, Any]) -> list[str]:
    """Return a sentence for each value that the camera took otherwise than it was asked to."""
    found = []
    for key, (relative, absolute) in TOLERANCES.items():
        asked, actual = getattr(wanted, key), settings.get(key)
        if asked is None or actual is None or (key == "frame_rate_hz" and wanted.trigger):
            continue
        if not math.isclose(asked, actual, rel_tol=relative, abs_tol=absolute):
            found.append(f"The camera has {key} = {actual:.4g}, not the {asked:.4g} asked for: {REASONS[key]}")
    if wanted.trigger and settings.get("trigger_overlap") == "Off":
        found.append("The camera cannot overlap triggers, so it ignores any that come while it reads a frame out")
    return found
