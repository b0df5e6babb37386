"""Ring profiles of every size, delay and depth. The cost has many minima, and a search finds the right one."""

import math

import numpy as np
from scipy.special import j0

from ....optics import coarser, fade
from .profiles import Rings
from .unknowns import ABERRATION, DAMPING, LOG_DIAMETER, LOG_GAIN, UNKNOWNS, SphereSpectra, Z, material

RINGS = 144  # the innermost ones say enough to start from
SIZES = (0.45, 44.0)  # in resolutions; a library for larger spheres has wider rings
SIZE_RATIO = 1.16
DEPTH_STEP_RAD = 1.3  # at the outermost ring
# The phase that a sphere adds to its central ray. Far beyond these, a sphere is little but a shadow.
DELAYS_RAD = np.array([0.1, 0.3, 0.7, 1.3, 2, 2.8, 3.7, 4.7, 5.8, 7, 8.2, 9.5, 11, 12.5, 14, 15.5, 17, 18.5, 20])
BUBBLE_DELAYS_RAD = -np.array([0.2, 0.8, 2, 3.5, 5, 7, 9])
ABSORBING_DELAYS_RAD = np.array([0.15j, 0.6j, 1 + 1j, 2j, 6j])
COMMON_INDICES = (1.0, 1.33, 1.59)  # gas, water and polystyrene, at any size
OPAQUE_CONTRAST = 0.1 + 0.1j
HIGHEST_CONTRAST = 0.7
SCALE_STIFFNESS = 0.25  # an entry's contrast may be scaled, at this share of the χ² of the change, to bridge the steps


class Library:
    """Profiles on rings that are `widening` times as wide as the model's."""

    def __init__(self, spectra: SphereSpectra, widening: int, damping: float, aberration_rad: float) -> None:
        model, light = spectra.model, spectra.model.light
        self._all_rings = len(model.radius_um) // widening
        self._rings, band_k = min(self._all_rings, RINGS), model.band_k / widening
        radius_um = (np.arange(self._rings) + 0.5) * model.reach_um / self._all_rings
        least = SIZES[0] if widening == 1 else SIZES[1] / 6
        most = min(SIZES[1], spectra.largest_um / (widening * model.resolution_um))
        sizes_um = (
            widening * model.resolution_um * least * SIZE_RATIO ** np.arange(max(math.log(most / least, SIZE_RATIO), 1))
        )
        diameter_um, contrast, self._family = _spheres(sizes_um, spectra.vacuum_k, light.medium_index)
        forms = spectra.forms(diameter_um, light.medium_index + contrast)

        def steepest_k(z_um: float) -> float:
            return min(band_k, light.wavenumber * math.sin(math.atan2(radius_um[-1], abs(z_um))))

        depths_um = [model.sampling.z_min_um]
        while depths_um[-1] < model.sampling.z_max_um:
            depths_um.append(depths_um[-1] - DEPTH_STEP_RAD / float(light.relative_kz(steepest_k(depths_um[-1]))))
        entries = np.zeros((len(depths_um), len(forms), UNKNOWNS))
        entries[..., Z], entries[..., DAMPING], entries[..., ABERRATION] = np.c_[depths_um], damping, aberration_rad
        zoom = light.zoom(entries[..., Z])
        entries[..., LOG_DIAMETER:LOG_GAIN] = material(diameter_um / zoom, contrast * zoom)
        self._entries, self._profiles = entries, np.empty((*entries.shape[:2], self._rings), np.float32)
        weights = model.hankel[:, :1] / j0(model.k[:, None] * model.radius_um[0])
        hankel = (j0(np.outer(model.k, radius_um)) * weights).astype(np.float32)
        for profiles, z_um, path in zip(self._profiles, depths_um, spectra.paths(entries[:, 0]), strict=True):
            limit_k = min(2 * steepest_k(z_um), band_k if widening > 1 else math.inf)  # steeper rays miss these rings
            used = np.searchsorted(model.k, limit_k)
            kept = fade(model.k[:used], 0.75 * limit_k, limit_k).astype(np.float32)
            field = forms[:, :used] @ ((path[:used] * kept)[:, None] * hankel[:used])
            profiles[:] = field.real * (2 + field.real) + field.imag**2
        self._squares = self._profiles**2

    def search(self, rings: Rings, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (n, count, 10) unknowns that match the rings best, each of another delay, and the best χ²."""
        sums, areas = (
            coarser(each, self._all_rings)[:, : self._rings] for each in (rings.sums[:, 0], rings.areas[:, 0, 0])
        )
        shape = (len(sums), self._entries.shape[1])
        best, best_depth = np.full(shape, -np.inf, np.float32), np.zeros(shape, np.intp)
        for depth, (profiles, squares) in enumerate(zip(self._profiles, self._squares, strict=True)):
            power = areas @ squares.T + 1e-12
            overlap = (sums @ profiles.T + SCALE_STIFFNESS * power).clip(0, None)
            gain = overlap**2 / ((1 + SCALE_STIFFNESS) * power) - SCALE_STIFFNESS * power
            best_depth[gain > best] = depth
            np.maximum(best, gain, out=best)
        rows, picks, highest = np.arange(len(sums)), [], best.max(axis=1)
        for _ in range(count):
            form = best.argmax(axis=1)
            picks.append(self._entries[best_depth[rows, form], form])
            best[self._family == self._family[form, None]] = -np.inf
        starts = np.stack(picks, axis=1)
        starts[..., :Z] = rings.centre_um[:, None]
        return starts, highest


def common_contrasts(medium_index: float) -> np.ndarray:
    """Return the complex index contrasts of the common materials that show in this medium, and an opaque one."""
    return np.array(
        [*(index - medium_index for index in COMMON_INDICES if abs(index - medium_index) > 0.05), OPAQUE_CONTRAST]
    )


def _spheres(sizes_um: np.ndarray, vacuum_k: float, medium_index: float) -> tuple[np.ndarray, ...]:
    """The diameter, the complex index contrast and the number of the delay of each sphere to try."""
    delays_rad = np.concatenate([DELAYS_RAD, BUBBLE_DELAYS_RAD, ABSORBING_DELAYS_RAD])
    common = common_contrasts(medium_index)
    contrast = np.hstack([delays_rad / (vacuum_k * sizes_um[:, None]), np.tile(common, (len(sizes_um), 1))])
    possible = (contrast.real >= 1 - medium_index - 1e-9) & (abs(contrast) < HIGHEST_CONTRAST)
    size, family = np.nonzero(possible)
    return sizes_um[size], contrast[possible], family
