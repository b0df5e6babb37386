"""The dark frame, the background and the bad pixels."""

import math
from functools import partial

import numpy as np
from scipy.ndimage import median_filter
from scipy.stats import median_abs_deviation

from ..acquisition.files import average
from ..pipeline.localiser import DARK, pattern_overlap, saturated_share
from ..rig import HoloflowError, Measured
from ..rig.calibration import pack
from . import panels
from .frames import CalibrationFrames
from .step_result import StepResult

OUTLIER = 8  # robust standard deviations
HOT_SHARE = 0.05  # of the lit level; a pixel with less dark current than this is mended by the dark frame
OFF_SHARE = 0.3  # a pixel that responds more like its neighbours than this is mended by the background


def measure_sensor(captured: CalibrationFrames) -> StepResult:
    """Measure the dark frame and the background, and find the hot, dead and stuck pixels."""
    values, drawn, notes = {}, {}, []
    lit = next((average(frames[:1]) for name, frames in captured.by_step().items() if name != "dark"), None)
    dark = average(captured.dark) if captured.dark else np.zeros((), np.float32)
    bad = np.zeros((), bool)
    if captured.dark:
        if lit is not None and dark.mean() > 0.5 * lit.mean():
            raise HoloflowError("The dark frames are over half as bright as the lit ones: take them with no beam")
        excess = dark - np.median(dark)
        bad = excess > max(OUTLIER * _spread(excess), 0 if lit is None else HOT_SHARE * (lit - dark).mean(), 1)
        values |= {"dark": pack(dark), "dark_counts": _level([frame.pixels for frame in captured.dark[:100]], dark)}
        drawn["Dark frame (counts)"] = partial(panels.picture, image=dark)
    if frames := captured.background:
        raw = average(frames)
        light = raw - dark
        if not light.mean() > 0:
            raise HoloflowError("The background is black: it must show the lit, empty cell")
        if saturated_share(frames[0].pixels) > 0.01:
            notes.append("More than 1% of the background's pixels are saturated or flat: check the exposure.")
        bad = bad | _unlike_neighbours(light)
        level = _level([frame.pixels for frame in frames[:100]], light)
        values |= {"background": pack(raw), "background_counts": level}
        if half := len(frames) // 2:
            early, late = average(frames[:half]) - dark, average(frames[half:])
            values["fixed_pattern"] = pattern_overlap(early, late, float(light.mean())).value
        drawn["Background (counts), bad pixels ringed"] = partial(panels.picture, image=raw, ringed=bad)
    return StepResult(values | {"bad_pixels": pack(bad)}, drawn, notes)


def _unlike_neighbours(light: np.ndarray) -> np.ndarray:
    around = median_filter(light, 3, mode="mirror")
    lit = around > DARK * light.mean()
    departure = np.where(lit, light / np.where(lit, around, 1) - 1, 0)
    return abs(departure) > max(OUTLIER * _spread(departure), OFF_SHARE)


def _level(frames: list[np.ndarray], mean: np.ndarray) -> Measured:
    """Flicker is in the error where there are frames enough to show it."""
    samples = np.array([pixels.mean() for pixels in frames]) if len(frames) > 1 else mean
    return Measured(float(mean.mean()), float(samples.std(ddof=1)) / math.sqrt(samples.size))


def _spread(values: np.ndarray) -> float:
    return 1.4826 * float(median_abs_deviation(values, axis=None))  # pyright: ignore[reportArgumentType]
