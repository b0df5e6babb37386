"""Refocusing a residual to every depth, as a matched filter for the model particle."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .backend.arrays import Array
from .backend.graphs import cuda_graph
from .forward import PATCH, ForwardModel
from .fourier import resize_wrapped
from .light import radii
from .scatterers import Scatterers

REACH = 0.55  # of a cone's radius; from further outside the view a particle is seen through too thin a sliver
BATCH_PLANES = 12


@dataclass(frozen=True, eq=False)
class PlaneBatch:
    """Neighbouring planes, padded for the deepest cone among them. They wrap around, and start where the view does.

    A share is a pair of (planes, rows) and (planes, columns) arrays, to be multiplied.
    """

    planes: slice
    shape: tuple[int, ...]
    first: Array  # refocuses half spectra of a field and of its conjugate to the first plane
    step: Array  # and from each plane to the next
    along_um: tuple[np.ndarray, ...]  # the y of each row and the x of each column
    signal_share: tuple[np.ndarray, ...]  # of a particle's cone that lands in the view
    noise_share: tuple[np.ndarray, ...]  # the same, plus what wraps around to it from the other side


class Backpropagator:
    """Gives volumes in which a model particle is a positive real peak."""

    def __init__(self, model: ForwardModel) -> None:
        self.model, self.sampling, self.backend = model, model.sampling, model.backend
        starts = range(0, len(self.sampling.planes_um), BATCH_PLANES)
        self.plane_batches = [self._plane_batch(slice(start, start + BATCH_PLANES)) for start in starts]

    def matched(self, weighted_residual: Array) -> Array:
        """The residual on the cell's grid, filtered by the model particle's spectrum and still to be refocused."""
        return self.backend.ifft(2 * weighted_residual * self.model.form.conj(), norm="forward")

    @cuda_graph
    def refocus(self, matched: Array, batch_of_planes: PlaneBatch) -> Iterable[tuple[slice, Array]]:
        """The real part of the refocused field, as batches of the tier's planes with their (planes, rows, columns).

        For the imaginary part, pass `-1j * matched`.
        """
        backend = self.backend
        for axis, (view, size) in enumerate(zip(self.sampling.grid, batch_of_planes.shape, strict=True)):
            matched = resize_wrapped(backend, matched, size, axis, head=(view + min(size, matched.shape[axis])) // 2)
        # A real part is half a field plus half its conjugate, and takes only half a spectrum.
        halves = (
            backend.fft(backend.xp.stack([matched, matched.conj()]))[:, :, : batch_of_planes.first.shape[2]]
            * batch_of_planes.first
        )
        for batch in backend.batches(len(batch_of_planes.signal_share[0])):
            spectra = backend.xp.empty((batch.stop - batch.start, *halves.shape[1:]), np.complex64)
            for spectrum in spectra:
                backend.xp.add(halves[0], halves[1], out=spectrum)
                halves *= batch_of_planes.step
            yield batch, backend.transforms.irfft(backend.ifft(spectra, (1,)), batch_of_planes.shape[1], axis=2)

    def _plane_batch(self, planes: slice) -> PlaneBatch:
        sampling, backend = self.sampling, self.backend
        z_um = sampling.planes_um[planes]
        shape = sampling.padded(2 * REACH * sampling.slope * abs(z_um).max() + 8 * sampling.resolution_um)
        relative_kz = backend.upload(
            sampling.light.relative_kz(radii(shape, sampling.pitch_um)[:, : shape[1] // 2 + 1])
        )
        turns = backend.xp.stack([-relative_kz, relative_kz])
        along_um, signal, noise = [], [], []
        for axis, (size, view, pitch) in enumerate(zip(shape, sampling.grid, sampling.pitch_um, strict=True)):
            before = (size - view) // 2
            along = ((np.arange(size) + before) % size - before) * pitch + sampling.origin_um[axis]
            along_um.append(along)
            signal.append(self._share(axis, along, z_um))
            across_um = np.where(along < sampling.view_um[axis] / 2, size * pitch, -size * pitch)
            noise.append(signal[-1] + self._share(axis, along + across_um, z_um))
        first, step = backend.cis(turns * float(z_um[0])) / 2, backend.cis(turns * sampling.plane_step_um)
        return PlaneBatch(planes, shape, first, step, tuple(along_um), tuple(signal), tuple(noise))

    def _share(self, axis: int, along_um: np.ndarray, z_um: np.ndarray) -> np.ndarray:
        along, z = (values.ravel() for values in np.meshgrid(along_um, z_um))
        points = Scatterers.at(np.column_stack([along, along, z])).map(self.backend.upload)
        # Whitening flattens a spectrum down to where it sinks into the noise.
        power = abs(self.model.ring_form_factor) ** 2
        whitened = np.append(power / (power + 0.2 * power.max()), 0)[self.sampling.rings((PATCH, PATCH))]
        rays = self.backend.upload(whitened.sum(axis=1 - axis) / whitened.sum())
        return self.backend.download(self.model.seen(points, axis) @ rays).reshape(len(z_um), -1)
