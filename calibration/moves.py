"""The pixel size, the depth scale and the beam's tilt, from stuck beads before and after a known stage move."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import median_abs_deviation

from ..acquisition.files import average
from ..optics import Sampling
from ..pipeline.localiser import Localiser
from ..rig import POSITION, Frame, HoloflowError, Measured, Rig, vectors
from . import panels
from .frames import Frames, FramesWithLength, TranslationStage
from .grid import check_pixel
from .step_result import StepResult, UndeterminedError

FEWEST_PAIRS = 5
PAIRED_SHARE = 0.25  # of the beads; chance pairs fewer
DEPTH_SCALES = (0.8, 1.25)
STEEPEST_TILT_RAD = 0.2


def measure_sideways(rig: Rig, stuck: Frames, moved: FramesWithLength, stage: TranslationStage) -> StepResult:
    """Measure the pixel size from how far stuck beads shift in a known sideways move."""
    move_um = abs(moved.length_um)
    # Dust that stays where it was must not count as a move of nothing.
    steps_um = _steps(rig, stuck, moved.frames, lambda steps: np.hypot(*steps.T[:2]) > move_um / 4)
    seen = _mean(np.hypot(*steps_um.T[:2]))
    pixel_um = rig.pixel_um * move_um / seen.value
    check_pixel(rig, pixel_um, "the length of the move")
    share = math.hypot(seen.error / seen.value, stage.error_um / move_um)
    panel = partial(panels.steps, along_um=steps_um[:, 0], across_um=steps_um[:, 1], names=("x", "y"))
    return StepResult({"pixel_um": Measured(pixel_um, share * pixel_um)}, {"Sideways move, each bead": panel})


def measure_axial(rig: Rig, stuck: Frames, moved: FramesWithLength, stage: TranslationStage) -> StepResult:
    """Measure the depth scale and the beam's tilt from how stuck beads shift in a known axial move."""
    has_lens = rig.optics.magnification != 1
    if has_lens and rig.optics.numerical_aperture >= stage.immersion_index:
        raise HoloflowError("This aperture needs an immersion objective: give its liquid's --immersion-index")
    # Refraction makes the focal plane go further through the medium than the cell goes through the air.
    move_um = abs(moved.length_um) * rig.sample.medium_index / stage.immersion_index
    steps_um = _steps(rig, stuck, moved.frames, lambda steps: abs(steps[:, 2]) > move_um / 4)
    seen = _mean(steps_um[:, 2])
    scale = move_um / abs(seen.value)
    if not DEPTH_SCALES[0] < scale < DEPTH_SCALES[1]:
        raise UndeterminedError(
            f"the beads moved {abs(seen.value):.1f} µm in depth, and should have moved {move_um:.1f}; "
            "check the length of the move, the immersion index and the pixel size"
        )
    share = math.hypot(seen.error / seen.value, stage.error_um / moved.length_um)
    values = {"depth_scale": Measured(scale, share * scale)}
    for axis, name in enumerate(("tilt_x_rad", "tilt_y_rad")):
        # A bead's fringes are centred where the ray through it meets the focal plane.
        tilt = _mean(-steps_um[:, axis] / (scale * seen.value))
        if abs(tilt.value) > STEEPEST_TILT_RAD:
            raise UndeterminedError("the beads moved sideways too; start the move from where the stuck frames were")
        values[name] = Measured(tilt.value, math.hypot(tilt.error, share * tilt.value))
    panel = partial(panels.steps, along_um=steps_um[:, 2], across_um=np.hypot(*steps_um.T[:2]), names=("z", "x and y"))
    return StepResult(values, {"Axial move, each bead": panel})


def _steps(rig: Rig, before: Frames, after: Frames, possible: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The (n, 3) steps of the beads that are found both times. Theirs is the step that most pairs agree on."""
    found_um = []
    for frames in (before, after):
        frame = Frame(0, None, average(frames))
        localiser = Localiser(rig, [frame], device="cpu")
        found_um.append(vectors(localiser(frame).particles, POSITION))
        # Both must be fitted with one aberration, since that moves every depth.
        aberration = {"spherical_aberration_rad": localiser.rig.optics.spherical_aberration_rad or 0.0}
        rig = localiser.rig.model_copy(update={"optics": rig.optics.model_copy(update=aberration)})
    steps_um = (found_um[1][:, None] - found_um[0]).reshape(-1, 3)
    steps_um = steps_um[possible(steps_um)]
    tree = KDTree(steps_um / (2 * Sampling.of(rig, before[0].pixels.shape).radian_um), balanced_tree=False)
    agreeing = max(tree.query_ball_tree(tree, 1), key=len, default=[])
    if len(agreeing) < max(FEWEST_PAIRS, PAIRED_SHARE * min(map(len, found_um))):
        raise UndeterminedError(
            f"of {len(found_um[0])} beads before the move and {len(found_um[1])} after it, too few moved as one; "
            "they must be stuck, and stay in view and within the rig file's depths"
        )
    return steps_um[agreeing]


def _mean(values: np.ndarray) -> Measured:
    """Beads at the view's edge are placed far worse than the rest, so strays are pulled in to three deviations."""
    middle, reach = np.median(values), 3 * median_abs_deviation(values, scale=0.6745)
    values = values.clip(middle - reach, middle + reach)
    return Measured(float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values)))
