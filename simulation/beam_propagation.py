"""Holograms of many spheres, with multiple scattering, by beam propagation through thin slices."""

import math
from dataclasses import dataclass

import numpy as np

from ..optics import CPU, Light, Sampling, fade, fast_even, plane_waves, radii, sphere_spectra, synthesise, wavenumbers
from ..rig import Rig

EXTRA_BAND = 1.4  # light scattered past the pupil can be scattered back into it
SPREAD_SAMPLES = 4  # how far a sphere's light may spread between the sphere and its slice's plane
TAIL_SAMPLES = 9  # room around that for the ringing of a band-limited spot


@dataclass(frozen=True)
class Spheres:
    xyz_um: np.ndarray  # (n, 3)
    diameter_um: np.ndarray | float
    index: np.ndarray | float
    smear_um: np.ndarray | None = None  # (n, 3), the distance moved during the exposure


class Simulator:
    """A sample that repeats in x and y, in a cell wide enough that no sphere is seen twice.

    Each sphere is a thin screen that turns a plane wave into exactly its Mie field. The beam crosses
    the screens in order of depth, so each is lit by what those before it have left.
    """

    def __init__(self, rig: Rig, shape: tuple[int, int]) -> None:
        self.light = light = Light.of(rig)
        self.shape, self._sampling = shape, Sampling.of(rig, shape)
        deepest_um = max(abs(rig.sample.z_min_um), abs(rig.sample.z_max_um))
        cone_um = deepest_um * float(light.slope(light.band_k)) + 2 * TAIL_SAMPLES * math.pi / light.band_k
        self._cell_pixels = tuple(fast_even(n + cone_um / rig.pixel_um) for n in shape)
        extent_um = [n * rig.pixel_um for n in self._cell_pixels]
        self.cell_um = (extent_um[1], extent_um[0])

        self._grid = tuple(fast_even(um * EXTRA_BAND * light.band_k / math.pi) for um in extent_um)
        self._pitch_um = tuple(um / n for um, n in zip(extent_um, self._grid, strict=True))
        self._limit_k = min(EXTRA_BAND * light.band_k, 0.9 * light.wavenumber)
        self._slice_um = float(2 * SPREAD_SAMPLES * min(self._pitch_um) / light.slope(self._limit_k))
        k = radii(self._grid, self._pitch_um)
        self._lag = light.relative_kz(k).astype(np.float32)
        self._step = CPU.cis(self._lag * self._slice_um) * (k < self._limit_k)
        uneven = np.exp(1j * light.uneven_rad(*plane_waves(self._grid, self._pitch_um)))
        self._pupil = CPU.upload(light.transfer(k) * uneven * (k <= light.band_k))

    def wrap(self, xyz_um: np.ndarray) -> np.ndarray:
        """The same positions inside the cell, which starts where the view does."""
        edge_um = self.light.pixel_um / 2
        return np.column_stack([(xyz_um[:, :2] + edge_um) % self.cell_um - edge_um, xyz_um[:, 2]])

    def in_view(self, xyz_um: np.ndarray) -> np.ndarray:
        return self._sampling.in_view(self.wrap(xyz_um))

    def intensity(self, spheres: Spheres) -> np.ndarray:
        """The hologram on the camera's pixels; an empty cell gives 1."""
        return np.square(abs(self.field(spheres)))

    def field(self, spheres: Spheres) -> np.ndarray:
        """The complex field on the camera's pixels, relative to the incoming beam."""
        if not len(spheres.xyz_um):
            return np.ones(self.shape, np.complex64)
        level = np.rint(spheres.xyz_um[:, 2] / self._slice_um).astype(int)
        places, screens = self._screens(spheres, spheres.xyz_um[:, 2] - level * self._slice_um)
        spectrum = np.zeros(self._grid, np.complex64)
        spectrum[0, 0] = 1
        for here in range(level.max(), level.min() - 1, -1):
            spectrum *= self._step
            if (inside := level == here).any():
                field = CPU.ifft(spectrum, norm="forward").ravel()
                lit = places[inside].ravel()
                CPU.add_at(field, lit, field[lit] * screens[inside].ravel())
                spectrum = CPU.fft(field.reshape(self._grid), norm="forward")
        spectrum *= CPU.cis(self._lag * float(level.min() * self._slice_um)) * self._pupil
        # Pixels coarser than the band's grid lose nothing by the cut: the band ends at their Nyquist frequency.
        return synthesise(CPU, spectrum, self._cell_pixels, self.shape)

    def _screens(self, spheres: Spheres, offset_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sphere's scattered field in its slice's plane, and the flat grid indices that it covers."""
        count = len(offset_um)
        smear_um = np.zeros((count, 3)) if spheres.smear_um is None else spheres.smear_um
        reach_um = (np.max(spheres.diameter_um) + np.abs(smear_um[:, :2]).max()) / 2
        size = fast_even(2 * (SPREAD_SAMPLES + TAIL_SAMPLES + reach_um / min(self._pitch_um)))
        ky, kx = (wavenumbers(size, pitch).astype(np.float32) for pitch in self._pitch_um)
        k = radii((size, size), self._pitch_um)
        # A screen's spectrum as phase per µm of x, y and z.
        rates = np.stack(np.broadcast_arrays(-kx, -ky[:, None], CPU.upload(self.light.relative_kz(k)))).reshape(3, -1)

        both = np.column_stack([np.broadcast_to(value, count) for value in (spheres.diameter_um, spheres.index)])
        kinds, kind = np.unique(both, axis=0, return_inverse=True)
        forms = sphere_spectra(self.light, k, kinds[:, 0], kinds[:, 1]) * fade(k, self.light.band_k, self._limit_k)
        forms = CPU.upload(forms.reshape(len(kinds), -1) / math.prod(self._pitch_um))

        pitch_um = np.array(self._pitch_um[::-1])
        corner = np.rint(spheres.xyz_um[:, :2] / pitch_um).astype(int) - size // 2
        local_um = np.column_stack([spheres.xyz_um[:, :2] - corner * pitch_um, offset_um])
        spectra = forms[kind.ravel()] * CPU.cis(CPU.upload(local_um) @ rates)
        if spheres.smear_um is not None:
            spectra *= np.sinc(CPU.upload(smear_um) @ rates / (2 * math.pi))
        columns, rows = ((corner[:, [axis]] + np.arange(size)) % n for axis, n in enumerate(self._grid[::-1]))
        return rows[:, :, None] * self._grid[1] + columns[:, None, :], CPU.ifft(spectra.reshape(count, size, size))
