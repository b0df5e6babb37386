"""How a frame is shown, in the window and in a picture alike."""

import math
from itertools import count
from os.path import lexists
from pathlib import Path

import numpy as np

from ..rig import POSITION, Detections, Rig, thinned, vectors

CROWD = 300  # particles, beyond which their marks are drawn small

# These are readable with any colour vision, on a dark page and on a grey hologram.
DEPTH_COLOURS = ("#7e03a8", "#b12a90", "#e16462", "#fca636", "#f0f921")
SPEED_COLOURS = ("#355f8d", "#21918c", "#44bf70", "#a0da39", "#fde725")
SIZE_COLOURS = ("#2f6fdf", "#56b4e9", "#d8e8c8", "#ffc14d", "#e8590c")


def stamp(found: Detections) -> str:
    """Return the frame's time, to follow its number."""
    return "" if found.time_s is None else f", {found.time_s:.2f} s"


def apparent_um(particles: np.ndarray, rig: Rig, shape: tuple[int, ...]) -> np.ndarray:
    """Return the (n, 3) positions at which particles show in a hologram, undoing the localiser's corrections."""
    xyz_um = vectors(particles, POSITION)
    if calibration := rig.calibration:
        xyz_um[:, :2] -= xyz_um[:, 2:] * [calibration.value("tilt_x_rad"), calibration.value("tilt_y_rad")]
        xyz_um[:, 2] /= calibration.value("depth_scale", 1)
    if rig.optics.source_distance_um:
        from ..optics import Sampling  # slow to import

        return Sampling.of(rig, shape).apparent(xyz_um)
    return xyz_um


def grey_levels(pixels: np.ndarray) -> tuple[float, float]:
    """Return the values to show as black and as white. A few hot or dead pixels do not move them."""
    black, white = np.percentile(thinned(pixels), [0.1, 99.9])
    return (float(black), float(white)) if white > black else (float(black) - 1, float(black) + 1)


def grey_bytes(values: np.ndarray, black: float, white: float, top: int = 255) -> np.ndarray:
    """Return a picture as uint8, from 0 at `black` to `top` at `white`."""
    scaled = np.subtract(values, black, dtype=np.float32)
    scaled *= top / (white - black)
    return scaled.clip(0, top, out=scaled).astype(np.uint8)


def flat_gain(background: np.ndarray) -> np.ndarray:
    """Return the factors that divide the background out. A floor keeps dark corners quiet."""
    return 1 / np.maximum(background, 0.1 * background.mean() or 1, dtype=np.float32)


def round_length(most: float) -> float:
    """Return the largest of 1, 2, 5, 10 and so on that is not above `most`."""
    decade = 10.0 ** math.floor(math.log10(most))
    return decade * max((step for step in (2, 5) if step * decade <= most), default=1)


def unused_path(folder: Path, stem: str) -> Path:
    """Return `stem.png` in the folder, or else `stem-2.png` and so on."""
    paths = (folder / f"{stem}{f'-{number}' * (number > 1)}.png" for number in count(1))
    return next(path for path in paths if not lexists(path))
