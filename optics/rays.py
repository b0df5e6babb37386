"""A particle's light as a coarse grid of rays: which of them land in the view, and what those tell of its place."""

from collections.abc import Callable, Sequence

import numpy as np

from .backend.algebra import product
from .backend.arrays import Array, Backend
from .light import fade, radii, wavenumbers
from .sampling import Sampling
from .scatterers import Scatterers

PATCH = 32  # rays along each axis, and samples across the patch that they make
FOCUS_RANK = 3


class Rays:
    """The (PATCH, PATCH) plane waves of a patch. All that is asked of them is the product of a column and a row.

    `rates` has, for each axis, the phase that each wave gains per unit of nothing, of sideways shift and of depth.
    `misfit_per_um` is the rms error of the last, which takes kz to be a sum of terms in ky and in kx.
    """

    def __init__(self, sampling: Sampling, backend: Backend) -> None:
        self.sampling, self.backend, upload = sampling, backend, backend.upload
        bend, self.misfit_per_um = _separable_kz(sampling)
        axis_k = [wavenumbers(PATCH, pitch) for pitch in sampling.pitch_um]
        self.rates = [upload(np.stack([np.ones(PATCH), -k, bend(k)])) for k in axis_k]
        self._slopes = [upload(k / sampling.light.kz(np.hypot(k, sampling.band_k / 3))) for k in axis_k]
        self._rolloffs = [upload(fade(abs(k), sampling.band_k, 1.06 * abs(k).max())) for k in axis_k]
        first, second = np.triu_indices(3)
        self._moments = [rates[first] * rates[second] for rates in self.rates]  # (6, PATCH) for each axis
        self._assembly = upload(_assembly(first, second))

    def kept(self, particles: Scatterers, axis: int) -> Array:
        """Return how much of each ray along one axis the model keeps, as (n, PATCH).

        Rays that miss the view are faded out before they can wrap around the padded grid and back into it.
        """
        guard_um = self.sampling.guard_um
        return fade(self._miss_um(particles, axis), 0.2 * guard_um, 0.9 * guard_um) * self._rolloffs[axis]

    def seen(self, particles: Scatterers, axis: int) -> Array:
        """Return how much of each of a particle's rays lands in the view along one axis, as (n, PATCH)."""
        z_um = abs(particles.xyz_um[:, 2:])
        ray_um = z_um * (3 * self.sampling.slope / PATCH) + self.sampling.resolution_um  # each overlaps the next
        return (0.5 - self._miss_um(particles, axis) / ray_um).clip(0, 1)

    def information(self, particles: Scatterers, per_ray: Array) -> Array:
        """Return the (4, 4, n) Fisher information on phase, x, y and z at unit amplitude, from that in each ray."""
        backend, taper_um = self.backend, particles.taper_um[:, None]
        down, across = (self.seen(particles, it) * backend.xp.exp(taper_um * (2 * self.rates[it][2])) for it in (0, 1))
        # Each ray's (1, -kx, -ky, kz - K) is a sum of terms f(ky) g(kx), and so are their products.
        by_column = product(backend, down, (self._moments[0].T[:, :, None] * per_ray[:, None, :]).reshape(PATCH, -1))
        by_ray = (by_column.reshape(-1, 6, PATCH) * across[:, None, :]).reshape(-1, PATCH)
        sums = product(backend, by_ray, self._moments[1].T)
        return product(backend, self._assembly, sums.reshape(-1, 36).T).reshape(4, 4, -1)

    def foci(self, particles: Scatterers, per_ray: np.ndarray, apart_um: Sequence[np.ndarray]) -> np.ndarray:
        """Return each particle's own light, refocused by the matched filter, as (n, planes, rows, columns), on the CPU.

        `apart_um` has the (n, samples) distances from it along z, y and x, and `per_ray` is as for `information`.
        """
        left, strengths, right = np.linalg.svd(per_ray)  # a round pupil is nearly a sum of a few separable ones

        def along(axis: int, shapes: np.ndarray) -> np.ndarray:
            _, shift, bend = self.rates[axis]
            depth, sideways = (
                self.backend.cis(-um.astype(np.float32)[..., None] * rate)
                for um, rate in ((apart_um[0], bend), (apart_um[1 + axis], shift))
            )
            weighted = (depth * self.seen(particles, axis)[:, None])[:, :, None] * shapes[:FOCUS_RANK].astype(
                np.float32
            )
            return (weighted.reshape(len(depth), -1, PATCH) @ sideways.swapaxes(1, 2)).reshape(*weighted.shape[:3], -1)

        foci = along(0, left.T * strengths[:, None]).swapaxes(2, 3) @ along(1, right)
        return foci * particles.amplitude[:, None, None, None]

    def ring_shares(self, particles: Scatterers) -> np.ndarray:
        """Return how much of each ring of each particle's spectrum lands in the view, as (n, RINGS), on the CPU."""
        down, across = (self.seen(particles, axis) for axis in (0, 1))
        k = radii((PATCH, PATCH), self.sampling.pitch_um).ravel()
        near = np.exp(-(((k[:, None] - self.sampling.ring_k) * PATCH / (2 * self.sampling.band_k)) ** 2))
        return (down[:, :, None] * across[:, None, :]).reshape(-1, PATCH**2) @ (near / near.sum(axis=0))

    def _miss_um(self, particles: Scatterers, axis: int) -> Array:
        """How far outside the view each ray lands; negative inside."""
        half_um = self.sampling.view_um[axis] / 2
        start_um = particles.xyz_um[:, 1 - axis, None] + (self.sampling.light.pixel_um / 2 - half_um)
        return abs(start_um + particles.xyz_um[:, 2:] * self._slopes[axis]) - half_um


def _assembly(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The (16, 36) matrix that sums the moments along y and x, of these pairs of rates, into the information."""
    terms = np.zeros((4, 3, 3))  # for each unknown, the rates along y and along x whose products add up to its own
    terms[0, 0, 0] = terms[1, 0, 1] = terms[2, 1, 0] = terms[3, 2, 0] = terms[3, 0, 2] = 1
    pair = np.zeros((3, 3, 6))
    pair[first, second, range(6)] = pair[second, first, range(6)] = 1
    return np.einsum("iab,jcd,acy,bdx->ijyx", terms, terms, pair, pair).reshape(16, 36)


def _separable_kz(sampling: Sampling) -> tuple[Callable[[np.ndarray], np.ndarray], float]:
    """The function for which bend(kx) + bend(ky) is closest to kz - K over the band, and its rms misfit."""

    def powers(k: np.ndarray) -> np.ndarray:
        return np.minimum(abs(k) / sampling.band_k, 1.05)[..., None] ** np.array([0, 2, 4])

    ky, kx = np.meshgrid(*[np.linspace(0, sampling.band_k, 32)] * 2)
    inside = np.hypot(kx, ky) <= sampling.band_k
    terms, relative_kz = (powers(kx) + powers(ky))[inside], sampling.light.relative_kz(np.hypot(kx, ky)[inside])
    coefficients = np.linalg.lstsq(terms, relative_kz)[0]
    return lambda k: powers(k) @ coefficients, float(np.std(terms @ coefficients - relative_kz))
