"""Plane waves in the sample. k is a wave's sideways wavenumber in rad/µm; all lengths are in the medium."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..rig import Rig
from ..rig.calibration import PUPIL_MODES

STEEPEST_SINE = 0.7  # past 45° a scalar field is a poor model, and cones grow without bound
TRUSTED_SINE = 0.4


@dataclass(frozen=True)
class Light:
    """The beam, the medium and the objective, as they act on the plane waves of an angular spectrum."""

    wavenumber: float  # in the medium
    medium_index: float
    pupil_k: float  # at the objective's rim, where ρ = 1
    band_k: float  # the most that the objective, the medium and the pixels all carry
    pixel_um: float
    magnification: float
    spherical_rad: float
    modes_rad: tuple[float, ...]  # of astigmatism and coma, in the order of `pupil_modes`
    curvature: float = 0.0  # of the beam at the focal plane, per µm: 1 / the distance of a point source

    @classmethod
    def of(cls, rig: Rig) -> Self:
        """Return the light of a rig, with its calibration's aberrations."""
        vacuum = 2 * math.pi / rig.optics.wavelength_um
        wavenumber, pupil_k = vacuum * rig.sample.medium_index, vacuum * rig.optics.numerical_aperture
        band_k = min(pupil_k, STEEPEST_SINE * wavenumber, math.pi / rig.pixel_um)
        aberration = rig.optics.spherical_aberration_rad or 0.0
        modes_rad = tuple(rig.calibration.value(name) if rig.calibration else 0.0 for name in PUPIL_MODES)
        medium_index, magnification = rig.sample.medium_index, rig.optics.magnification
        curvature = 1 / (rig.optics.source_distance_um or math.inf)
        return cls(
            wavenumber, medium_index, pupil_k, band_k, rig.pixel_um, magnification, aberration, modes_rad, curvature
        )

    def apparent_depth(self, z_um: Any) -> Any:
        """Return the depth at which an object would make the same hologram under a plane wave.

        By the Fresnel scaling theorem, an object at z under a point source at L looks like one M = L / (L - z) times
        larger, M times further from the axis, at M z. The models work in these apparent coordinates.
        """
        return z_um / (1 - z_um * self.curvature)

    def zoom(self, apparent_z_um: Any) -> Any:
        """Return that factor M, from the apparent depth."""
        return 1 + apparent_z_um * self.curvature

    def kz(self, k: np.ndarray | float) -> np.ndarray:
        """Return the axial wavenumber √(K² - k²), in rad/µm."""
        # Waves that cannot travel are outside every band; the floor only keeps their arithmetic finite.
        return np.sqrt(np.maximum(self.wavenumber**2 - np.square(k), 0.01 * self.wavenumber**2))

    def relative_kz(self, k: np.ndarray | float) -> np.ndarray:
        """Return kz - K, the phase that a wave gains on the unscattered beam per µm of depth. It is never positive."""
        return self.kz(k) - self.wavenumber

    def slope(self, k: np.ndarray | float) -> np.ndarray:
        """Return how far a ray travels sideways per µm of depth."""
        return k / self.kz(k)

    def apodisation(self, k: np.ndarray) -> np.ndarray:
        """Return how much a fit should count each wave, from 0 to 1.

        Steep ones carry most of an objective's aberrations, which would pull the depths with them.
        """
        return 1 / (1 + (k / (TRUSTED_SINE * self.wavenumber)) ** 6)

    def transfer(self, k: np.ndarray) -> np.ndarray:
        """Return what the objective and the pixels do to a wave inside the band."""
        pixel_blur = np.sinc(k * self.pixel_um / (2 * math.pi))
        # A magnifying lens straightens a slanting wave, and spreads its power over more of the sensor.
        straightened = np.sqrt(self.kz(k) / self.kz(k / max(self.magnification, 1)))
        return pixel_blur * straightened * np.exp(1j * self.spherical_rad * (k / self.pupil_k) ** 4)

    def pupil_modes(self, ky: np.ndarray, kx: np.ndarray) -> list[np.ndarray]:
        """Return ρ² cos 2θ, ρ² sin 2θ, ρ³ cos θ and ρ³ sin θ. As with ρ⁴, no shift is mixed in to balance them."""
        y, x = ky / self.pupil_k, kx / self.pupil_k
        return [x * x - y * y, 2 * x * y, (x * x + y * y) * x, (x * x + y * y) * y]

    def uneven_rad(self, ky: np.ndarray, kx: np.ndarray) -> np.ndarray | float:
        """Return the part of the pupil's phase that depends on direction, which `transfer` leaves out."""
        return np.tensordot(self.modes_rad, self.pupil_modes(ky, kx), 1) if any(self.modes_rad) else 0.0


def wavenumbers(samples: int, pitch_um: float) -> np.ndarray:
    """Return the k of each bin of an FFT."""
    return 2 * math.pi * np.fft.fftfreq(samples, pitch_um)


def plane_waves(shape: tuple[int, ...], pitch_um: tuple[float, ...]) -> tuple[np.ndarray, ...]:
    """Return the ky and the kx of each bin of a 2D FFT."""
    return np.meshgrid(*map(wavenumbers, shape, pitch_um), indexing="ij")


def radii(shape: tuple[int, ...], pitch_um: tuple[float, ...]) -> np.ndarray:
    """Return the |k| of each bin of a 2D FFT."""
    ky, kx = map(wavenumbers, shape, pitch_um)
    return np.hypot(ky[:, None], kx)


def fade(value: np.ndarray, start: float, end: float) -> np.ndarray:
    """Return 1 up to `start`, falling smoothly to 0 at `end`."""
    left = ((end - value) / (end - start)).clip(0, 1)
    return left * left * (3 - 2 * left)
