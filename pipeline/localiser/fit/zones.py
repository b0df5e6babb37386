"""A coarse map over the view, for what varies slowly across it, such as the noise at the edge where beads flow in."""

import math

import numpy as np

from ....optics import Array, Backend, Sampling, product

ZONE_SPOTS = 18  # resolutions across a zone, whose 250 independent values give its noise to 9%
BLUR = 0.7  # of a zone
BRIGHT_CONE = 0.8  # of its radius: the half side of the square that stands for a bead's cone


class Zones:
    """Square zones of the view. A map has one value for each, as (rows, columns)."""

    def __init__(self, sampling: Sampling, backend: Backend) -> None:
        self._sampling, self._backend = sampling, backend
        self._middles_um, self._sides_um, self._spreading, self._averaging = [], [], [], []
        for view_um, inner, padded in zip(sampling.view_um, sampling.grid, sampling.padded_grid, strict=True):
            count = math.ceil(view_um / (ZONE_SPOTS * sampling.resolution_um))
            guard = (padded - inner) // 2
            samples = (np.arange(padded) + guard) % padded - guard
            apart = ((samples[:, None] + 0.5) / inner).clip(0, 1) * count - (np.arange(count) + 0.5)
            near = np.exp(-0.5 * (apart / BLUR) ** 2)
            seen = near * ((samples >= 0) & (samples < inner))[:, None]
            self._spreading.append(backend.upload(near / near.sum(axis=1, keepdims=True)))
            self._averaging.append(backend.upload(seen / seen.sum(axis=0)))
            self._middles_um.append((np.arange(count, dtype=np.float32) + 0.5) * (view_um / count))
            self._sides_um.append(view_um / count)
        self.shape = tuple(map(len, self._middles_um))

    def power(self, spectrum: Array) -> Array:
        """Return the map of the mean power of a spectrum's field. The spectrum may be overwritten."""
        field, (down, across) = self._backend.ifft(spectrum), self._averaging
        return product(self._backend, product(self._backend, down.T, field.real**2 + field.imag**2), across)

    def scaled(self, spectrum: Array, factors: np.ndarray) -> Array:
        """Return the spectrum of a field that has been multiplied by a map, smoothly."""
        backend, (down, across) = self._backend, self._spreading
        smooth = product(backend, product(backend, down, backend.upload(factors)), across.T)
        return backend.fft(backend.ifft(spectrum.copy()) * smooth)

    def footprints(self, xyz_um: np.ndarray) -> list[np.ndarray]:
        """Return the share of each bead's light in view that falls in each row of zones, and in each column."""
        footprints, reach_um = [], BRIGHT_CONE * self._sampling.slope * abs(xyz_um[:, 2:])
        for axis, (middles_um, side_um) in enumerate(zip(self._middles_um, self._sides_um, strict=True)):
            along_um = xyz_um[:, 1 - axis, None]
            along_um = along_um.clip(middles_um[0] - reach_um, middles_um[-1] + reach_um)
            covered = ((reach_um - abs(along_um - middles_um)) / side_um + 1).clip(0, 1)
            footprints.append(covered / covered.sum(axis=1, keepdims=True))
        return footprints
