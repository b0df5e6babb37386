"""A background for a dirty rig, from the mean over time, with the still particles taken out of it."""

import math
from collections.abc import Sequence

import numpy as np

from ....optics import Backend, resample
from ....rig import Rig
from ..detect.detectors import Detector
from ..fit.operators import Operators
from ..fit.rounds import fit_frame
from ..preprocess.flat_field import FlatField
from ..quality.candidates import REPORTED, score_fit
from .sample import estimate_sample

FEWEST_FRAMES, MOST_FRAMES = 8, 32
CLEAN_SHARE = 0.8  # where particles explain this much, what stands still is particles, and not dirt
SHORT_FILM = 16
STATIC_SHARE = 0.15  # of a frame's fringes; less than this is not worth the ghosts that an average leaves
BRIGHTEST_STILL = 2  # what is far brighter than the particles that move is dirt


def static_pattern(rig: Rig, flats: Sequence[np.ndarray], backend: Backend, detector: Detector) -> np.ndarray | None:
    """Return what flattened frames from all over a film have in common.

    None if they have next to nothing in common but particles, or if nothing moves.
    """
    if len(flats) < FEWEST_FRAMES:
        return None
    early, late = (np.mean(half, axis=0) - 1 for half in (flats[: len(flats) // 2], flats[len(flats) // 2 :]))
    if np.mean(early * late) < STATIC_SHARE * np.mean([flat.var() for flat in flats]):
        return None
    if estimate_sample(rig, backend.upload(flats[0]), backend, detector, fit=False).explained > CLEAN_SHARE:
        return None
    static = 1 + (early + late) / 2
    estimate = estimate_sample(rig, FlatField(static, backend)(flats[0]), backend, detector, fit=False)
    if not (estimate.sure and estimate.rig.particle):
        return None

    def fringes(operators: Operators, flat: np.ndarray, brightest: float) -> np.ndarray:
        """What the particles that can be believed add to a frame."""
        empty = operators.solver.evaluate(operators.hologram(flat))
        found = score_fit(operators, fit_frame(operators, empty, detect=detector.for_frame(operators, flat), rounds=2))
        parts = found.parts[
            ((found.particles["confidence"] > REPORTED) & (found.particles["strength"] < brightest))[found.owner]
        ]
        modelled = empty.hologram - operators.solver.evaluate(empty.hologram, parts).unexplained
        return backend.download(resample(backend, modelled, flat.shape)).clip(0.2, None)

    operators = Operators(estimate.rig, static.shape, backend)
    if len(flats) <= SHORT_FILM:  # in its mean, each particle leaves a ghost wherever it has been
        moving = (np.divide(flat, static, out=np.ones_like(flat), where=static > 0) for flat in flats)  # 0 if dead
        ghosts = (fringes(operators, each, math.inf) for each in moving)
        static = np.mean([flat / ghost for flat, ghost in zip(flats, ghosts, strict=True)], axis=0)
        better = estimate_sample(rig, FlatField(static, backend)(flats[0]), backend, detector, fit=False)
        operators = Operators(better.rig, static.shape, backend) if better.sure and better.rig.particle else operators
    return static / fringes(operators, static, BRIGHTEST_STILL)
