"""How a point source's speckle changes as the diffuser moves: measured from frames, and from theory."""

import math
from dataclasses import dataclass

import numpy as np

from ...optics import CPU, Array, plane_waves
from .path import OpticalPath, centres_um

PICTURE = (-2, -1)
LEAST_FALL = 1e-4  # a curve that falls less has no width
LEVELLED_WIDTHS = 2  # from here on a Gaussian peak is below 0.01% of its height
SHADOW_SAMPLES, CELL_SAMPLES = 64, 384  # the theory's grid resolves the iris's shadow, and has room for the halo


def pearson(first: Array, second: Array) -> Array:
    """Correlate pictures, which fill the last two axes of arrays or tensors. The result is 0 where one is blank."""
    first, second = (each - each.mean(PICTURE)[..., None, None] for each in (first, second))
    first_norm, second_norm = ((each * each).sum(PICTURE).clip(1e-30) ** 0.5 for each in (first, second))
    return (first * second).sum(PICTURE) / (first_norm * second_norm)


@dataclass(frozen=True)
class CorrelationCurve:
    """A correlation against the diffuser's shift in µm."""

    shift_um: np.ndarray  # rising from 0
    correlation: np.ndarray  # with the picture at shift 0

    @property
    def plateau(self) -> float:
        """The mean over the far half of the range of shifts."""
        return float(self.correlation[self.shift_um >= self.shift_um[-1] / 2].mean())

    @property
    def width_um(self) -> float:
        """The full width of the peak, halfway down to the plateau."""
        if self.correlation[0] - self.plateau < LEAST_FALL:
            return math.nan
        ends = [self._first_below, self._first_below - 1]
        return 2 * float(np.interp(self._half, self.correlation[ends], self.shift_um[ends]))

    @property
    def caution(self) -> str:
        """What the choice of shifts leaves in doubt; empty if nothing."""
        if math.isnan(self.width_um):
            return "The correlation does not fall, so the curve has no width."
        if self._first_below == 1:
            return "The correlation halves within the first shift, so the width is only an upper bound: step finer."
        if self.shift_um[-1] / 2 < LEVELLED_WIDTHS * self.width_um:
            return "The curve has not levelled off, so the plateau is too high and the width too low: shift further."
        return ""

    @property
    def _half(self) -> float:
        return (self.correlation[0] + self.plateau) / 2

    @property
    def _first_below(self) -> int:
        return int(np.argmax(self.correlation < self._half))


def shifts_for(path: OpticalPath) -> np.ndarray:
    """Choose shifts in µm that resolve the peak however rough the plate is, and some far ones for the plateau."""
    length_um, iris_um = path.diffuser.correlation_um, path.layout.iris_um
    near_um = np.geomspace(length_um / (8 * max(path.diffuser.phase_rad, 1)), 4 * length_um, 24)
    return np.unique([0, *near_um, *np.linspace(0.1, 1, 10) * iris_um])


def simulate_curves(path: OpticalPath, shift_um: np.ndarray) -> tuple[CorrelationCurve, CorrelationCurve]:
    """Return the intensity's curve, as a camera measures it, and the field's, whose plateau is the ballistic share."""
    fields = np.stack([path.point_field(shift) for shift in shift_um])
    overlap = (fields * fields[0].conj()).real.sum(PICTURE)
    norms = np.linalg.norm(fields, axis=PICTURE)
    intensities = np.square(abs(fields))
    of_intensity, of_field = pearson(intensities, intensities[0]), overlap / (norms * norms[0])
    return CorrelationCurve(shift_um, of_intensity), CorrelationCurve(shift_um, of_field)


def predict_curve(path: OpticalPath, shift_um: np.ndarray) -> CorrelationCurve:
    """Predict the intensity's curve from the plate's statistics alone, with rays for the iris's shadow.

    Each plane wave that leaves the plate throws its own shadow of the iris, and turns in phase as the plate moves.
    Their sum G is the mean of field · shifted field*. For Gaussian speckle about a ballistic intensity B, the two
    intensities have the covariance |G|² - B². The unevenness of their mean, G at shift 0, is common to all shifts.
    """
    pitch_um = path.view_um / (2 * math.ceil(SHADOW_SAMPLES / 2 * min(path.view_um / path.layout.shadow_um, 1)))
    at_um = centres_um(CELL_SAMPLES * pitch_um, CELL_SAMPLES)
    shadow = (0.5 + (path.layout.shadow_um / 2 - np.hypot(at_um[:, None], at_um)) / pitch_um).clip(0, 1)
    view = np.ix_(*[abs(at_um) < path.view_um / 2] * 2)
    spectrum, ballistic = CPU.fft(shadow.copy()), path.diffuser.ballistic * shadow[view]
    # Fringes of wavenumber k on the camera come from points of the plate that are distance · k / wavenumber apart.
    reach = path.layout.camera_distance_um / path.air.wavenumber
    down_um, across_um = (reach * k for k in plane_waves(shadow.shape, (pitch_um, pitch_um)))

    def shared(shift: float) -> np.ndarray:
        return abs(CPU.ifft(spectrum * path.diffuser.coherence(np.hypot(down_um, across_um + shift)))[view])

    covariance = shared(0).var() + np.array([np.mean(shared(shift) ** 2 - ballistic**2) for shift in shift_um])
    return CorrelationCurve(shift_um, covariance / covariance[0])
