"""The way of the light: from a micromirror array, through a diffuser and its iris, to a bare camera.

At these small angles light spreads along x and along y independently. So each stretch of air is one matrix, applied
to rows and to columns, and each plane can have the grid that suits it.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import PositiveFloat

from ...optics import CPU, Light, fade, fast_even, wavenumbers
from ...rig import HoloflowError
from ...rig.toml_file import Table
from .ground_glass import Diffuser, in_air

WIDEST_TURN_RAD = 0.4  # up to here, treating x and y apart misplaces a ray by under 8% of its sideways travel
SPREADS = 4  # standard deviations of the scattering angle that must not alias onto the camera
FEWEST_SAMPLES = 256  # for the iris to be round
MOST_SAMPLES = 8000  # across the iris; a field of that size takes 0.5 GB
SAMPLES_PER_WAVE = 32  # a line between such samples is within 0.5% of the wave


class Layout(Table):
    """The published distances and sizes. The paper does not give the last two, so they are chosen here."""

    wavelength_um: PositiveFloat = 0.532
    object_distance_um: PositiveFloat = 160_000
    iris_um: PositiveFloat = 5000
    camera_distance_um: PositiveFloat = 100_000
    object_um: PositiveFloat = 3500  # the widest square whose shadow passes the iris
    sensor_um: PositiveFloat = 7500  # its corners lie outside the shadow that a point source throws of the iris

    @property
    def shadow_um(self) -> float:
        """The diameter of the patch that a point source lights on the camera through clear glass."""
        return self.iris_um * (1 + self.camera_distance_um / self.object_distance_um)


@dataclass(frozen=True)
class OpticalPath:
    """The camera samples `pixels`² points over a square `view_um` wide. A shift moves the diffuser, not the iris."""

    layout: Layout
    diffuser: Diffuser
    view_um: float
    pixels: int

    def require_samplable(self) -> None:
        """Refuse a layout whose light is too steep to simulate."""
        if self._widest_turn_rad > WIDEST_TURN_RAD:
            raise HoloflowError("The object or the camera is too near the diffuser for small angles: lengths are in µm")
        if self._samples > MOST_SAMPLES:
            raise HoloflowError(
                f"The light is too steep to simulate ({self._samples} samples across the iris, of {MOST_SAMPLES} at "
                "most): choose smoother glass, a longer correlation length or a farther camera"
            )

    def point_field(self, shift_um: float) -> np.ndarray:
        """The field on the camera from one point on the axis."""
        return self._through(self._to_camera * self._from_object(np.zeros(1)).T, shift_um)

    def transmission_matrix(self, side: int, shift_um: float) -> np.ndarray:
        """(side², pixels²): the field on the camera from each pixel of an object, which a plane wave lights."""
        mirrors_um = centres_um(self.layout.object_um, math.ceil(self.layout.object_um / self._pitch_um))
        lit = self._from_object(mirrors_um) @ CPU.upload(enlarging(side, len(mirrors_um)) * np.ptp(mirrors_um[:2]))
        routes = (lit.T[:, None, :] * self._to_camera).reshape(side * self.pixels, -1)
        fields = self._through(routes, shift_um).reshape(side, self.pixels, side, self.pixels)
        return fields.swapaxes(1, 2).reshape(side**2, self.pixels**2)

    @cached_property
    def air(self) -> Light:
        """The light in air, sampled by the camera's pixels."""
        return in_air(self.layout.wavelength_um, self.view_um / self.pixels)

    def _through(self, routes: np.ndarray, shift_um: float) -> np.ndarray:
        """Sum over the iris. `routes` holds the air on both sides of each place in it, along one axis."""
        return routes @ (self.diffuser.transmission(self._iris_um, self._iris_um - shift_um) * self._open) @ routes.T

    def _from_object(self, places_um: np.ndarray) -> np.ndarray:
        return line_response(self.air, self.layout.object_distance_um, self._iris_um[:, None] - places_um)

    @cached_property
    def _to_camera(self) -> np.ndarray:
        aside_um = centres_um(self.view_um, self.pixels)[:, None] - self._iris_um
        return line_response(self.air, self.layout.camera_distance_um, aside_um) * self._pitch_um

    @cached_property
    def _open(self) -> np.ndarray:
        return np.hypot(self._iris_um[:, None], self._iris_um) <= self.layout.iris_um / 2

    @cached_property
    def _iris_um(self) -> np.ndarray:
        self.require_samplable()
        return centres_um(self.layout.iris_um, self._samples)

    @property
    def _samples(self) -> int:
        """Across the iris. Samples bend light as a grating does, and these further than the camera could see."""
        grating_k = self.air.wavenumber * self._widest_turn_rad + SPREADS * self.diffuser.spread_k
        return max(math.ceil(self.layout.iris_um * grating_k / (2 * math.pi)), FEWEST_SAMPLES)

    @property
    def _pitch_um(self) -> float:
        return self.layout.iris_um / self._samples

    @property
    def _widest_turn_rad(self) -> float:
        """Of any ray from the object, through the iris, to the view."""
        layout = self.layout
        arriving = (layout.object_um + layout.iris_um) / (2 * layout.object_distance_um)
        return arriving + (layout.iris_um + self.view_um) / (2 * layout.camera_distance_um)


def line_response(light: Light, distance_um: float, aside_um: np.ndarray) -> np.ndarray:
    """Return the field per µm of a lit line's width, this far on and to the side, as a sum of plane waves."""
    # Steeper waves land elsewhere. Fading them out over many Fresnel zones keeps them from wrapping around.
    zone_um = math.sqrt(2 * math.pi * distance_um / light.wavenumber)
    needed_um = float(abs(aside_um).max()) + 8 * zone_um
    cell_um = 4 * needed_um
    samples = fast_even(SAMPLES_PER_WAVE * cell_um * needed_um / zone_um**2)
    pitch_um = cell_um / samples
    k = wavenumbers(samples, pitch_um)
    waves = np.exp(1j * light.relative_kz(k) * distance_um) * fade(
        abs(light.slope(k)) * distance_um, needed_um, 2 * needed_um
    )
    response = CPU.ifft(waves, axes=(0,)) / pitch_um  # even, so its first half serves both sides
    return CPU.upload(np.interp(abs(aside_um) / pitch_um, np.arange(samples), response))


def centres_um(width_um: float, count: int) -> np.ndarray:
    """Return the centres of `count` equal parts of a width that is centred on the axis."""
    return (np.arange(count) - (count - 1) / 2) * width_um / count


def enlarging(side: int, samples: int) -> np.ndarray:
    """Return the (samples, side) matrix that interpolates a row of pixels to more samples over the same width."""
    return np.column_stack([np.interp(centres_um(1, samples), centres_um(1, side), pixel) for pixel in np.eye(side)])
