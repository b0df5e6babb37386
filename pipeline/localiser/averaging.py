"""A background for a dirty rig, from the mean over time, with the still particles taken out of it."""

import math
from collections.abc import Sequence

import numpy as np

from ...optics import Backend, resample
from ...rig import Rig
from .background import Flattener
from .fit import fit_frame
from .instrument import Instrument
from .readers import Reader
from .report import REPORTED, judge
from .self_calibration import Estimate, calibrate

FEWEST_FRAMES, MOST_FRAMES = 8, 32
SHORT_FILM = 16
STATIC_SHARE = 0.15  # of a frame's fringes; less than this is not worth the ghosts that an average leaves
BRIGHTEST_STILL = 2  # what is far brighter than the particles that move is dirt


def static_pattern(
    rig: Rig, flats: Sequence[np.ndarray], backend: Backend, reader: Reader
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

    def fringes(instrument: Instrument, flat: np.ndarray, brightest: float) -> np.ndarray:
        """What the particles that can be believed add to a frame."""
        empty = instrument.refiner.evaluate(instrument.hologram(flat))
        found = judge(instrument, fit_frame(instrument, empty, look=reader.look_at(instrument, flat), rounds=2))
        parts = found.parts[((found.confidence > REPORTED) & (found.strength < brightest))[found.owner]]
        modelled = empty.hologram - instrument.refiner.evaluate(empty.hologram, parts).unexplained
        return backend.download(resample(backend, modelled, flat.shape)).clip(0.2, None)

    instrument = Instrument(estimate.rig, static.shape, backend)
    if len(flats) <= SHORT_FILM:  # in its mean, each particle leaves a ghost wherever it has been
        moving = (np.divide(flat, static, out=np.ones_like(flat), where=static > 0) for flat in flats)  # 0 if dead
        ghosts = (fringes(instrument, each, math.inf) for each in moving)
        static = np.mean([flat / ghost for flat, ghost in zip(flats, ghosts, strict=True)], axis=0)
        better = calibrate(rig, Flattener(static, backend)(flats[0]), backend)
        estimate = better if better.sure else estimate
        instrument = Instrument(estimate.rig, static.shape, backend)
    return static / fringes(instrument, static, BRIGHTEST_STILL), estimate
