"""Ground glass, as a thin plate of random phase."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...optics import CPU, Light, propagate
from ...rig import HoloflowError

BUMPS_PER_LENGTH = 2  # in each correlation length; the surface's variance is then even to 1 part in 5000
BUMP_REACH = 3  # correlation lengths, past which a bump is nothing in single precision
TILE = 256  # bumps along each side of the squares that are drawn together
OPAQUE_SHARE = 0.001  # a ballistic share that counts as none


@dataclass(frozen=True)
class Diffuser:
    """An endless plate. Its phase is Gaussian, with the autocorrelation exp(-r² / correlation²)."""

    phase_rad: float  # root mean square
    correlation_um: float
    seed: int = 0

    @classmethod
    def ground(
        cls, roughness_um: float, correlation_um: float, index: float, wavelength_um: float, seed: int = 0
    ) -> Self:
        """Glass in air, whose heights have the standard deviation `roughness_um`."""
        return cls(2 * math.pi * (index - 1) * roughness_um / wavelength_um, correlation_um, seed)

    def with_ballistic(self, share: float) -> Self:
        """The same surface, scaled to leave this share of the light unscattered. For 0 it stays as it is."""
        if not 0 <= share <= 1:
            raise HoloflowError(f"A ballistic share is between 0 and 1, not {share:g}")
        if share == 0 and self.ballistic > OPAQUE_SHARE:
            raise HoloflowError(f"The glass is too smooth for a ballistic share of 0: it leaves {self.ballistic:.2g}")
        return replace(self, phase_rad=math.sqrt(math.log(1 / share))) if share else self

    @property
    def ballistic(self) -> float:
        """η, the square of the mean transmission."""
        return math.exp(-(self.phase_rad**2))

    @property
    def spread_k(self) -> float:
        """The root mean square of the scattered light's wavenumber along one axis."""
        if not self.phase_rad:
            return 0
        return self.phase_rad / self.correlation_um * math.sqrt(-2 / math.expm1(-(self.phase_rad**2)))

    def coherence(self, apart_um: np.ndarray) -> np.ndarray:
        """The mean of t(r) t*(r + apart), which falls from 1 to η."""
        return np.exp(self.phase_rad**2 * np.expm1(-np.square(apart_um / self.correlation_um)))

    def phase(self, y_um: np.ndarray, x_um: np.ndarray) -> np.ndarray:
        """At any rows and columns, since the surface is a sum of Gaussian bumps of random height on a lattice."""
        (rows, down), (columns, across) = self._bumps(y_um), self._bumps(x_um)
        heights = np.block([[self._tile(row, column) for column in columns] for row in rows])
        return self.phase_rad * np.linalg.multi_dot([down, heights, across.T])

    def transmission(self, y_um: np.ndarray, x_um: np.ndarray) -> np.ndarray:
        """Return the glass's complex transmission at these positions."""
        return CPU.cis(self.phase(y_um, x_um))

    def transmit(self, field: np.ndarray, air: Light, distance_um: float) -> np.ndarray:
        """What becomes of the field on a camera's pixels when the plate stands this far in front of them.

        Light that is scattered out at one edge comes in at the other, as that of a wider beam would.
        """
        at_plate = propagate(field, air, -distance_um)
        plate = self.transmission(*(air.pixel_um * np.arange(pixels) for pixels in field.shape))
        return propagate(at_plate * plate, air, distance_um)

    def _bumps(self, at_um: np.ndarray) -> tuple[range, np.ndarray]:
        """The tiles that reach these places along one axis, and the (places, bumps) profiles of their bumps."""
        at = at_um / self.correlation_um
        first, last = (int(end * BUMPS_PER_LENGTH // TILE) for end in (at.min() - BUMP_REACH, at.max() + BUMP_REACH))
        apart = (at[:, None] - np.arange(first * TILE, (last + 1) * TILE) / BUMPS_PER_LENGTH).astype(np.float32)
        profiles = np.exp(-2 * apart**2, where=abs(apart) < BUMP_REACH, out=np.zeros_like(apart))
        return range(first, last + 1), profiles / np.linalg.norm(profiles, axis=1, keepdims=True)

    def _tile(self, row: int, column: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, row % 2**32, column % 2**32])  # seeds cannot be negative
        return rng.standard_normal((TILE, TILE), np.float32)


def measure_ballistic(field: np.ndarray) -> float:
    """Measure η as the power at zero frequency, less the scattered light's as its neighbours show it."""
    power = np.square(abs(CPU.fft(field.copy())), dtype=float)
    neighbours = (power[np.ix_([-1, 0, 1], [-1, 0, 1])].sum() - power[0, 0]) / 8
    return float((power[0, 0] - neighbours) / power.sum())


def in_air(wavelength_um: float, pixel_um: float) -> Light:
    """Describe light on its way to a bare sensor."""
    wavenumber = 2 * math.pi / wavelength_um
    return Light(wavenumber, 1, wavenumber, math.pi / pixel_um, pixel_um, 1, spherical_rad=0, modes_rad=())
