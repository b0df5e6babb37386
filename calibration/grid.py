"""The pixel size, from a grid or a ruling of known period."""

import math
from functools import partial
from itertools import product

import numpy as np
from scipy.optimize import minimize

from ..acquisition.files import average
from ..rig import Measured, Rig
from . import panels
from .frames import FramesWithLength
from .step_result import StepResult, UndeterminedError

FEWEST_PERIODS = 6  # across the frame
PROMINENCE = 12  # over the rest of its ring of the spectrum
HARMONIC_SHARE = 0.25  # defocus can leave the fundamental this much weaker than a harmonic
TARGET_TOLERANCE = 1e-3  # of a ruled target's period
PLAUSIBLE = (0.75, 1.33)  # times the rig file's pixel size


def measure_grid(rig: Rig, grid: FramesWithLength) -> StepResult:
    """Measure the pixel size from the fundamental frequency of a grid or ruling."""
    image = average(grid.frames).astype(float)
    per_pixel = _refine(image, _fundamental(image))
    pixel_um = abs(grid.length_um) * math.hypot(*per_pixel)
    check_pixel(rig, pixel_um, "the grid's period")
    # The quarters differ by noise, and by the lens's distortion.
    halves = [(slice(n // 2), slice(n // 2, None)) for n in image.shape]
    quarters = [math.hypot(*_refine(image[part], per_pixel)) for part in product(*halves)]
    share = math.hypot(float(np.std(quarters, ddof=1) / np.mean(quarters)) / 2, TARGET_TOLERANCE)
    title = f"Grid, period {1 / math.hypot(*per_pixel):.3f} pixels"
    return StepResult({"pixel_um": Measured(pixel_um, share * pixel_um)}, {title: partial(panels.picture, image=image)})


def check_pixel(rig: Rig, pixel_um: float, suspect: str) -> None:
    """Refuse a pixel size that is far from the rig file's. `suspect` names the input that is most likely wrong."""
    if not PLAUSIBLE[0] < pixel_um / rig.pixel_um < PLAUSIBLE[1]:
        raise UndeterminedError(
            f"it comes out at {pixel_um:.4g} µm, against the rig file's {rig.pixel_um:.4g}; "
            f"check {suspect}, the magnification and the pixel pitch"
        )


def pixel_error_share(rig: Rig) -> float:
    """Return the pixel size's relative error. The rig file's own value is taken as exact."""
    measured = rig.calibration and rig.calibration.pixel_um
    return measured.error / measured.value if measured else 0.0


def _fundamental(image: np.ndarray) -> np.ndarray:
    """The (y, x) cycles per pixel of the coarsest strong line in the spectrum."""
    height = abs(np.fft.fft2(_windowed(image)))
    frequencies = np.stack(np.meshgrid(*map(np.fft.fftfreq, image.shape), indexing="ij"), axis=-1)
    periods = np.linalg.norm(frequencies, axis=-1) * min(image.shape)
    height[periods < FEWEST_PERIODS / 2] = 0  # the beam's own profile
    strong = height >= HARMONIC_SHARE * height.max()
    ring = abs(periods - periods[strong].min()) < 2.5
    top = np.unravel_index(np.argmax(height * ring), height.shape)
    if periods[top] < FEWEST_PERIODS or height[top] <= PROMINENCE * np.median(height[ring]):
        raise UndeterminedError(f"the frames show no grid with {FEWEST_PERIODS} or more periods each way")
    return frequencies[top]


def _refine(image: np.ndarray, per_pixel: np.ndarray) -> np.ndarray:
    windowed, sides = _windowed(image), np.array(image.shape)

    def depth(cycles: np.ndarray) -> float:
        down, across = (np.exp(-2j * math.pi * each * np.arange(n) / n) for each, n in zip(cycles, sides, strict=True))
        return -math.log1p(abs(down @ windowed @ across))

    simplex = per_pixel * sides + [[0, 0], [0.3, 0], [0, 0.3]]
    return minimize(depth, simplex[0], method="Nelder-Mead", options={"initial_simplex": simplex}).x / sides


def _windowed(image: np.ndarray) -> np.ndarray:
    return (image - image.mean()) * np.outer(*map(np.hanning, image.shape))
