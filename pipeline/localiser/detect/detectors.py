"""A network of either design, with what turns a frame into its input and its answers into particles."""

from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from ....models import DSN, VNet, choose_runtime, load_weights, torch_device
from ....optics import Array, Backend, Scatterers
from ..fit.gauss_newton import Fit
from ..fit.operators import Operators
from .network_inputs import gate_picture
from .peaks import Detect, network_peaks
from .published import find_beads, mean_shares


class Detector(Protocol):
    name: str  # of its runtime, as the user is told
    note: str  # why a quicker one is not used, if there is one

    def for_frame(self, operators: Operators, flat: Array) -> Detect: ...

    def gate(self, operators: Operators, flat: Array, empty: Fit) -> list[float]:
        """How much each expert counts for this frame."""
        ...


def open_detector(weights: Path, backend: Backend) -> Detector:
    network = load_weights(weights)
    return SmallDetector(network, weights, backend) if isinstance(network, DSN) else PublishedDetector(network, backend)


class SmallDetector:
    def __init__(self, network: DSN, weights: Path, backend: Backend) -> None:
        self._gate, self._runtime = network.gate, choose_runtime(backend, weights)
        self.name, self.note = self._runtime.name, self._runtime.note

    def for_frame(self, operators: Operators, flat: Array) -> Detect:
        return partial(network_peaks, operators.backpropagator, self._runtime)

    @torch.inference_mode()
    def gate(self, operators: Operators, flat: Array, empty: Fit) -> list[float]:
        picture = operators.backend.download(gate_picture(operators.backpropagator, empty))
        return self._gate(torch.from_numpy(picture)).tolist()


class PublishedDetector:
    def __init__(self, network: VNet, backend: Backend) -> None:
        self._device, self.name, self.note = torch_device(backend)
        self._network, self._backend = network.to(self._device), backend

    def for_frame(self, operators: Operators, flat: Array) -> Detect:
        def detect(fit: Fit, _least_chance: float) -> tuple[Scatterers, np.ndarray]:
            """It reads whole holograms only, and its read-out says yes or no."""
            if len(fit.particles):
                return Scatterers.none(), np.empty(0)
            xyz_um = find_beads(self._network, operators.sampling, self._tensor(flat))
            return Scatterers.at(xyz_um), np.ones(len(xyz_um))

        return detect

    def gate(self, operators: Operators, flat: Array, empty: Fit) -> list[float]:
        return mean_shares(self._network, self._tensor(flat))

    def _tensor(self, flat: Array) -> torch.Tensor:
        return torch.tensor(self._backend.download(flat), dtype=torch.float32, device=self._device)
