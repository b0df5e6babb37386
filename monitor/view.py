"""How a frame is shown, in the window and in a picture alike."""

import math
from itertools import count
from os.path import lexists
from pathlib import Path

import numpy as np

from ..rig import Detections

CROWD = 300  # particles, beyond which their marks are drawn small
SAMPLES = 128  # along the shorter side; they give a frame's statistics as well as all its pixels would


def stamp(found: Detections) -> str:
    """The frame's time, to follow its number."""
    return "" if found.time_s is None else f", {found.time_s:.2f} s"


def thinned(pixels: np.ndarray) -> np.ndarray:
    stride = max(1, min(pixels.shape) // SAMPLES)
    return pixels[::stride, ::stride]


def grey_levels(pixels: np.ndarray) -> tuple[float, float]:
    """The values to show as black and as white. A few hot or dead pixels do not move them."""
    black, white = np.percentile(thinned(pixels), [0.1, 99.9])
    return (float(black), float(white)) if white > black else (float(black) - 1, float(black) + 1)


def flat_gain(background: np.ndarray) -> np.ndarray:
    """What divides the background out. The floor keeps dark corners quiet."""
    return 1 / np.maximum(background, 0.1 * background.mean() or 1, dtype=np.float32)


def full_scale(pixels: np.ndarray) -> int | None:
    """The top count of the smallest usual format that holds the frame. Floats have none."""
    tops, most = (2**bits - 1 for bits in (8, 12, 16)), pixels.max()
    return next((top for top in tops if most <= top), None) if pixels.dtype.kind in "ui" else None


def saturated(pixels: np.ndarray) -> np.ndarray:
    """Sensors with fewer bits than their format leave the lowest ones empty, and so stop just short of its top."""
    top = full_scale(pixels)
    return pixels >= top - top // 1024 if top else np.zeros(pixels.shape, bool)


def round_length(most: float) -> float:
    """The largest of 1, 2, 5, 10 and so on that is not above `most`."""
    decade = 10.0 ** math.floor(math.log10(most))
    return decade * max((step for step in (2, 5) if step * decade <= most), default=1)


def unused_path(folder: Path, stem: str) -> Path:
    """`stem.png`, or else `stem-2.png` and so on."""
    paths = (folder / f"{stem}{f'-{number}' * (number > 1)}.png" for number in count(1))
    return next(path for path in paths if not lexists(path))
