"""Refocusing a residual to every depth, as a matched filter for the model particle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .backend.arrays import Array
from .backend.graphs import cuda_graph
from .backend.planes import plane_peaks
from .backend.transfers import Queued
from .forward import ForwardModel
from .fourier import resize_wrapped
from .light import radii
from .rays import PATCH
from .scatterers import Scatterers

REACH = 0.6  # of a cone's radius; from further outside the view a particle is seen through too thin a sliver
LEAST_SHARE = 0.06  # seen through less of its cone, a particle is a long streak with many maxima
QUIETEST_SHARE = 0.1  # along each axis; the ringing of the view's edges reaches where no cone does
BATCH_PLANES = 16
FIRST_ROOM = 1024  # for the peaks of a batch on a GPU; it grows when a frame has more


@dataclass(frozen=True, eq=False)
class PlaneBatch:
    """Neighbouring planes, padded for the deepest cone among them. They wrap around, and start where the view does."""

    planes: slice
    shape: tuple[int, ...]
    first: Array  # what takes the conjugate of a spectrum to the first plane
    step: Array  # and from each plane to the next
    bars: tuple[Array, ...]  # along y and x, (2, planes, samples): the factors of `Peaks.noise` and `Peaks.share`


class Peaks(NamedTuple):
    """The n places at which a refocused residual is higher than beside them in their plane."""

    xyz_um: np.ndarray
    height: np.ndarray  # a model particle's is its information times its share
    noise: np.ndarray  # the standard deviation there, over that in the middle of a wide view
    share: np.ndarray  # of a particle's cone that lands in the view

    def where(self, mask: np.ndarray) -> "Peaks":
        """Return the peaks for which the mask is true."""
        return Peaks(*(column.compress(mask, axis=0) for column in self))


class Backpropagator:
    """Gives volumes in which a model particle is a positive real peak.

    `shares` has, for y and for x, the (planes, samples) share of a particle's cone that lands in the view along it.
    """

    def __init__(self, model: ForwardModel) -> None:
        self.model, self.sampling, self.backend = model, model.sampling, model.backend
        sampling, backend = model.sampling, model.backend
        self._rings, self._room = backend.upload(sampling.rings(sampling.padded_grid)), FIRST_ROOM
        batches = [slice(start, start + BATCH_PLANES) for start in range(0, len(sampling.planes_um), BATCH_PLANES)]
        reaches_um = [2 * REACH * sampling.slope * abs(sampling.planes_um[planes]).max() for planes in batches]
        shapes = [sampling.padded(reach_um + 8 * sampling.resolution_um) for reach_um in reaches_um]
        # For each axis, the position, the noise and the share of every sample in every plane.
        self._tables = [np.zeros((3, len(sampling.planes_um), most), np.float32) for most in np.max(shapes, axis=0)]
        self.shares = [table[2] for table in self._tables]
        self.plane_batches = list(map(self._plane_batch, batches, shapes))

    @cached_property
    def outside_share(self) -> float:
        """The light that an even sample sends into the view from the planes around it, over that from within it."""
        whole = np.multiply(*(share.sum(axis=1) for share in self.shares)).sum()
        within = np.multiply(*(it[:, :n].sum(axis=1) for it, n in zip(self.shares, self.sampling.grid, strict=True)))
        return float(whole / within.sum() - 1)

    def refocus(self, residual: Array, ring_weights: np.ndarray, batch: PlaneBatch) -> Iterator[Array]:
        """Yield the complex field in each of the batch's planes, over the view."""
        spectrum = self._spectrum(self._matched(residual, ring_weights, np.ones(2))[0], batch) * batch.first
        for _ in self.sampling.planes_um[batch.planes]:
            following = spectrum * batch.step
            yield self.backend.fft(spectrum)[: self.sampling.grid[0], : self.sampling.grid[1]].conj()
            spectrum = following

    def peaks(
        self, residual: Array, ring_weights: np.ndarray, bars: tuple[float, float], batches: Sequence[PlaneBatch]
    ) -> Queued[Peaks]:
        """Search these planes for peaks of the real part above both bars[0] · `noise` and bars[1] · `share`."""
        matched, bars_there = self._matched(residual, ring_weights, np.array(bars))
        batches = sorted(batches, key=lambda batch: -batch.shape[0] * batch.shape[1])  # so that threads end together

        def search() -> list[Array]:
            return self.backend.map(lambda batch: self._peaks(matched, bars_there, batch, self._room), batches)

        def finish(*tables: np.ndarray) -> Peaks:
            while self.backend.device != "cpu" and any(table[1, -1] for table in tables):
                self._room *= 4
                tables = tuple(self.backend.download_all(*search()))
            return self._located(batches, tables)

        return Queued(search(), finish)

    @cuda_graph
    def _matched(self, residual: Array, ring_weights: Array, bars: Array) -> tuple[Array, Array]:
        """The conjugate of the filtered residual on the padded grid, and the bars, which are uploaded with it."""
        xp = self.backend.xp
        weights = xp.concatenate([2 * ring_weights, xp.zeros(1, np.float32)]).take(self._rings)
        return self.backend.fft(residual.conj() * weights * self.model.form_factor), bars

    def _spectrum(self, matched: Array, batch: PlaneBatch) -> Array:
        for axis, (view, size) in enumerate(zip(self.sampling.grid, batch.shape, strict=True)):
            head = (view + min(size, matched.shape[axis])) // 2
            matched = resize_wrapped(self.backend, matched, size, axis, head)
        return self.backend.ifft(matched)

    @cuda_graph
    def _peaks(self, matched: Array, bars: Array, batch: PlaneBatch, room: int) -> Array:
        spectrum, (down, across) = self._spectrum(matched, batch), batch.bars
        return plane_peaks(self.backend, spectrum, batch.first, batch.step, bars[:, None, None] * down, across, room)

    def _located(self, batches: Sequence[PlaneBatch], tables: Sequence[np.ndarray]) -> Peaks:
        tables = [table[:, : np.count_nonzero(table[1])] for table in tables]
        places, height = np.concatenate([np.empty((2, 0)), *tables], axis=1)
        layouts = np.array([(batch.planes.start, *batch.shape) for batch in batches], np.intp).reshape(-1, 3)
        first, rows, columns = np.repeat(layouts.T, [table.shape[1] for table in tables], axis=1)
        lines, x = np.divmod(places.astype(np.intp), columns)
        z, y = first + lines // rows, lines % rows
        (y_um, *down), (x_um, *across) = self._tables[0][:, z, y], self._tables[1][:, z, x]
        xyz_um, (noise, share) = np.column_stack([x_um, y_um, self.sampling.planes_um[z]]), np.multiply(down, across)
        return Peaks(xyz_um, height, noise, share).where(share > LEAST_SHARE)

    def _plane_batch(self, planes: slice, shape: tuple[int, ...]) -> PlaneBatch:
        sampling, backend, z_um, bars = self.sampling, self.backend, self.sampling.planes_um[planes], []
        for axis, (size, view, pitch) in enumerate(zip(shape, sampling.grid, sampling.pitch_um, strict=True)):
            before, table = (size - view) // 2, self._tables[axis][:, planes, :size]
            table[0] = along_um = ((np.arange(size) + before) % size - before) * pitch + sampling.origin_um[axis]
            table[2] = self._share(axis, along_um, z_um)
            # Noise also wraps around from the other side.
            across_um = np.where(along_um < sampling.view_um[axis] / 2, size * pitch, -size * pitch)
            table[1] = np.sqrt((table[2] + self._share(axis, along_um + across_um, z_um)).clip(QUIETEST_SHARE, None))
            bars.append(backend.upload(np.stack([table[1], table[2].clip(LEAST_SHARE, None)])))
        turns = backend.upload(sampling.light.relative_kz(radii(shape, sampling.pitch_um)))
        first, step = (backend.cis(turns * float(depth_um)) for depth_um in (z_um[0], sampling.plane_step_um))
        return PlaneBatch(planes, shape, first, step, tuple(bars))

    def _share(self, axis: int, along_um: np.ndarray, z_um: np.ndarray) -> np.ndarray:
        along, z = (values.ravel() for values in np.meshgrid(along_um, z_um))
        # Whitening flattens a spectrum down to where it sinks into the noise.
        power = abs(self.model.ring_form_factor) ** 2
        whitened = np.append(power / (power + 0.2 * power.max()), 0)[self.sampling.rings((PATCH, PATCH))]
        seen = self.model.host_rays.seen(Scatterers.at(np.column_stack([along, along, z])), axis)
        return (seen @ (whitened.sum(axis=1 - axis) / whitened.sum()).astype(np.float32)).reshape(len(z_um), -1)
