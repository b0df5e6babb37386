"""The field that many particles make in the view, and its derivatives.

Depth is cut into slabs. In the middle plane of its slab a particle's field is a small patch, and very nearly the
product of a row and a column. So the patches are summed there, and each slab takes one FFT to reach the camera.
The cost is one term in the number of particles plus one in the volume, not their product.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from .backend.algebra import product
from .backend.arrays import Array, Backend
from .backend.patches import add_patches, read_patches
from .fourier import synthesise
from .light import fade, plane_waves, radii, wavenumbers
from .sampling import RINGS, Sampling
from .scatterers import Scatterers

PATCH = 32  # samples across a patch
TAIL = 4  # of which this many on each side are left for the spot's ringing
PHASE_TOLERANCE_RAD = 0.04  # the rms error of the row-times-column form, at a slab's faces


@dataclass(frozen=True)
class Patches:
    """Particles laid out in their slabs. A patch is the conjugate of a column times a row."""

    columns: Array  # (n, 3, PATCH): each profile along y, and its moments in -ky and in kz - K
    rows: Array  # the same along x
    corners: Array  # (n, 3): each patch's slab, and its first row and column of the padded grid


class ForwardModel:
    """The linear map from particles to the spectrum of their summed field, on the padded grid, and its adjoint."""

    def __init__(self, sampling: Sampling, form: Callable[[np.ndarray], np.ndarray], backend: Backend) -> None:
        """`form` gives the model particle's spectrum at each |k|, as `sphere_spectrum` does."""
        self.sampling, self.backend = sampling, backend
        light, upload = sampling.light, backend.upload

        def seen_form(k: np.ndarray) -> np.ndarray:
            table_k = np.linspace(0, sampling.band_k, 1024)
            return np.interp(k, table_k, form(table_k) * light.transfer(table_k), right=0)

        self.ring_form_factor = seen_form(sampling.ring_k)
        bend, misfit_per_um = _separable_kz(sampling)
        spread_um = (PATCH / 2 - TAIL) * min(sampling.pitch_um) / sampling.slope
        depth_um = sampling.z_max_um - sampling.z_min_um
        self._slabs = math.ceil(depth_um / (2 * min(spread_um, PHASE_TOLERANCE_RAD / misfit_per_um)))
        self._slab_um = depth_um / self._slabs
        slab_z_um = sampling.z_min_um + (np.arange(self._slabs) + 0.5) * self._slab_um

        k = radii(sampling.padded_grid, sampling.pitch_um)
        uneven = np.exp(1j * light.uneven_rad(*plane_waves(sampling.padded_grid, sampling.pitch_um)))
        self.form_factor = upload(seen_form(k) * uneven / sampling.padded_um2)  # the weight of each plane wave
        self._slab_forms = self.form_factor * backend.cis(upload(light.relative_kz(k) * slab_z_um[:, None, None]))
        self._slab_filters = self._slab_forms.conj()
        batches = backend.batches(self._slabs)
        self._batches = [batches[share] for share in backend.shares(len(batches))]  # for each thread

        axis_k = [wavenumbers(PATCH, pitch) for pitch in sampling.pitch_um]
        # Per axis: the phase that a wave gains per unit of nothing, of sideways shift and of depth.
        self._rates = [upload(np.stack([np.ones(PATCH), -k, bend(k)])) for k in axis_k]
        self._slopes = [upload(k / light.kz(np.hypot(k, sampling.band_k / 3))) for k in axis_k]
        self._rolloffs = [upload(fade(abs(k), sampling.band_k, 1.06 * abs(k).max())) for k in axis_k]
        first, second = np.triu_indices(3)
        self._moments = [rates[first] * rates[second] for rates in self._rates]  # (6, PATCH) for each axis
        self._assembly = upload(_assembly(first, second))
        self._patch_rings = sampling.rings((PATCH, PATCH))

    def patches(self, particles: Scatterers) -> Patches:
        """Lay the particles out in their slabs, at unit amplitude."""
        sampling, xp = self.sampling, self.backend.xp
        z_um = particles.xyz_um[:, 2:]
        slab = xp.floor((z_um - sampling.z_min_um) / self._slab_um).clip(0, self._slabs - 1)
        defocus_um = z_um - sampling.z_min_um - (slab + 0.5) * self._slab_um

        def along(axis: int) -> tuple[Array, Array]:
            pitch, (_, shift, bend) = sampling.pitch_um[axis], self._rates[axis]
            along_um = particles.xyz_um[:, 1 - axis, None] - sampling.origin_um[axis]
            first = xp.rint(along_um / pitch) - PATCH // 2
            wave = self.backend.cis((along_um - first * pitch) * shift + defocus_um * bend)
            # Rays that miss the view are faded out before they can wrap around the padded grid and back into it.
            kept = fade(self._miss_um(particles, axis), 0.2 * sampling.guard_um, 0.9 * sampling.guard_um)
            wave *= kept * self._rolloffs[axis] * self._taper(particles, axis)
            return self.backend.ifft(wave[:, None, :] * self._rates[axis], (2,)).conj(), first

        (columns, top), (rows, left) = self.backend.map(along, (0, 1))
        return Patches(columns, rows, xp.concatenate([slab, top, left], axis=1).astype(np.intp))

    def spectrum(self, patches: Patches, amplitude: Array) -> Array:
        """Return the angular spectrum that the particles send to the focal plane, on the padded grid."""
        backend = self.backend
        column, row = patches.columns[:, 0].conj() * amplitude[:, None], patches.rows[:, 0].conj()

        def from_slabs(batches: list[slice]) -> Array:
            total = None
            for slabs in batches:
                planes = backend.xp.zeros(self._slab_forms[slabs].shape, np.complex64)
                add_patches(backend, planes, slabs.start, patches.corners, column, row)
                planes = backend.fft(planes)
                planes *= self._slab_forms[slabs]
                part = planes.sum(axis=0) if len(planes) > 1 else planes[0]
                total = part if total is None else iadd(total, part)
            return total

        return reduce(iadd, backend.map(from_slabs, self._batches))

    def field(self, spectrum: Array) -> Array:
        """Return the beam plus the field of an angular spectrum, on the view's fine grid."""
        return 1 + synthesise(self.backend, spectrum, self.sampling.padded_fine, self.sampling.fine)

    def correlate(self, patches: Patches, spectrum: Array) -> Array:
        """Return the overlap of `spectrum` with each particle's own, times (1, -kx, -ky, kz - K), as (n, 4)."""
        backend = self.backend
        columns, rows = patches.columns, patches.rows
        by_column = backend.xp.empty(columns.shape, np.complex64)

        def in_slabs(batches: list[slice]) -> None:
            for slabs in batches:
                planes = backend.ifft(spectrum * self._slab_filters[slabs], norm="forward")
                read_patches(backend, planes, slabs.start, patches.corners, columns, by_column)

        backend.map(in_slabs, self._batches)
        sums = product(backend, by_column, rows.swapaxes(1, 2))
        return backend.xp.stack([sums[:, 0, 0], sums[:, 0, 1], sums[:, 1, 0], sums[:, 0, 2] + sums[:, 2, 0]], axis=1)

    def ring_information(self, weights: np.ndarray) -> np.ndarray:
        """Return each ring's part of the squared signal-to-noise ratio of a model particle whose whole cone is seen."""
        ring_area = self.sampling.ring_k * self.sampling.band_k / RINGS / (2 * math.pi)
        return 2 * abs(self.ring_form_factor) ** 2 * weights * ring_area

    def patch_information(self, weights: np.ndarray) -> np.ndarray:
        """Return the `ring_information`, spread over the (PATCH, PATCH) rays of a patch."""
        density = np.append(abs(self.ring_form_factor) ** 2 * weights, 0)[self._patch_rings]
        return density * (self.ring_information(weights).sum() / density.sum())

    def information(self, particles: Scatterers, rays: Array) -> Array:
        """Return the (n, 4, 4) Fisher information on phase, x, y and z at unit amplitude, for a `patch_information`."""
        down, across = self.backend.map(
            lambda axis: self.seen(particles, axis) * self._taper(particles, axis) ** 2, (0, 1)
        )
        # Each ray's (1, -kx, -ky, kz - K) is a sum of terms f(ky) g(kx), and so are their products.
        by_column = product(self.backend, down, (self._moments[0].T[:, :, None] * rays[:, None, :]).reshape(PATCH, -1))
        sums = product(
            self.backend, (by_column.reshape(-1, 6, PATCH) * across[:, None, :]).reshape(-1, PATCH), self._moments[1].T
        )
        return product(self.backend, sums.reshape(-1, 36), self._assembly).reshape(-1, 4, 4)

    def seen(self, particles: Scatterers, axis: int) -> Array:
        """Return how much of each of a particle's rays lands in the view along one axis, as (n, PATCH)."""
        z_um = abs(particles.xyz_um[:, 2:])
        ray_um = z_um * (3 * self.sampling.slope / PATCH) + self.sampling.resolution_um  # each overlaps the next
        return (0.5 - self._miss_um(particles, axis) / ray_um).clip(0, 1)

    def ring_shares(self, particles: Scatterers) -> np.ndarray:
        """Return how much of each ring of each particle's spectrum lands in the view, as (n, RINGS)."""
        down, across = (self.backend.download(self.seen(particles, axis)) for axis in (0, 1))
        k = radii((PATCH, PATCH), self.sampling.pitch_um).ravel()
        near = np.exp(-(((k[:, None] - self.sampling.ring_k) * PATCH / (2 * self.sampling.band_k)) ** 2))
        return (down[:, :, None] * across[:, None, :]).reshape(-1, PATCH**2) @ (near / near.sum(axis=0))

    def _miss_um(self, particles: Scatterers, axis: int) -> Array:
        """How far outside the view each ray lands; negative inside."""
        half_um = self.sampling.view_um[axis] / 2
        start_um = particles.xyz_um[:, 1 - axis, None] + (self.sampling.light.pixel_um / 2 - half_um)
        return abs(start_um + particles.xyz_um[:, 2:] * self._slopes[axis]) - half_um

    def _taper(self, particles: Scatterers, axis: int) -> Array:
        return self.backend.xp.exp(particles.taper_um[:, None] * self._rates[axis][2])


def _assembly(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The (36, 16) matrix that sums the moments along y and x, of these pairs of rates, into the information."""
    terms = np.zeros((4, 3, 3))  # for each unknown, the rates along y and along x whose products add up to its own
    terms[0, 0, 0] = terms[1, 0, 1] = terms[2, 1, 0] = terms[3, 2, 0] = terms[3, 0, 2] = 1
    pair = np.zeros((3, 3, 6))
    pair[first, second, range(6)] = pair[second, first, range(6)] = 1
    return np.einsum("iab,jcd,acy,bdx->yxij", terms, terms, pair, pair).reshape(36, 16)


def _separable_kz(sampling: Sampling) -> tuple[Callable[[np.ndarray], np.ndarray], float]:
    """The function for which bend(kx) + bend(ky) is closest to kz - K over the band, and its rms misfit."""

    def powers(k: np.ndarray) -> np.ndarray:
        return np.minimum(abs(k) / sampling.band_k, 1.05)[..., None] ** np.array([0, 2, 4])

    ky, kx = np.meshgrid(*[np.linspace(0, sampling.band_k, 32)] * 2)
    inside = np.hypot(kx, ky) <= sampling.band_k
    terms, relative_kz = (powers(kx) + powers(ky))[inside], sampling.light.relative_kz(np.hypot(kx, ky)[inside])
    coefficients = np.linalg.lstsq(terms, relative_kz)[0]
    return lambda k: powers(k) @ coefficients, float(np.std(terms @ coefficients - relative_kz))
