"""What is wrong with a frame before its fringes are looked at: a beam that was off, and pixels that are stuck."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np

from ....rig import Frame

DIM = 0.5  # of another frame's level; a lamp flickers by less, so the beam was off or on its way up
UNLIT = 0.1
MOST_DARK_FRAMES = 32
STUCK_STEPS, STUCK_LEVELS = 8, 0.5  # how far a stuck pixel stands out: in usual steps between pixels, and in levels
MOST_STUCK = 0.03  # of the pixels; more are noise


def level(pixels: np.ndarray) -> float:
    """From a few thousand pixels, and unmoved by hot ones."""
    stride = math.isqrt(pixels.size) // 64 | 1
    return float(np.median(np.nan_to_num(pixels[::stride, ::stride])))


def is_dim(own_level: float, usual_level: float) -> bool:
    return own_level < DIM * usual_level > 0


def is_unlit(own_level: float, usual_level: float) -> bool:
    return own_level < UNLIT * usual_level > 0


def first_lit(frames: Sequence[Frame]) -> Frame:
    """A film often starts before the laser does."""
    middle = frames[len(frames) // 2]
    usual = level(middle.pixels)
    lit = (each for each in islice(frames, MOST_DARK_FRAMES) if each.pixels.any())
    return next((each for each in lit if not is_dim(level(each.pixels), usual)), middle)


class BadPixelFilter:
    """Gives each pixel that is stuck in one frame the median of its neighbours, in every frame."""

    def __init__(self, pixels: np.ndarray) -> None:
        stuck = _stuck(np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0))
        self._at = np.nonzero(stuck & (stuck.mean() <= MOST_STUCK))
        shifts = np.mgrid[-1:2, -1:2].reshape(2, 9, 1)
        self._around = tuple(np.clip(self._at[axis] + shifts[axis], 0, pixels.shape[axis] - 1) for axis in (0, 1))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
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
