"""The fields of spheres of any size, each drawn as a radial profile about its own axis.

A sphere's field in the focal plane is the Hankel transform e(r) = ∫ S(k) J₀(k r) k dk / 2π of its spectrum S there.
Nothing is periodic, so any depth and any position outside the view are exact. The cost is particles times area.
"""

import math

import numpy as np
import scipy.fft
from scipy.special import j0, j1

from .backend.arrays import Array, Backend
from .backend.rings import draw_profiles, ring_moments
from .fourier import fast_even, resample
from .light import STEEPEST_SINE, fade, plane_waves
from .sampling import Sampling

ALIASED_BAND = 1.4  # of the pixels' Nyquist frequency; a bare sensor still shows such fringes, folded back
SAMPLES_PER_RESOLUTION = 1.6  # then none of the intensity is aliased into the band
RING_WIDTH = 2 / 3  # in resolutions; sums over such rings are exact for products of two band-limited profiles
MOST_RINGS = 384  # light that falls further from its axis is faint, and is left to count as noise
LEAST_REACH = 7  # Fresnel radii; where the rings would cover less, the band is narrowed to widen them
SUBRINGS = 4  # profiles are drawn, and images summed, on rings this much finer


class RadialModel:
    """Draws spheres on a grid that covers the view, and reduces images to profiles about their axes.

    Positions are (n, 3) arrays of x, y and z in µm. Spectra are (n, len(k)) arrays, and profiles (n, len(radius_um)).
    """

    def __init__(self, sampling: Sampling, backend: Backend, most_rings: int = MOST_RINGS) -> None:
        self.sampling, self.backend, self.light = sampling, backend, (light := sampling.light)
        diagonal_um = math.hypot(*sampling.view_um)
        nearest_um = max(sampling.z_min_um, -sampling.z_max_um, 0)
        landing_k = light.wavenumber * math.sin(math.atan2(1.3 * diagonal_um, nearest_um))
        passed_k = min(light.pupil_k, STEEPEST_SINE * light.wavenumber, ALIASED_BAND * math.pi / light.pixel_um)
        self.band_k = passed_k if sampling.band_k == light.band_k else sampling.band_k
        self.deepest_um = max(abs(sampling.z_min_um), abs(sampling.z_max_um))
        least_reach_um = LEAST_REACH * math.sqrt(2 * math.pi / light.wavenumber * self.deepest_um)
        self.band_k = min(self.band_k, landing_k, math.pi * RING_WIDTH * most_rings / least_reach_um)
        self.resolution_um = math.pi / self.band_k
        wanted = (fast_even(um * SAMPLES_PER_RESOLUTION / self.resolution_um) for um in sampling.view_um)
        self.shape = tuple(map(min, wanted, sampling.shape))
        self.pitch_um = np.array(sampling.view_um) / self.shape
        self.origin_um = (self.pitch_um - light.pixel_um) / 2

        self.ring_um = RING_WIDTH * self.resolution_um
        reach_um = min(self.cone_um(self.deepest_um) + 0.15 * min(sampling.view_um), 1.2 * diagonal_um)
        self.radius_um = (np.arange(min(fast_even(float(reach_um / self.ring_um)), most_rings)) + 0.5) * self.ring_um
        self.reach_um = len(self.radius_um) * self.ring_um
        # Sampling in k repeats a profile in r, so the step must keep the repeat beyond the reach.
        nodes = math.ceil(2.6 * self.reach_um * self.band_k / (2 * math.pi)) + 16
        self.k = (np.arange(nodes) + 0.5) * self.band_k / nodes
        weights = self.k * self.band_k / nodes / (2 * math.pi)
        weights[0] *= 11 / 12  # the midpoint rule's end correction
        fine_um = (np.arange(SUBRINGS * len(self.radius_um)) + 0.5) * self.ring_um / SUBRINGS
        interpolation = np.sinc(self.k * self.ring_um / SUBRINGS / (2 * math.pi)) ** 2
        self.hankel = (j0(np.outer(self.k, self.radius_um)) * weights[:, None]).astype(np.float32)
        self.hankel_slope = (j1(np.outer(self.k, self.radius_um)) * -(weights * self.k)[:, None]).astype(np.float32)
        self._fine_hankel = (j0(np.outer(self.k, fine_um)) * (weights / interpolation)[:, None]).astype(np.float32)
        self._uneven = None
        if any(light.modes_rad):
            waves = plane_waves(tuple(fast_even(1.1 * n) for n in self.shape), tuple(self.pitch_um))
            inside = np.hypot(*waves) < self.band_k
            self._uneven = backend.upload(np.exp(1j * light.uneven_rad(*waves) * inside))

    def cone_um(self, z_um: np.ndarray | float) -> np.ndarray:
        """Return the radius that the light of a point at this depth reaches, with the ringing of the pupil's rim."""
        fresnel_um = np.sqrt(2 * math.pi / self.light.wavenumber * abs(z_um))
        return self.light.slope(self.band_k) * abs(z_um) + 2 * fresnel_um + 12 * self.resolution_um

    def propagators(self, z_um: np.ndarray) -> np.ndarray:
        """Return what carries spectra from these depths to the focal plane, less the rays that land beyond reach."""
        k, z_um = self.k.astype(np.float32), z_um.astype(np.float32)[:, None]
        phase = self.light.relative_kz(self.k).astype(np.float32) * z_um
        landing_um = self.light.slope(k).astype(np.float32) * abs(z_um)
        return (np.cos(phase) + 1j * np.sin(phase)) * fade(landing_um, 1.1 * self.reach_um, 1.45 * self.reach_um)

    def hologram(self, flat: Array) -> Array:
        """Return a flat-fielded frame on this grid."""
        return flat if flat.shape == self.shape else resample(self.backend, flat, self.shape)

    def draw(self, xyz_um: np.ndarray, radius_um: np.ndarray, spectra: np.ndarray) -> Array:
        """Return the summed scattered field on the grid. Each sphere's is cut off at its radius."""
        backend, profiles = self.backend, transform(spectra, self._fine_hankel)
        field = draw_profiles(backend, self.shape, *self._circles(xyz_um, radius_um), profiles)
        if self._uneven is None:
            return field
        spectrum = backend.transforms.fftn(field, self._uneven.shape) * self._uneven
        return backend.ifft(spectrum)[: self.shape[0], : self.shape[1]]

    def ring_sums(self, image: Array, xyz_um: np.ndarray, radius_um: np.ndarray) -> np.ndarray:
        """Return the (n, 3, rings) sums of an image about each axis, times 1, cos θ and sin θ."""
        rings = len(self.radius_um)
        fine = ring_moments(self.backend, image, *self._circles(xyz_um, radius_um), SUBRINGS * rings)
        return coarser(fine, rings)

    def ring_areas(self, xyz_um: np.ndarray, radius_um: np.ndarray) -> np.ndarray:
        """Return the (n, 3, 3, rings) sums of v vᵀ over the samples of each ring, where v = (1, cos θ, sin θ)."""
        radius = self.radius_um.astype(np.float32)
        low_um = -self.light.pixel_um / 2 - xyz_um[:, :2]
        edges_um = np.stack([low_um, low_um + self.sampling.view_um[::-1]], axis=1).astype(np.float32)
        sums = np.zeros((len(xyz_um), 3, 3, len(radius)), np.float32)
        for x_sign, y_sign in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            # Within a quadrant, the arc in view runs between two angles, given here by their cosines and sines.
            x0, x1 = (edges_um[:, ::x_sign, 0].T[:, :, None] * x_sign / radius).clip(0, 1)
            y0, y1 = (edges_um[:, ::y_sign, 1].T[:, :, None] * y_sign / radius).clip(0, 1)
            s0 = np.maximum(np.sqrt(1 - x1**2), y0)
            s1 = np.maximum(np.minimum(np.sqrt(1 - x0**2), y1), s0)
            c0, c1 = np.sqrt(1 - s0**2), np.sqrt(1 - s1**2)
            arc, skew = np.arcsin(s1) - np.arcsin(s0), s1 * c1 - s0 * c0
            sums[:, 0, 0] += arc
            sums[:, 0, 1] += x_sign * (s1 - s0)
            sums[:, 0, 2] += y_sign * (c0 - c1)
            sums[:, 1, 1] += (arc + skew) / 2
            sums[:, 1, 2] += x_sign * y_sign * (s1**2 - s0**2) / 2
            sums[:, 2, 2] += (arc - skew) / 2
        sums[:, 1, 0], sums[:, 2, 0], sums[:, 2, 1] = sums[:, 0, 1], sums[:, 0, 2], sums[:, 1, 2]
        samples = radius * np.float32(self.ring_um / self.pitch_um.prod()) * (radius < radius_um[:, None])
        return sums * samples[:, None, None, :]

    def _circles(self, xyz_um: np.ndarray, radius_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fine_um = self.ring_um / SUBRINGS
        radius_um = np.minimum(radius_um, self.reach_um - fine_um)
        return self.pitch_um / fine_um, np.column_stack([xyz_um[:, 1::-1] - self.origin_um, radius_um]) / fine_um


def transform(spectra: np.ndarray, hankel: np.ndarray) -> np.ndarray:
    """Return complex spectra times a real matrix, which takes half the work of a complex product."""
    parts = np.stack([np.real(spectra), np.imag(spectra)]).astype(np.float32, copy=False)
    real, imaginary = (parts.reshape(-1, len(hankel)) @ hankel).reshape(*parts.shape[:-1], hankel.shape[1])
    return real + 1j * imaginary


def coarser(sums: np.ndarray, rings: int) -> np.ndarray:
    """Return sums over fewer, wider rings. A cosine transform keeps all the detail that those can hold."""
    cosines = np.asarray(scipy.fft.dct(sums, axis=-1))[..., :rings]
    return np.asarray(scipy.fft.idct(cosines, axis=-1))
