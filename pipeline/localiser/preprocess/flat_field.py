"""What the camera would see of an empty cell."""

import numpy as np
from numpy.polynomial.legendre import legvander

from ....optics import CPU, Array, Backend, cuda_graph, resample
from ....rig import Calibration
from .calibrated import dark_frame

DARK = 0.1  # of the mean level: darker pixels hold more noise than signal, and are faded out
SAMPLED_ROWS = 32
SMOOTH_DEGREE = 4  # follows an uneven beam, and cannot follow a particle's fringes


def smooth_background(pixels: np.ndarray) -> np.ndarray:
    """Return a background whose logarithm is a polynomial, fitted to a frame."""
    coarse = resample(CPU, np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0), (32, 32))
    level = float(coarse.mean())
    if level <= 0:
        return np.ones(pixels.shape, np.float32)

    def basis(samples: int) -> np.ndarray:
        return legvander((2 * np.arange(samples) + 1) / samples - 1, SMOOTH_DEGREE)

    rows, columns = (basis(samples) @ np.linalg.pinv(basis(32)) for samples in pixels.shape)
    return np.exp(rows @ np.log(coarse.clip(0.2 * DARK * level, None)) @ columns.T).astype(np.float32)


class FlatField:
    """Divides frames by a background, whatever the lamp's level."""

    def __init__(self, background: np.ndarray, backend: Backend, calibration: Calibration | None = None) -> None:
        dark = dark_frame(calibration)
        relative = np.nan_to_num(background, posinf=0, neginf=0) - dark
        relative = relative / relative.mean()
        lit = (relative / DARK).clip(0, 1) ** 2
        if calibration and calibration.bad_pixels:
            lit[calibration.image("bad_pixels") == 1] = 0
        self.backend, self._dark = backend, backend.upload(dark) if isinstance(dark, np.ndarray) else None
        self._unlit = (1 + DARK) * float(np.mean(dark))  # the dark level drifts, so less light than this is none
        self._gain, self._fill = backend.upload(lit / relative.clip(1e-6, None)), backend.upload(1 - lit)

    def __call__(self, pixels: np.ndarray) -> Array | None:
        """Return the flat-fielded frame, which is about 1 where the cell is empty, or None if it is blank."""
        if pixels.dtype.kind == "f":
            pixels = np.where(np.isfinite(pixels), pixels, 0)
        rows = pixels[:: len(pixels) // SAMPLED_ROWS + 1]  # the host decides, and need not wait for a GPU
        if rows.mean() <= self._unlit or (rows.min() == rows.max() and pixels.min() == pixels.max()):
            return None
        return self._divide(self.backend.upload(pixels))

    @cuda_graph
    def _divide(self, pixels: Array) -> Array:
        frame = pixels.astype(np.float32)
        if self._dark is not None:
            frame -= self._dark
        level = self.backend.xp.maximum(frame.mean(), np.finfo(np.float32).tiny.item())
        frame *= self._gain
        frame /= level
        frame += self._fill
        return frame
