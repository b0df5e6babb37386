"""The field that many particles make in the view, and its derivatives.

Depth is cut into slabs. In the middle plane of its slab a particle's field is a small patch, and very nearly the
product of a row and a column. So the patches are summed there, and each slab takes one FFT to reach the camera.
The cost is one term in the number of particles plus one in the volume, not their product.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .backend.arrays import CPU, Array, Backend
from .backend.patches import exponentials, overlaps_of_patches, spectrum_of_patches
from .fourier import synthesise
from .light import plane_waves, radii
from .rays import PATCH, Rays
from .sampling import RINGS, Sampling
from .scatterers import Scatterers

TAIL = 4  # samples on each side of a patch that are left for the spot's ringing
PHASE_TOLERANCE_RAD = 0.04  # the rms error of the row-times-column form, at a slab's faces


@dataclass(frozen=True)
class Patches:
    """Particles laid out in their slabs. A patch is a column times a row."""

    columns: Array  # (n, 3, PATCH): each profile along y, and its moments in -ky and in kz - K
    rows: Array  # the same along x
    corners: Array  # (n, 3): each patch's slab, and its first row and column of the padded grid


class ForwardModel:
    """The linear map from particles to the spectrum of their summed field, on the padded grid, and its adjoint.

    `rays` takes particles on the device, and `host_rays` those on the host.
    """

    def __init__(self, sampling: Sampling, form: Callable[[np.ndarray], np.ndarray], backend: Backend) -> None:
        """`form` gives the model particle's spectrum at each |k|, as `sphere_spectrum` does."""
        self.sampling, self.backend = sampling, backend
        light, upload = sampling.light, backend.upload

        def seen_form(k: np.ndarray) -> np.ndarray:
            table_k = np.linspace(0, sampling.band_k, 1024)
            return np.interp(k, table_k, form(table_k) * light.transfer(table_k), right=0)

        self.ring_form_factor = seen_form(sampling.ring_k)
        self.rays, self.host_rays = Rays(sampling, backend), Rays(sampling, CPU)
        spread_um = (PATCH / 2 - TAIL) * min(sampling.pitch_um) / sampling.slope
        depth_um = sampling.z_max_um - sampling.z_min_um
        self._slabs = math.ceil(depth_um / (2 * min(spread_um, PHASE_TOLERANCE_RAD / self.rays.misfit_per_um)))
        self._slab_um = depth_um / self._slabs
        slab_z_um = sampling.z_min_um + (np.arange(self._slabs) + 0.5) * self._slab_um

        k = radii(sampling.padded_grid, sampling.pitch_um)
        uneven = np.exp(1j * light.uneven_rad(*plane_waves(sampling.padded_grid, sampling.pitch_um)))
        self.form_factor = upload(seen_form(k) * uneven / sampling.padded_um2)  # the weight of each plane wave
        self._slab_forms = self.form_factor * backend.cis(upload(light.relative_kz(k) * slab_z_um[:, None, None]))
        # Per axis, the exponent that each ray gains per µm of sideways shift, of depth and of taper.
        self._exponents = [upload(np.stack([1j * it[1], 1j * it[2], it[2]])) for it in self.host_rays.rates]
        self._patch_rings = sampling.rings((PATCH, PATCH))

    def patches(self, particles: Scatterers) -> Patches:
        """Lay the particles out in their slabs, at unit amplitude."""
        sampling, xp = self.sampling, self.backend.xp
        z_um = particles.xyz_um[:, 2:]
        slab = xp.floor((z_um - sampling.z_min_um) / self._slab_um).clip(0, self._slabs - 1)
        defocus_um = z_um - sampling.z_min_um - (slab + 0.5) * self._slab_um

        def along(axis: int) -> tuple[Array, Array]:
            pitch, along_um = sampling.pitch_um[axis], particles.xyz_um[:, 1 - axis, None] - sampling.origin_um[axis]
            first = xp.rint(along_um / pitch) - PATCH // 2
            lengths_um = xp.concatenate([along_um - first * pitch, defocus_um, particles.taper_um[:, None]], axis=1)
            kept, rates = self.rays.kept(particles, axis), self.rays.rates[axis]
            waves = exponentials(self.backend, lengths_um, self._exponents[axis], kept, rates)
            return self.backend.ifft(waves, (2,)), first

        (columns, top), (rows, left) = self.backend.map(along, (0, 1))
        return Patches(columns, rows, xp.concatenate([slab, top, left], axis=1).astype(np.intp))

    def spectrum(self, patches: Patches, amplitude: Array) -> Array:
        """Return the angular spectrum that the particles send to the focal plane, on the padded grid."""
        column, row = patches.columns[:, 0] * amplitude[:, None], patches.rows[:, 0]
        return spectrum_of_patches(self.backend, self._slab_forms, patches.corners, column, row)

    def field(self, spectrum: Array) -> Array:
        """Return the beam plus the field of an angular spectrum, on the view's fine grid."""
        return 1 + synthesise(self.backend, spectrum, self.sampling.padded_fine, self.sampling.fine)

    def correlate(self, patches: Patches, spectrum: Array) -> Array:
        """Return the overlap of `spectrum` with each particle's own, times (1, -kx, -ky, kz - K), as (4, n)."""
        sums = overlaps_of_patches(
            self.backend, spectrum.conj(), self._slab_forms, patches.corners, patches.columns, patches.rows
        )
        moments = [sums[:, 0, 0], sums[:, 0, 1], sums[:, 1, 0], sums[:, 0, 2] + sums[:, 2, 0]]
        return self.backend.xp.stack(moments).conj()

    def ring_information(self, weights: np.ndarray) -> np.ndarray:
        """Return each ring's part of the squared signal-to-noise ratio of a model particle whose whole cone is seen."""
        ring_area = self.sampling.ring_k * self.sampling.band_k / RINGS / (2 * math.pi)
        return 2 * abs(self.ring_form_factor) ** 2 * weights * ring_area

    def patch_information(self, weights: np.ndarray) -> np.ndarray:
        """Return the `ring_information`, spread over the (PATCH, PATCH) rays of a patch."""
        density = np.append(abs(self.ring_form_factor) ** 2 * weights, 0)[self._patch_rings]
        return density * (self.ring_information(weights).sum() / density.sum())
