"""Small facts about frames, detections and values, on which the stages, the reports and the monitor agree."""

from collections.abc import Sequence

import numpy as np

from ..rig import Detections, Event, Record, Rig

UM3_PER_UL = 1e9
NEVER_EMPTY = 8  # a view that holds so many particles on average is empty by chance once in 3000 frames


def view_um(rig: Rig, shape: Sequence[int]) -> np.ndarray:
    """Return the least and most x, y and z that frames of `shape` (rows, columns) show, as (3, 2)."""
    sideways = [(-0.5 * rig.pixel_um, (pixels - 0.5) * rig.pixel_um) for pixels in shape[::-1]]
    return np.array([*sideways, (rig.sample.z_min_um, rig.sample.z_max_um)])


def was_counted(found: Detections, usual_count: float) -> bool:
    """Whether a frame says how many particles there are, given how many those that have any usually hold.

    A frame that was skipped does not. Nor does one with no particles and a note, such as a dark or a crowded one,
    unless the sample is so sparse that empty frames are to be expected.
    """
    if len(found.particles) or not found.note:
        return True
    return bool(np.isfinite(found.explained)) and usual_count < NEVER_EMPTY


def origin_of(record: Record) -> tuple[int, int] | None:
    """Return the sensor's column and row from which positions count, if this record tells the camera's region."""
    region = record.values.get("region") if isinstance(record, Event) and record.kind == "camera" else None
    return (region[0], region[1]) if region else None


def time_of(found: Detections) -> float:
    """Return a frame's time in seconds, or in frames where the frames have no times."""
    return found.frame if found.time_s is None else found.time_s


def with_error(value: float, error: float) -> str:
    """Return "value ± error" to two figures of the error, or the value alone if it has no error."""
    if not error > 1e-9 * abs(value):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    digits = 1 - int(np.floor(np.log10(error)))
    return " ± ".join(f"{round(each, digits) + 0.0:,.{max(digits, 0)}f}" for each in (value, error))


def next_track(found: Detections, so_far: int) -> int:
    """Return the first track number that neither this frame nor those before it have used."""
    return max(so_far, int(found.particles["particle"].max(initial=-1)) + 1)
