"""Which pixels of a raw frame are saturated."""

import numpy as np

MOST_SATURATED = 0.01  # of a frame's pixels; more distort its fringes
SAMPLES = 128  # along the shorter side; they give a frame's statistics as well as all its pixels would


def thinned(pixels: np.ndarray) -> np.ndarray:
    """Return an even sample of a (rows, columns) picture."""
    stride = max(1, min(pixels.shape) // SAMPLES)
    return pixels[::stride, ::stride]


def full_scale(pixels: np.ndarray) -> int | None:
    """Return the top count of the smallest usual format that holds the frame. Floats have none."""
    tops, most = (2**bits - 1 for bits in (8, 12, 16)), pixels.max()
    return next((top for top in tops if most <= top), None) if pixels.dtype.kind in "ui" else None


def at_full_scale(pixels: np.ndarray) -> np.ndarray:
    """Return a mask of the pixels at the top. A sensor with fewer bits than its format stops just short of it."""
    top = full_scale(pixels)
    return pixels >= top - top // 1024 if top else np.zeros(pixels.shape, bool)
