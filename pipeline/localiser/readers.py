"""A network of either design, with what turns a frame into its input and its answers into particles."""

from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from ...models import DSN, VNet, choose_runtime, load_weights, torch_device
from ...optics import Array, Backend, Scatterers
from .evidence import gate_picture
from .instrument import Instrument
from .propose import Look, network_peaks
from .published import find_beads, mean_shares
from .refine import Fit


class Reader(Protocol):
    name: str  # of its runtime, as the user is told
    note: str  # why a quicker one is not used, if there is one

    def look_at(self, instrument: Instrument, flat: Array) -> Look: ...

    def gate(self, instrument: Instrument, flat: Array, empty: Fit) -> list[float]:
        """How much each expert counts for this frame."""
        ...


def open_reader(weights: Path, backend: Backend) -> Reader:
    network = load_weights(weights)
    return SmallReader(network, weights, backend) if isinstance(network, DSN) else PublishedReader(network, backend)


class SmallReader:
    def __init__(self, network: DSN, weights: Path, backend: Backend) -> None:
        self._gate, self._runtime = network.gate, choose_runtime(backend, weights)
        self.name, self.note = self._runtime.name, self._runtime.note

    def look_at(self, instrument: Instrument, flat: Array) -> Look:
        return partial(network_peaks, instrument.backpropagator, self._runtime)

    @torch.inference_mode()
    def gate(self, instrument: Instrument, flat: Array, empty: Fit) -> list[float]:
        picture = instrument.backend.download(gate_picture(instrument.backpropagator, empty))
        return self._gate(torch.from_numpy(picture)).tolist()


class PublishedReader:
    def __init__(self, network: VNet, backend: Backend) -> None:
        self._device, self.name, self.note = torch_device(backend)
        self._network, self._backend = network.to(self._device), backend

    def look_at(self, instrument: Instrument, flat: Array) -> Look:
        def look(fit: Fit, _least_chance: float) -> tuple[Scatterers, np.ndarray]:
            """It reads whole holograms only, and its read-out says yes or no."""
            if len(fit.particles):
                return Scatterers.none(), np.empty(0)
            xyz_um = find_beads(self._network, instrument.sampling, self._tensor(flat))
            return Scatterers.at(xyz_um), np.ones(len(xyz_um))

        return look

    def gate(self, instrument: Instrument, flat: Array, empty: Fit) -> list[float]:
        return mean_shares(self._network, self._tensor(flat))

    def _tensor(self, flat: Array) -> torch.Tensor:
        return torch.tensor(self._backend.download(flat), dtype=torch.float32, device=self._device)
