"""Small facts about frames and detections, which the stages, the flow products and the monitor must agree on."""

from collections.abc import Sequence

import numpy as np

from ..rig import Detections, Rig

UM3_PER_UL = 1e9


def view_um(rig: Rig, shape: Sequence[int]) -> np.ndarray:
    """The least and most x, y and z that frames of `shape` (rows, columns) show, as (3, 2)."""
    sideways = [(-0.5 * rig.pixel_um, (pixels - 0.5) * rig.pixel_um) for pixels in shape[::-1]]
    return np.array([*sideways, (rig.sample.z_min_um, rig.sample.z_max_um)])


def time_of(found: Detections) -> float:
    """In seconds, or in frames where the frames have no times."""
    return found.frame if found.time_s is None else found.time_s


def next_track(found: Detections, so_far: int) -> int:
    """The first track number that neither this frame nor those before it have used."""
    return max(so_far, int(found.particles["particle"].max(initial=-1)) + 1)
