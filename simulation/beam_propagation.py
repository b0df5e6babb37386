"""Holograms of many spheres, with multiple scattering, by beam propagation through thin slices."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..optics import CPU, Light, Sampling, fade, fast_even, plane_waves, radii, sphere_spectra, synthesise, wavenumbers
from ..rig import Rig
from .spheres import Spheres

EXTRA_BAND = 1.4  # light scattered past the pupil can be scattered back into it
SPREAD_SAMPLES = 4  # how far a sphere's light may spread between the sphere and its slice's plane
TAIL_SAMPLES = 9  # room around that for the ringing of a band-limited spot
ROD_OVERSAMPLING = 4  # a rod's outline is sharp, and would alias on the field's own grid
BLUR_STEP = 0.05  # slices whose depths differ by less than this share are blurred together


class Simulator:
    """Computes holograms of a sample that repeats in x and y, in a cell wide enough that no particle is seen twice.

    Each sphere is a thin screen that turns a plane wave into exactly its Mie field, and each rod is one that delays
    and absorbs in proportion to its thickness. The beam crosses the screens in order of depth, so each is lit by what
    those before it have left. All positions are true ones, and `cell_um` is the sample's period along x and y.
    """

    def __init__(self, rig: Rig, shape: tuple[int, int]) -> None:
        self.light = light = Light.of(rig)
        self.shape, self._sampling = shape, Sampling.of(rig, shape)
        self.source_spread_rad = (rig.simulation and rig.simulation.source_spread_rad) or 0.0
        deepest_um = max(abs(self._sampling.z_min_um), abs(self._sampling.z_max_um))
        cone_um = deepest_um * float(light.slope(light.band_k)) + 2 * TAIL_SAMPLES * math.pi / light.band_k
        self._cell_pixels = tuple(fast_even(n + cone_um / rig.pixel_um) for n in shape)
        extent_um = [n * rig.pixel_um for n in self._cell_pixels]
        # The beam is propagated in apparent coordinates. The sample fills that cell even where it is magnified least.
        self._apparent_cell_um, least_zoom = np.array(extent_um[::-1]), light.zoom(self._sampling.z_min_um)
        self.cell_um = (extent_um[1] / least_zoom, extent_um[0] / least_zoom)
        centred_um = self._sampling.axis_um[:2] - np.divide(self.cell_um, 2)
        self._corner_um = centred_um if light.curvature else -light.pixel_um / 2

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
        """Return the same (n, 3) positions inside the cell that holds the view."""
        return np.column_stack([(xyz_um[:, :2] - self._corner_um) % self.cell_um + self._corner_um, xyz_um[:, 2]])

    def in_view(self, xyz_um: np.ndarray) -> np.ndarray:
        """Return which of the (n, 3) positions have the centre of their fringes in the frame."""
        return self._sampling.in_view(self._sampling.apparent(self.wrap(xyz_um)))

    def intensity(self, spheres: Spheres) -> np.ndarray:
        """Return the hologram on the camera's pixels. An empty cell gives 1.

        Each point of an extended source shifts a particle's hologram in proportion to its depth. So what each layer
        adds to the hologram is blurred by its depth times the source's spread.
        """
        if not self.source_spread_rad:
            return np.square(abs(self.field(spheres)))
        blur = CPU.upload(radii(self._cell_pixels, (self.light.pixel_um,) * 2) * self.source_spread_rad)
        before, added = 1, np.zeros(self._cell_pixels, np.complex64)
        for z_um, spectrum in self._layers(spheres, BLUR_STEP):
            after = np.square(abs(synthesise(CPU, spectrum, self._cell_pixels, self._cell_pixels)))
            added += CPU.fft((after - before).astype(np.complex64)) * np.exp(-0.5 * np.square(blur * z_um))
            before = after
        return (1 + CPU.ifft(added).real[: self.shape[0], : self.shape[1]]).clip(0)

    def field(self, spheres: Spheres) -> np.ndarray:
        """Return the complex field on the camera's pixels, from the source's centre and relative to its beam."""
        if not (layers := list(self._layers(spheres))):
            return np.ones(self.shape, np.complex64)
        # Pixels coarser than the band's grid lose nothing by the cut: the band ends at their Nyquist frequency.
        return synthesise(CPU, layers[-1][1], self._cell_pixels, self.shape)

    def _layers(self, spheres: Spheres, thickness: float | None = None) -> Iterator[tuple[float, np.ndarray]]:
        """Yield each layer's apparent depth, and the spectrum at the camera if the sample ended after that layer.

        `thickness` is a share of the layer's depth. Without it, the whole sample is one layer.
        """
        spheres = self._apparent(spheres)
        if not len(z_um := spheres.xyz_um[:, 2]):
            return
        level = np.rint(z_um / self._slice_um).astype(int)
        places, screens = self._screens(spheres, z_um - level * self._slice_um)
        spectrum, top = np.zeros(self._grid, np.complex64), level.max()
        spectrum[0, 0] = 1
        for here in range(level.max(), level.min() - 1, -1):
            spectrum *= self._step
            if (inside := level == here).any():
                field = CPU.ifft(spectrum, norm="forward").ravel()
                lit = places[inside].ravel()
                CPU.add_at(field, lit, field[lit] * screens[inside].ravel())
                spectrum = CPU.fft(field.reshape(self._grid), norm="forward")
                following = level[level < here].max(initial=level.min())
                if following == here or (thickness and top - following > thickness * abs(top)):
                    to_camera = CPU.cis(self._lag * float(here * self._slice_um)) * self._pupil
                    yield float(z_um[(level >= here) & (level <= top)].mean()), spectrum * to_camera
                    top = following

    def _apparent(self, spheres: Spheres) -> Spheres:
        """Return the particles that make the same hologram under a plane wave: larger, with the same phase delay."""
        if not self.light.curvature:
            return spheres
        true_um, medium_index = self.wrap(spheres.xyz_um), self.light.medium_index
        xyz_um, half_um = self._sampling.apparent(true_um), 0 if spheres.smear_um is None else spheres.smear_um / 2
        zoom = self.light.zoom(xyz_um[:, 2])
        seen = replace(
            spheres,
            xyz_um=xyz_um,
            diameter_um=spheres.diameter_um * zoom,
            index=medium_index + (spheres.index - medium_index) / zoom,
            smear_um=self._sampling.apparent(true_um + half_um) - self._sampling.apparent(true_um - half_um),
            absorption_index=spheres.absorption_index / zoom,
        )
        # The rest are far outside the view, and the cell's period would bring them into it.
        near = (abs(xyz_um - self._sampling.axis_um)[:, :2] <= self._apparent_cell_um / 2).all(axis=1)
        return Spheres(**{name: value[near] if np.ndim(value) else value for name, value in vars(seen).items()})

    def _screens(self, spheres: Spheres, offset_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each particle's scattered field in its slice's plane, and the flat grid indices that it covers."""
        count = len(offset_um)
        smear_um = np.zeros((count, 3)) if spheres.smear_um is None else spheres.smear_um
        reach_um = (spheres.length_um.max() + np.abs(smear_um[:, :2]).max()) / 2
        size = fast_even(2 * (SPREAD_SAMPLES + TAIL_SAMPLES + reach_um / min(self._pitch_um)))
        ky, kx = (wavenumbers(size, pitch).astype(np.float32) for pitch in self._pitch_um)
        k = radii((size, size), self._pitch_um)
        # A screen's spectrum as phase per µm of x, y and z.
        rates = np.stack(np.broadcast_arrays(-kx, -ky[:, None], CPU.upload(self.light.relative_kz(k)))).reshape(3, -1)

        properties = spheres.diameter_um, spheres.index, spheres.absorption_index, spheres.aspect_ratio
        table = np.column_stack([np.broadcast_to(value, count) for value in (*properties, spheres.direction_deg)])
        table[:, 4] *= table[:, 3] > 1  # spheres have no direction, so like ones share a spectrum
        kinds, kind = np.unique(table, axis=0, return_inverse=True)
        index, is_rod = kinds[:, 1] + 1j * kinds[:, 2], kinds[:, 3] > 1
        forms = np.empty((len(kinds), size, size), complex)
        forms[~is_rod] = sphere_spectra(self.light, k, kinds[~is_rod, 0], index[~is_rod])
        for rod in np.flatnonzero(is_rod):
            forms[rod] = self._rod_spectrum(size, index[rod], *kinds[rod, [0, 3, 4]])
        forms *= fade(k, self.light.band_k, self._limit_k)
        forms = CPU.upload(forms.reshape(len(kinds), -1) / math.prod(self._pitch_um))

        pitch_um = np.array(self._pitch_um[::-1])
        corner = np.rint(spheres.xyz_um[:, :2] / pitch_um).astype(int) - size // 2
        local_um = np.column_stack([spheres.xyz_um[:, :2] - corner * pitch_um, offset_um])
        spectra = forms[kind.ravel()] * CPU.cis(CPU.upload(local_um) @ rates)
        if spheres.smear_um is not None:
            spectra *= np.sinc(CPU.upload(smear_um) @ rates / (2 * math.pi))
        columns, rows = ((corner[:, [axis]] + np.arange(size)) % n for axis, n in enumerate(self._grid[::-1]))
        return rows[:, :, None] * self._grid[1] + columns[:, None, :], CPU.ifft(spectra.reshape(count, size, size))

    def _rod_spectrum(
        self, size: int, index: complex, diameter_um: float, aspect_ratio: float, direction_deg: float
    ) -> np.ndarray:
        """Return the (size, size) form factor, in µm², of a prolate spheroid that rays cross without bending."""
        fine = ROD_OVERSAMPLING * size
        y_um, x_um = (np.fft.fftfreq(fine) * size * pitch_um for pitch_um in self._pitch_um)
        turned_um = (x_um + 1j * y_um[:, None]) * np.exp(-1j * math.radians(direction_deg))
        chord_um2 = diameter_um**2 - (2 * turned_um.real / aspect_ratio) ** 2 - (2 * turned_um.imag) ** 2
        delay_rad = self.light.wavenumber * (index / self.light.medium_index - 1) * np.sqrt(chord_um2.clip(0))
        band = np.fft.ifftshift(np.arange(size) - size // 2)
        spectrum = CPU.fft(np.exp(1j * delay_rad) - 1)[np.ix_(band, band)]
        return spectrum * math.prod(self._pitch_um) / ROD_OVERSAMPLING**2
