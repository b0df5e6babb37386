"""A background for a dirty rig, from the mean over time, with the still particles taken out of it."""

from collections.abc import Sequence

import numpy as np

from ...optics import Backend, resample
from ...rig import Rig
from .background import Flattener
from .fit import fit_frame
from .instrument import Instrument
from .propose import Network
from .report import REPORTED, judge
from .self_calibration import Estimate, calibrate

FEWEST_FRAMES, MOST_FRAMES = 8, 32
STATIC_SHARE = 0.15  # of a frame's fringes; less than this is not worth the ghosts that an average leaves
BRIGHTEST_STILL = 2  # what is far brighter than the particles that move is dirt


def static_pattern(
    rig: Rig, flats: Sequence[np.ndarray], backend: Backend, network: Network
) -> tuple[np.ndarray, Estimate] | None:
    """What flattened frames from all over a film have in common, and the estimate from what moves in front of it.

    None if they have next to nothing in common, or if nothing moves.
    """
    if len(flats) < FEWEST_FRAMES:
        return None
    early, late = (np.mean(half, axis=0) - 1 for half in (flats[: len(flats) // 2], flats[len(flats) // 2 :]))
    if np.mean(early * late) < STATIC_SHARE * np.mean([flat.var() for flat in flats]):
        return None
    static = 1 + (early + late) / 2
    estimate = calibrate(rig, Flattener(static, backend)(flats[0]), backend)
    if not estimate.sure:
        return None

    instrument = Instrument(estimate.rig, static.shape, backend)
    empty = instrument.refiner.evaluate(instrument.hologram(static))
    found = judge(instrument, fit_frame(instrument, empty, network=network))
    still = found.parts[((found.confidence > REPORTED) & (found.strength < BRIGHTEST_STILL))[found.owner]]
    fringes = empty.hologram - instrument.refiner.evaluate(empty.hologram, still).unexplained
    return static / backend.download(resample(backend, fringes, static.shape)).clip(0.2, None), estimate
