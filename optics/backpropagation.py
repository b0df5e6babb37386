"""Refocusing a residual to every depth, as a matched filter for the model particle."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .backend.arrays import Array
from .backend.graphs import cuda_graph
from .backend.planes import high_values, recur, unpaired
from .forward import PATCH, ForwardModel
from .fourier import resize_wrapped
from .light import radii
from .scatterers import Scatterers

REACH = 0.6  # of a cone's radius; from further outside the view a particle is seen through too thin a sliver
BATCH_PLANES = 16


@dataclass(frozen=True, eq=False)
class PlaneBatch:
    """Neighbouring planes, padded for the deepest cone among them. They wrap around, and start where the view does.

    A share is a pair of (planes, rows) and (planes, columns) arrays, to be multiplied.
    """

    planes: slice
    shape: tuple[int, ...]
    starts: Array  # (2, rows, columns): what refocuses a spectrum to the first pair of planes, and to the one before
    starts_mirrored: Array  # the same for the spectrum of the conjugate field
    factor: Array  # 2 cos(2 Δz (kz - K)), by which each pair's spectrum follows from the two before it
    along_um: tuple[np.ndarray, ...]  # the y of each row and the x of each column
    signal_share: tuple[np.ndarray, ...]  # of a particle's cone that lands in the view
    noise_share: tuple[np.ndarray, ...]  # the same, plus what wraps around to it from the other side


class Backpropagator:
    """Gives volumes in which a model particle is a positive real peak."""

    def __init__(self, model: ForwardModel) -> None:
        self.model, self.sampling, self.backend = model, model.sampling, model.backend
        self._rings = self.backend.upload(self.sampling.rings(self.sampling.padded_grid))
        starts = range(0, len(self.sampling.planes_um), BATCH_PLANES)
        self.plane_batches = [self._plane_batch(slice(start, start + BATCH_PLANES)) for start in starts]

    def matched(self, residual: Array, ring_weights: np.ndarray) -> Array:
        """Return a residual on the padded grid, filtered by the noise weights and the model particle's spectrum."""
        weights = self.backend.upload(np.append(2 * ring_weights, 0)).take(self._rings)
        return self.backend.ifft(residual * weights * self.model.form_factor.conj(), norm="forward")

    @cuda_graph
    def _pairs(self, matched: Array, batch: PlaneBatch) -> Iterable[tuple[slice, Array]]:
        """Runs of the batch's planes. One complex transform gives two real planes, the second as its imaginary part."""
        backend, xp, count = self.backend, self.backend.xp, len(batch.signal_share[0])
        for axis, (view, size) in enumerate(zip(self.sampling.grid, batch.shape, strict=True)):
            matched = resize_wrapped(backend, matched, size, axis, head=(view + min(size, matched.shape[axis])) // 2)
        # A real part is half a field plus half its conjugate.
        mirrored, spectrum = backend.fft(matched.conj()), backend.fft(matched)
        now, before = spectrum * batch.starts + mirrored * batch.starts_mirrored
        for pairs in backend.batches((count + 1) // 2):
            spectra = xp.empty((pairs.stop - pairs.start, *batch.shape), np.complex64)
            for spectrum in spectra:
                recur(backend, now, before, batch.factor, spectrum)
                now, before = before, now
            yield slice(2 * pairs.start, min(2 * pairs.stop, count)), backend.ifft(spectra)

    def refocus(self, matched: Array, batch: PlaneBatch) -> Iterable[tuple[slice, Array]]:
        """Yield the real part of the refocused field, as runs of the batch's planes and their (planes, rows, columns).

        For the imaginary part, pass `-1j * matched`.
        """
        for planes, pairs in self._pairs(matched, batch):
            yield planes, unpaired(self.backend, pairs)[: planes.stop - planes.start]

    def high_voxels(
        self, matched: Array, batch: PlaneBatch, bar_y: np.ndarray, bar_x: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the flat indices into the batch, and the values, of that real part above bar_y[z, y] · bar_x[z, x]."""
        bars, indices, values = [self.backend.upload(bar) for bar in (bar_y, bar_x)], [], []
        for planes, pairs in self._pairs(matched, batch):
            high, value = high_values(self.backend, pairs, bars[0][planes], bars[1][planes])
            indices.append(high + planes.start * math.prod(batch.shape))
            values.append(value)
        return np.concatenate(indices), np.concatenate(values)

    def _plane_batch(self, planes: slice) -> PlaneBatch:
        sampling, backend = self.sampling, self.backend
        z_um = sampling.planes_um[planes]
        shape = sampling.padded(2 * REACH * sampling.slope * abs(z_um).max() + 8 * sampling.resolution_um)
        turns = backend.upload(-sampling.light.relative_kz(radii(shape, sampling.pitch_um)))
        along_um, signal, noise = [], [], []
        for axis, (size, view, pitch) in enumerate(zip(shape, sampling.grid, sampling.pitch_um, strict=True)):
            before = (size - view) // 2
            along = ((np.arange(size) + before) % size - before) * pitch + sampling.origin_um[axis]
            along_um.append(along)
            signal.append(self._share(axis, along, z_um))
            across_um = np.where(along < sampling.view_um[axis] / 2, size * pitch, -size * pitch)
            noise.append(signal[-1] + self._share(axis, along + across_um, z_um))
        step = backend.cis(turns * sampling.plane_step_um)
        firsts = backend.xp.stack(
            [backend.cis(turns * float(z_um[0] - back * sampling.plane_step_um)) for back in (0, 2)]
        )
        starts = firsts * (0.5 + 0.5j * step), firsts.conj() * (0.5 + 0.5j * step.conj())
        return PlaneBatch(planes, shape, *starts, 2 * (step * step).real, tuple(along_um), tuple(signal), tuple(noise))

    def _share(self, axis: int, along_um: np.ndarray, z_um: np.ndarray) -> np.ndarray:
        along, z = (values.ravel() for values in np.meshgrid(along_um, z_um))
        points = Scatterers.at(np.column_stack([along, along, z])).map(self.backend.upload)
        # Whitening flattens a spectrum down to where it sinks into the noise.
        power = abs(self.model.ring_form_factor) ** 2
        whitened = np.append(power / (power + 0.2 * power.max()), 0)[self.sampling.rings((PATCH, PATCH))]
        rays = self.backend.upload(whitened.sum(axis=1 - axis) / whitened.sum())
        return self.backend.download(self.model.seen(points, axis) @ rays).reshape(len(z_um), -1)
