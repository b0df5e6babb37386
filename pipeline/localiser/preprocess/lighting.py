"""What is wrong with a frame before its fringes are looked at: a beam that was off, and pixels that are stuck."""

import math
from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from ....rig import Frame, spread_over

DIM = 0.5  # of another frame's level; a lamp flickers by less, so the beam was off or on its way up
UNLIT = 0.1
MOST_DARK_FRAMES, COMPARED_FRAMES = 32, 5
ODD_CONTRAST = 1.3  # times the usual; something else is then in the beam
NOISE_CORRELATION = 0.15
SPOILING_SHARE = 0.2  # of the pixels
STUCK_STEPS, STUCK_LEVELS = 8, 0.5  # how far a stuck pixel stands out: in usual steps between pixels, and in levels
MOST_STUCK = 0.03  # of the pixels; more are noise


def level(pixels: np.ndarray) -> float:
    """Return a frame's median brightness, from a few thousand of its pixels."""
    return float(np.median(_sample(pixels)))


def is_dim(own_level: float, usual_level: float) -> bool:
    """Return whether a frame is darker than a lamp's flicker can make it."""
    return own_level < DIM * usual_level > 0


def is_unlit(own_level: float, usual_level: float) -> bool:
    """Return whether a frame is dark enough for the beam to have been off."""
    return own_level < UNLIT * usual_level > 0


def is_noise(pixels: np.ndarray) -> bool:
    """Return whether neighbouring pixels are unrelated, as in a sensor's own noise and in no hologram."""
    rows = np.nan_to_num(pixels[:: len(pixels) // 64 + 1].astype(float), posinf=0, neginf=0)
    return bool(np.diff(rows).var() >= 2 * (1 - NOISE_CORRELATION) * rows.var(axis=1).mean())


def saturated_share(pixels: np.ndarray) -> float:
    """Return the share of saturated pixels. Cameras' top values differ, but only saturation makes many share it."""
    return (np.count_nonzero(pixels == pixels.max()) - 1) / pixels.size


def is_saturated(pixels: np.ndarray) -> bool:
    """Return whether so much of a frame is saturated that nothing should be learnt from it."""
    sample = _sample(pixels)
    return saturated_share(sample) > SPOILING_SHARE and sample.max() > 0


def typical_frame(frames: Sequence[Frame]) -> Frame:
    """Return the first frame that is like most others. A film may start before the laser, or with a bubble in view."""
    others = list(spread_over(frames, COMPARED_FRAMES))
    usual_level = float(np.median([level(each.pixels) for each in others]))
    usual_contrast = float(np.median([_contrast(each.pixels) for each in others]))

    def is_typical(pixels: np.ndarray) -> bool:
        is_lit = pixels.any() and not is_dim(level(pixels), usual_level) and not is_saturated(pixels)
        return bool(is_lit and not _contrast(pixels) > ODD_CONTRAST * usual_contrast > 0)

    candidates = chain(islice(frames, MOST_DARK_FRAMES), others)
    return next((each for each in candidates if is_typical(each.pixels)), others[len(others) // 2])


def _sample(pixels: np.ndarray) -> np.ndarray:
    stride = math.isqrt(pixels.size) // 64 | 1
    return np.nan_to_num(pixels[::stride, ::stride], posinf=0, neginf=0)


def _contrast(pixels: np.ndarray) -> float:
    sample = _sample(pixels).astype(float)
    return float(np.diff(sample).std() / (abs(sample.mean()) + 1e-30))


class BadPixelFilter:
    """Gives each pixel that is stuck in one frame the median of its neighbours, in every frame."""

    def __init__(self, pixels: np.ndarray) -> None:
        stuck = _stuck(np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0))
        self._at = np.nonzero(stuck & (stuck.mean() <= MOST_STUCK))
        shifts = np.mgrid[-1:2, -1:2].reshape(2, 9, 1)
        self._around = tuple(np.clip(self._at[axis] + shifts[axis], 0, pixels.shape[axis] - 1) for axis in (0, 1))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Return the frame with its stuck pixels replaced."""
        if not len(self._at[0]):
            return pixels
        mended = pixels.copy()
        mended[self._at] = np.median(pixels[self._around], axis=0)
        return mended


def _stuck(image: np.ndarray) -> np.ndarray:
    """Far brighter or darker than both neighbours along a row or a column, as no fringe is."""

    def along_rows(rows: np.ndarray) -> np.ndarray:
        steps = np.diff(np.pad(rows, ((0, 0), (1, 1)), "reflect"))
        rise, fall = steps[:, :-1], -steps[:, 1:]
        least = max(STUCK_STEPS * level(abs(steps)), STUCK_LEVELS * level(image))
        return (np.minimum(rise, fall) > least) | (np.maximum(rise, fall) < -least)

    return along_rows(image) | along_rows(image.T).T
