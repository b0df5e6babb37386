"""The cell's walls, from the depths at which a suspension ends."""

import math
from functools import partial

import numpy as np

from ..optics import Light
from ..pipeline.localiser import Localiser
from ..rig import Measured, Rig
from . import panels
from .frames import Frames
from .grid import pixel_error_share
from .step_result import StepResult, UndeterminedError

MOST_FRAMES = 32
FEWEST_BEADS = 30
NEAREST = 8  # the beads next to a wall, whose spacing tells how far beyond the last one it lies
SPARSEST = 3  # times the mean spacing; a suspension that thins out more than this has no clear end
SURE = 0.9  # the confidence asked of a bead, since a single false one beyond a wall would move it


def measure_walls(rig: Rig, frames: Frames) -> StepResult:
    """Measure the depths of the cell's two walls, from where the beads of a stirred suspension end."""
    assert rig.calibration
    localiser = Localiser(rig, frames, device="cpu")
    rows = np.concatenate([localiser(frame).particles for frame in frames[:MOST_FRAMES]])
    rows = rows[rows["confidence"] > SURE]
    z_um = np.sort([np.median(rows["z_um"][rows["particle"] == track]) for track in np.unique(rows["particle"])])
    if len(z_um) < FEWEST_BEADS:
        raise UndeterminedError(f"that takes {FEWEST_BEADS} different beads, and the frames show {len(z_um)}")

    # Depths go as the square of the pixel size, unless a stage move has pinned them down.
    scale, light = rig.calibration.depth_scale or Measured(1, 2 * pixel_error_share(rig)), Light.of(rig)
    mean_spacing_um = float(np.ptp(z_um)) / len(z_um)
    # Over the band, a little spherical aberration is much the same as a shift in depth.
    shift_um_per_rad = (light.band_k / light.pupil_k) ** 4 / float(light.relative_kz(light.band_k))
    shift_um = shift_um_per_rad * (rig.calibration.spherical_aberration_rad or Measured(0, 0)).error
    common_um = math.hypot(shift_um, float(np.median(rows["z_error_um"])))
    values, notes = {}, []
    for side, inwards, limit_um in (("lower", z_um, rig.sample.z_min_um), ("upper", z_um[::-1], rig.sample.z_max_um)):
        spacing_um = float(inwards[NEAREST] - inwards[0]) / NEAREST
        wall_um = float(inwards[0]) - spacing_um
        if (wall_um - scale.value * limit_um) * spacing_um <= 0:
            notes.append(f"Not determined: the {side} wall, as beads are found up to the end of the depths searched.")
        elif abs(spacing_um) > SPARSEST * mean_spacing_um:
            notes.append(f"Not determined: the {side} wall, as the beads thin out towards it; stir the sample.")
        else:
            gap_um = max(abs(spacing_um), mean_spacing_um) * math.sqrt(1 + 2 / NEAREST)
            error_um = math.hypot(gap_um, common_um, wall_um * scale.error)
            values[f"{side}_wall_um"] = Measured(wall_um, error_um)
    panel = partial(panels.depths, z_um=z_um, walls=list(values.values()))
    return StepResult(values, {f"Depths of {len(z_um)} beads, and the walls": panel}, notes)
