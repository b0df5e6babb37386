"""The steps of a calibration, each of which works with what those before it have found."""

import math
from collections.abc import Callable

import numpy as np

from ..rig import Calibration, Measured, Rig
from .beads import measure_beads
from .frames import CalibrationFrames, TranslationStage
from .grid import measure_grid
from .moves import measure_axial, measure_sideways
from .report import CalibrationReport
from .sensor import measure_sensor
from .step_result import StepResult, UndeterminedError
from .walls import measure_walls

SEARCH_MARGIN = 0.15  # of the rig file's depth range, since that is a guess at the walls
DISAGREEMENT = 4  # standard errors


def calibrate(
    rig: Rig, captured: CalibrationFrames, stage: TranslationStage, tell: Callable[[str], object] = lambda _: None
) -> CalibrationReport:
    """Measure whatever the frames allow, and `tell` each step's name. The rig's own calibration is ignored."""
    report = CalibrationReport(Calibration.blank(rig, next(iter(captured.by_step().values()))[0].pixels))
    rig = _widened(rig)

    def step(what: str, measure: Callable[[Rig], StepResult], **ignored: None) -> None:
        tell(f"Measuring {what}")
        try:
            report.add(measure(rig.model_copy(update={"calibration": report.calibration.model_copy(update=ignored)})))
        except UndeterminedError as reason:
            report.notes.append(f"Not determined: {what}, as {reason}.")

    sample, stuck = captured.sample, captured.stuck
    if captured.dark or captured.background:
        step("the sensor", lambda _: measure_sensor(captured))
    if grid := captured.grid:
        step("the pixel size from the grid", lambda rig: measure_grid(rig, grid))
    # Stuck beads may be on a slide of their own, whose dust is not the cell's.
    if stuck and (sideways := captured.sideways):
        from_grid = report.calibration.pixel_um
        what = "the pixel size from the move"
        step(what, lambda rig: _reconcile(measure_sideways(rig, stuck, sideways, stage), from_grid), fixed_pattern=None)
    if sample:
        step("the particle and the aberrations", lambda rig: measure_beads(rig, sample))
    elif stuck:
        step("the particle and the aberrations", lambda rig: measure_beads(rig, stuck), fixed_pattern=None)
    if stuck and (axial := captured.axial):
        step("the depth scale and the tilt", lambda rig: measure_axial(rig, stuck, axial, stage), fixed_pattern=None)
    if sample:
        step("the walls", lambda rig: measure_walls(rig, sample))

    wanted = {
        "the dark frame (--dark)": captured.dark,
        "the background (--background)": captured.background,
        "the pixel size (--grid or --sideways)": grid or captured.sideways,
        "the particle and the aberrations (INPUT or --stuck)": sample or stuck,
        "the depth scale and the tilt (--axial)": captured.axial,
        "the walls (INPUT)": sample,
    }
    if missing := [what for what, frames in wanted.items() if not frames]:
        report.notes.append(f"There were no frames for {'; '.join(missing)}.")
    return report


def _widened(rig: Rig) -> Rig:
    """Widen the depth range, but not up to a point source, nor across the focal plane, where twin images lie."""
    low_um, high_um = rig.sample.z_min_um, rig.sample.z_max_um
    margin_um = SEARCH_MARGIN * (high_um - low_um)
    farthest_um = (high_um + (rig.optics.source_distance_um or math.inf)) / 2
    depths = {
        "z_min_um": max(low_um - margin_um, 0.0 if low_um >= 0 else -math.inf),
        "z_max_um": min(high_um + margin_um, 0.0 if high_um <= 0 else farthest_um),
    }
    return rig.model_copy(update={"sample": rig.sample.model_copy(update=depths)})


def _reconcile(from_move: StepResult, from_grid: Measured | None) -> StepResult:
    """Combine the two pixel sizes into one, or into none if they disagree."""
    if not from_grid:
        return from_move
    sizes_um, errors_um = np.transpose([from_grid, from_move.values["pixel_um"]])
    if np.ptp(sizes_um) > DISAGREEMENT * math.hypot(*errors_um):
        note = "Not determined: the pixel size, as the grid gives {:.4g} µm and the move {:.4g}.".format(*sizes_um)
        return StepResult({"pixel_um": None}, from_move.panels, [note])
    size_um, weight = np.average(sizes_um, weights=errors_um**-2, returned=True)
    return StepResult({"pixel_um": Measured(float(size_um), float(weight) ** -0.5)}, from_move.panels)
