"""Finding objects of any size, bright or dark: the peaks of the refocused residual's magnitude, at several scales."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter, median_filter
from scipy.special import ndtr

from ....optics import fast_even, radii
from .profiles import Columns
from .residual import Residual, Residuals

SCALE_RATIO = 2.2
COARSEST_SPOTS = 8  # across the view
FALSE_ALARMS = 0.05  # from noise alone, in one search at one scale
LEAST_SHARE = 0.15  # of a cone in view; less counts as this much
PLANE_STEP = 0.55  # of the scale's depth of focus
CLUTTER_SPOTS = 21  # the width of the area whose median power a peak must stand out of
MOST_CLUTTER = 4  # more is a bright object's own light
MOST_VOXELS = 400_000_000


@dataclass(frozen=True)
class Foci(Columns):
    """Peaks of a refocused residual."""

    xyz_um: np.ndarray  # (n, 3)
    snr: np.ndarray  # (n,)
    radius_um: np.ndarray  # (n,): that of a spot at the scale that found it

    @classmethod
    def none(cls) -> "Foci":
        """Return no foci."""
        return cls(np.empty((0, 3)), np.empty(0), np.empty(0))


class Scale:
    """A search with the frequencies below `band_k`. Each halving of the band takes a sixteenth of the voxels."""

    def __init__(self, residuals: Residuals, band_k: float) -> None:
        model, self._residuals, self.band_k = residuals.model, residuals, band_k
        light, sampling = model.light, model.sampling
        view_um = np.array(sampling.view_um)
        self._shape = tuple(map(min, np.ceil(1.15 * view_um * band_k / math.pi).astype(int).tolist(), model.shape))
        self._pitch_um = view_um / self._shape
        self._slope, self._cone_um = float(light.slope(band_k)), 0.85 * model.reach_um
        # Rays that land beyond the model's reach are left out, so deep planes have less band and lie further apart.
        depths_um = [sampling.z_min_um]
        while depths_um[-1] < sampling.z_max_um:
            steepest_k = min(band_k, light.wavenumber * math.sin(math.atan2(self._cone_um, abs(depths_um[-1]))))
            depths_um.append(depths_um[-1] - PLANE_STEP * 2 * math.pi / float(light.relative_kz(steepest_k)))
        count = len(depths_um) - 1
        self._depths_um = np.interp(
            np.linspace(0, 1, 2 * count + 1)[1::2],
            np.linspace(0, 1, count + 1),
            np.minimum(depths_um, sampling.z_max_um),
        )
        margins_um = (
            np.minimum(1.4 * min(self._slope * model.deepest_um, self._cone_um), 0.6 * view_um) + 6 * self._pitch_um
        )
        self._padded = tuple(map(fast_even, (view_um + margins_um) / self._pitch_um))
        self.voxels = count * math.prod(self._padded)

    def search(self, residual: Residual) -> Foci:
        """Return the peaks that stand out of the noise, one for each place in x and y."""
        model, (rows, columns) = self._residuals.model, self._shape
        backend, light, xp = model.backend, model.light, model.backend.xp
        k = self._residuals.k[:rows, :columns]
        gains = (1 - (k / self.band_k) ** 4).clip(0, None) * self._residuals.weights(residual, k)
        image = self._residuals.cosines(residual.cosines[:rows, :columns] * backend.upload(gains), inverse=True)
        before = [(padded - side) // 2 for padded, side in zip(self._padded, self._shape, strict=True)]
        padded = xp.zeros(self._padded, np.complex64)
        padded[before[0] : before[0] + rows, before[1] : before[1] + columns] = image / (image.std() + 1e-20)
        k = radii(self._padded, tuple(self._pitch_um))
        relative_kz, slopes = backend.upload(light.relative_kz(k)), backend.upload(light.slope(k))
        spectrum = backend.fft(padded) * backend.cis(backend.upload(-light.spherical_rad * (k / light.pupil_k) ** 4))
        along_um = [
            (np.arange(padded) - first + 0.5) * pitch
            for padded, first, pitch in zip(self._padded, before, self._pitch_um, strict=True)
        ]
        shares = [backend.upload(1 / self._shares(um, axis)) for axis, um in enumerate(along_um)]

        def project(planes: slice) -> tuple[np.ndarray, ...]:
            highest, where = xp.zeros(self._padded, np.float32), xp.zeros(self._padded, np.int32)
            total = xp.zeros_like(highest)
            for plane in range(planes.start, planes.stop):
                z_um = float(self._depths_um[plane])
                waves = spectrum * backend.cis(-z_um * relative_kz)
                if self._slope * abs(z_um) > self._cone_um:
                    waves *= slopes < self._cone_um / abs(z_um)
                    waves *= xp.linalg.norm(spectrum) / xp.linalg.norm(waves)
                field = backend.ifft(waves)
                power = (field.real**2 + field.imag**2) * shares[0][plane, :, None] * shares[1][plane]
                where[power > highest] = plane
                xp.maximum(highest, power, out=highest)
                total += power
            return tuple(map(backend.download, (highest, where, total)))

        highest, where, total = map(
            np.stack, zip(*backend.map(project, backend.shares(len(self._depths_um))), strict=True)
        )
        power = highest.max(axis=0)
        # The power of noise is exponentially distributed. Its mean is higher wherever light is left unexplained.
        clutter = median_filter((total.sum(axis=0) / len(self._depths_um))[2::5, 2::5], CLUTTER_SPOTS // 5 + 1).clip(
            1, None
        )
        clutter = np.pad(clutter.repeat(5, axis=0).repeat(5, axis=1), (0, 5), "edge")[: len(power), : power.shape[1]]
        peaks = (power > np.minimum(clutter, MOST_CLUTTER) * math.log(self.voxels / FALSE_ALARMS)) & (
            power == maximum_filter(power, 3)
        )
        y, x = np.nonzero(peaks[1:-1, 1:-1])
        y, x = y + 1, x + 1
        log = np.log(power + 1e-9)
        y_um = along_um[0][y] + self._pitch_um[0] * vertex(log[y - 1, x], log[y, x], log[y + 1, x])
        x_um = along_um[1][x] + self._pitch_um[1] * vertex(log[y, x - 1], log[y, x], log[y, x + 1])
        z_um = self._depths_um[where[highest[:, y, x].argmax(axis=0), y, x]]
        xyz_um = np.column_stack([x_um - light.pixel_um / 2, y_um - light.pixel_um / 2, z_um])
        return Foci(xyz_um, np.sqrt(2 * power[y, x]).astype(float), np.full(len(y), 1.3 * math.pi / self.band_k))

    def _shares(self, along_um: np.ndarray, axis: int) -> np.ndarray:
        """The (planes, samples) share of the light of a point there that falls within the view, along one axis."""
        spread_um = 0.42 * np.minimum(self._slope * abs(self._depths_um), self._cone_um)[:, None] + self._pitch_um[axis]
        view_um = self._residuals.model.sampling.view_um[axis]
        return (ndtr((view_um - along_um) / spread_um) - ndtr(-along_um / spread_um)).clip(LEAST_SHARE, 1)


def scales_for(residuals: Residuals) -> list[Scale]:
    """Return the scales from the coarsest to the finest that can be afforded."""
    model = residuals.model
    finest_k = min(model.band_k, math.pi / model.pitch_um.max())
    count = max(math.floor(math.log(finest_k * min(model.sampling.view_um) / math.pi / COARSEST_SPOTS, SCALE_RATIO)), 0)
    scales = [Scale(residuals, finest_k / SCALE_RATIO**level) for level in range(count, -1, -1)]
    return [scale for scale in scales if scale.voxels <= MOST_VOXELS or scale is scales[0]]


def strongest_apart(xy_um: np.ndarray, radius_um: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Non-maximum suppression of discs: return the rows that overlap no better one that is kept, best first."""
    order, kept = np.argsort(-merit), []
    while len(order):
        first, order = order[0], order[1:]
        kept.append(first)
        order = order[np.hypot(*(xy_um[order] - xy_um[first]).T) > radius_um[order] + radius_um[first]]
    return np.array(kept, np.intp)


def vertex(before: np.ndarray, at: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return where the parabola through three evenly spaced values peaks, in steps from the middle one."""
    return (after - before) / (4 * at - 2 * (before + after) + 1e-9)
