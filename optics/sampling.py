"""The grids that a rig needs. Pairs are in array order: (y, x)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..rig import Rig
from .fourier import fast_even
from .light import Light, radii

OVERSAMPLING = 1.12  # the gap between the band and the grid's Nyquist frequency keeps a focused spot compact
DEPTH_STEP = 0.4  # of the depth over which the band's rim gains a whole turn on the beam
RINGS = 48  # whatever depends on |k| alone is tabulated on this many rings


@dataclass(frozen=True)
class Sampling:
    """Three grids share one origin.

    The field lives on `grid`, at the band's own resolution. Its spectrum is that of `padded_grid`, which adds a guard
    strip to the view. Intensity has more detail than the field and lives on `fine`.
    """

    light: Light
    shape: tuple[int, ...]  # the camera's pixels
    z_min_um: float
    z_max_um: float
    band_k: float

    @classmethod
    def of(cls, rig: Rig, shape: tuple[int, ...], band_k: float = math.inf) -> Self:
        """Return the grids for frames of this shape, with the rig's band or a narrower one, and its apparent depths."""
        light = Light.of(rig)
        z_min_um, z_max_um = map(light.apparent_depth, (rig.sample.z_min_um, rig.sample.z_max_um))
        return cls(light, shape, z_min_um, z_max_um, min(band_k, light.band_k))

    @cached_property
    def view_um(self) -> tuple[float, ...]:
        """The height and width of the field of view."""
        return tuple(n * self.light.pixel_um for n in self.shape)

    @cached_property
    def grid(self) -> tuple[int, ...]:
        """The samples of the field across the view."""
        return tuple(4 * math.ceil(um * OVERSAMPLING * self.band_k / math.pi / 4) for um in self.view_um)

    @cached_property
    def pitch_um(self) -> tuple[float, ...]:
        """The distance between the samples of `grid`."""
        return tuple(um / n for um, n in zip(self.view_um, self.grid, strict=True))

    @cached_property
    def padded_grid(self) -> tuple[int, ...]:
        """The samples of the field across the view and its guard strip."""
        return self.padded(self.guard_um)

    @property
    def padded_um2(self) -> float:
        """The area of the padded grid."""
        return math.prod(self.padded_grid) * math.prod(self.pitch_um)

    @property
    def fine(self) -> tuple[int, ...]:
        """At 3/2 of the field's rate, none of |field|² is aliased into the band."""
        return tuple(3 * n // 2 for n in self.grid)

    @property
    def padded_fine(self) -> tuple[int, ...]:
        """The padded grid at the rate of `fine`."""
        return tuple(3 * n // 2 for n in self.padded_grid)

    @cached_property
    def origin_um(self) -> tuple[float, ...]:
        """Where sample 0 lies, from the centre of pixel 0."""
        return tuple(pitch / 3 - self.light.pixel_um / 2 for pitch in self.pitch_um)

    @cached_property
    def slope(self) -> float:
        """A particle's cone of light widens by this radius per µm of depth."""
        return float(self.light.slope(self.band_k))

    @cached_property
    def narrowness(self) -> float:
        """The radius of the deepest cone, over the view's shorter side. Above 1 the view holds only a sliver of it."""
        return self.slope * max(abs(self.z_min_um), abs(self.z_max_um)) / min(self.view_um)

    @property
    def resolution_um(self) -> float:
        """Half the period of the finest fringe in the band, which is λ / 2NA for a whole pupil."""
        return math.pi / self.band_k

    @cached_property
    def focus_depth_um(self) -> float:
        """From a focus to the first dark point on its axis."""
        return float(-2 * math.pi / self.light.relative_kz(self.band_k))

    @property
    def radian_um(self) -> np.ndarray:
        """The shifts in x, y and z that turn the wave at the band's rim by one radian."""
        return np.array([self.resolution_um, self.resolution_um, self.focus_depth_um / 2]) / math.pi

    @property
    def independent_values(self) -> float:
        """How many real numbers a hologram holds within the band."""
        return math.pi / 4 * math.prod(self.view_um) / self.resolution_um**2

    @property
    def plane_step_um(self) -> float:
        """The distance between refocused planes."""
        return DEPTH_STEP * self.focus_depth_um

    @cached_property
    def planes_um(self) -> np.ndarray:
        """Depths to refocus to, with one past each end so that a particle on a wall is a peak."""
        count = math.ceil((self.z_max_um - self.z_min_um) / self.plane_step_um) + 2
        return (self.z_min_um + self.z_max_um) / 2 + self.plane_step_um * (np.arange(count) - (count - 1) / 2)

    @cached_property
    def guard_um(self) -> float:
        """Room to fade out the rays that miss the view, so gently that the fading does not diffract into it."""
        deepest_um = max(abs(self.z_min_um), abs(self.z_max_um))
        fresnel_um = math.sqrt(2 * math.pi / self.light.wavenumber * deepest_um)
        return max(0.3 * self.slope * deepest_um, 3 * fresnel_um, 16 * self.resolution_um)

    def padded(self, extra_um: float) -> tuple[int, ...]:
        """Return a quick FFT shape that holds the view and `extra_um` more."""
        lengths = (fast_even(n + extra_um / pitch) for n, pitch in zip(self.grid, self.pitch_um, strict=True))
        # The rows of a large array of such a length all fall in the same few sets of a processor's cache.
        return tuple(fast_even(n + 1) if n % 128 == 0 and n > 256 else n for n in lengths)

    @cached_property
    def ring_k(self) -> np.ndarray:
        """The |k| at the middle of each ring."""
        return (np.arange(RINGS) + 0.5) * self.band_k / RINGS

    def rings(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return the ring of each FFT bin; `RINGS` itself for those outside the band."""
        return np.minimum(radii(shape, self.pitch_um) * (RINGS / self.band_k), RINGS).astype(np.intp)

    def voxel_frame(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the position of the volume's first voxel and the size of a voxel, each as (x, y, z) in µm."""
        return np.array([*self.origin_um[::-1], self.planes_um[0]]), np.array(
            [*self.pitch_um[::-1], self.plane_step_um]
        )

    def apparent(self, xyz_um: np.ndarray) -> np.ndarray:
        """Return where (n, 3) true positions appear to be, as `Light.apparent_depth` explains."""
        if not self.light.curvature:
            return xyz_um
        return self.axis_um + (xyz_um - self.axis_um) / (1 - xyz_um[:, 2:] * self.light.curvature)

    def true(self, apparent_um: np.ndarray, error_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the true positions of apparent ones, and their errors. An error in depth spreads sideways."""
        if not self.light.curvature:
            return apparent_um, error_um
        zoom, aside_um = self.light.zoom(apparent_um[:, 2:]), apparent_um - self.axis_um
        spread_um = aside_um * (1, 1, 0) * self.light.curvature * error_um[:, 2:] / zoom**2
        return self.axis_um + aside_um / zoom, np.hypot(error_um / zoom ** np.array([1, 1, 2]), spread_um)

    @property
    def axis_um(self) -> np.ndarray:
        """The middle of the view in the focal plane, above which a point source lies."""
        return np.append((np.array(self.shape[::-1]) - 1) * self.light.pixel_um / 2, 0)

    def within_reach(self, z_um: np.ndarray) -> np.ndarray:
        """Return which depths are believable: a little outside the sample's, but not among its twin images."""
        across_um = 2 * self.resolution_um
        least_um = max(self.z_min_um - self.focus_depth_um, -across_um if self.z_min_um >= 0 else -np.inf)
        most_um = min(self.z_max_um + self.focus_depth_um, across_um if self.z_max_um <= 0 else np.inf)
        return (z_um > least_um) & (z_um < most_um)

    def in_view(self, xyz_um: np.ndarray) -> np.ndarray:
        """Return which of (n, 3) apparent positions lie over the field of view."""
        x, y = (xyz_um[:, axis] / self.light.pixel_um + 0.5 for axis in (0, 1))
        return (x >= 0) & (x < self.shape[1]) & (y >= 0) & (y < self.shape[0])
