"""Holograms from a model that shares no code with the product: miepython's amplitudes, thin screens and FFTs."""

from dataclasses import dataclass

import miepython
import numpy as np
from scipy import fft
from scipy.special import j1

from holoflow.rig import Frame, Rig

OPAQUE = None  # as an index


def rig_of(wavelength_um, aperture, magnification, pitch_um, medium, depths_um, particle=None, **optics):
    return Rig.from_tables(
        {
            "optics": {"wavelength_um": wavelength_um, "numerical_aperture": aperture, "magnification": magnification}
            | optics,
            "camera": {"pixel_pitch_um": pitch_um},
            "sample": {"medium_index": medium, "z_min_um": depths_um[0], "z_max_um": depths_um[1]},
            "particle": particle and {"diameter_um": particle[0], "index": particle[1]},
        }
    )


@dataclass(frozen=True)
class Ellipsoid:
    """A weakly refracting body, which acts as a thin screen."""

    length_um: float
    width_um: float
    direction_deg: float
    index: float


class ExactScene:
    """Single scattering, on a periodic cell twice as wide as the view."""

    def __init__(self, rig, shape, aberration_rad=0.0, source_spread_rad=0.0):
        self.rig, self.shape, self._spread_rad = rig, shape, source_spread_rad
        self.view_um = np.array(shape[::-1]) * rig.pixel_um
        self._vacuum_k = 2 * np.pi / rig.optics.wavelength_um
        self._wavenumber, pupil_k = (
            self._vacuum_k * rig.sample.medium_index,
            self._vacuum_k * rig.optics.numerical_aperture,
        )
        self._cell = tuple(2 * n for n in shape)
        ky, kx = np.meshgrid(*(2 * np.pi * fft.fftfreq(n, rig.pixel_um) for n in self._cell), indexing="ij")
        self._passed = np.hypot(kx, ky) < min(pupil_k, np.pi / rig.pixel_um)
        self._kx, self._ky = kx[self._passed], ky[self._passed]
        self._k = np.hypot(self._kx, self._ky)
        self._kz = np.sqrt(self._wavenumber**2 - self._k**2)
        pixel = np.sinc(self._kx * rig.pixel_um / (2 * np.pi)) * np.sinc(self._ky * rig.pixel_um / (2 * np.pi))
        lens = np.sqrt(self._kz / np.sqrt(self._wavenumber**2 - (self._k / rig.optics.magnification) ** 2))
        self._transfer = pixel * lens * np.exp(1j * aberration_rad * (self._k / pupil_k) ** 4)

    def places(self, count, rng, depths_um=None):
        """Places in the view that are well apart sideways. Under a point source, their shadows are."""
        side = int(np.ceil(np.sqrt(count)))
        cells = rng.permutation([(x, y) for x in range(side) for y in range(side)])[:count]
        xy_um = (0.08 + 0.84 * (cells + rng.uniform(0.3, 0.7, (count, 2))) / side) * self.view_um
        low, high = depths_um or (self.rig.sample.z_min_um, self.rig.sample.z_max_um)
        z_um = low + (high - low) * rng.uniform(0.05, 0.95, (count, 1))
        return np.hstack([self._axis_um + (xy_um - self._axis_um) / self._zoom(z_um), z_um])

    def intensity(self, xyz_um, bodies):
        """Each body is an `Ellipsoid`, or a sphere's diameter and index."""
        total = np.zeros(len(self._k), complex)
        for (x, y, z), body in zip(xyz_um, bodies, strict=True):
            zoom = self._zoom(z)
            (x, y), z = self._axis_um + ((x, y) - self._axis_um) * zoom, z * zoom
            form = self._screen(body) if isinstance(body, Ellipsoid) else self._sphere(*body, zoom)
            for start, side, k in zip((x, y), self.view_um, (self._kx, self._ky), strict=True):
                kept = ((1.4 * side - abs(start + z * k / self._kz - side / 2)) / (0.6 * side)).clip(0, 1)
                form = form * kept**2 * (3 - 2 * kept)  # so that no ray wraps around into the view
            damping = (self._k * z * self._spread_rad) ** 2 / 2
            total += form * np.exp(1j * ((self._kz - self._wavenumber) * z - self._kx * x - self._ky * y) - damping)
        spectrum = np.zeros(self._cell, complex)
        spectrum[self._passed] = total * self._transfer / self.rig.pixel_um**2
        return abs(1 + fft.ifft2(spectrum)[: self.shape[0], : self.shape[1]]) ** 2

    def frame(self, xyz_um, bodies, number=0, electrons=3000):
        counts = np.random.default_rng(number).poisson(electrons * self.intensity(xyz_um, bodies))
        return Frame(number, number / 30, counts.astype(np.uint16))

    @property
    def _axis_um(self):
        return (self.view_um - self.rig.pixel_um) / 2

    def _zoom(self, z_um):
        return 1 / (1 - z_um / (self.rig.optics.source_distance_um or np.inf))

    def _sphere(self, diameter_um, index, zoom):
        diameter_um, medium = diameter_um * zoom, self.rig.sample.medium_index
        if index is OPAQUE:
            return -np.pi * diameter_um * j1((self._k + 1e-9) * diameter_um / 2) / (self._k + 1e-9)
        k = np.linspace(0, self._k.max(), 200)
        cosine = np.sqrt(1 - (k / self._wavenumber) ** 2)
        relative = 1 + (index / medium - 1) / zoom  # enlarged, with the same delay
        a, b = miepython.coefficients(np.conj(relative), self._wavenumber * diameter_um / 2)
        amplitude, pi = 0, (0 * k, 1 + 0 * k)
        for n, both in enumerate(a + b, 1):
            amplitude += (n + 0.5) / (n * n + n) * both * (pi[1] * (1 + n * cosine) - (n + 1) * pi[0])
            pi = pi[1], ((2 * n + 1) * cosine * pi[1] - (n + 1) * pi[0]) / n
        return np.interp(self._k, k, -2 * np.pi * amplitude / (self._wavenumber**2 * cosine))

    def _screen(self, body):
        pixel_um = self.rig.pixel_um
        y, x = np.meshgrid(*(fft.fftfreq(n) * n * pixel_um for n in self._cell), indexing="ij")
        turned = (x + 1j * y) * np.exp(-1j * np.radians(body.direction_deg))
        inside = 1 - (2 * turned.real / body.length_um) ** 2 - (2 * turned.imag / body.width_um) ** 2
        delay_rad = (
            self._vacuum_k * (body.index - self.rig.sample.medium_index) * body.width_um * np.sqrt(inside.clip(0))
        )
        return fft.fft2(np.exp(1j * delay_rad) - 1)[self._passed] * pixel_um**2
