"""What the camera would see of an empty cell."""

import numpy as np
from numpy.polynomial.legendre import legvander

from ...optics import CPU, Array, resample

DARK = 0.1  # of the typical level: darker pixels hold more noise than signal, and are faded out
SMOOTH_DEGREE = 4  # follows an uneven beam, and cannot follow a particle's fringes


def smooth_background(pixels: np.ndarray) -> np.ndarray:
    """A polynomial in the logarithm of the brightness."""
    coarse = resample(CPU, pixels.astype(np.float32), (32, 32))
    level = float(coarse.mean())
    if not level > 0:
        return np.ones(pixels.shape, np.float32)

    def basis(samples: int) -> np.ndarray:
        return legvander((2 * np.arange(samples) + 1) / samples - 1, SMOOTH_DEGREE)

    rows, columns = (basis(samples) @ np.linalg.pinv(basis(32)) for samples in pixels.shape)
    return np.exp(rows @ np.log(coarse.clip(0.2 * DARK * level, None)) @ columns.T).astype(np.float32)


class Flattener:
    """Divides frames by a background, whatever the lamp's level."""

    def __init__(self, background: np.ndarray, xp: Array) -> None:
        relative = background / background.mean()
        lit = (relative / DARK).clip(0, 1) ** 2
        self._xp = xp
        self._gain = xp.asarray(lit / relative.clip(1e-6, None), np.float32)
        self._fill = xp.asarray(1 - lit, np.float32)

    def __call__(self, pixels: np.ndarray) -> Array:
        """About 1 where the cell is empty. The frame's mean must be positive."""
        frame = self._xp.asarray(pixels).astype(np.float32)
        level = frame.mean()
        frame *= self._gain
        frame /= level
        frame += self._fill
        return frame
