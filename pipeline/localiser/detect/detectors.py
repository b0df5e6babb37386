"""A network of either design, with what turns a frame into its input and its answers into particles."""

from pathlib import Path
from typing import Protocol

import numpy as np

from ....models import OnnxGate, Weights, choose_runtime, read_weights
from ....optics import Array, Backend, Scatterers
from ..fit.gauss_newton import Fit
from ..fit.message_passing import cleared
from ..fit.operators import Operators
from .network_inputs import gate_picture, gather_network_inputs
from .peaks import Detect, network_peaks


class Detector(Protocol):
    """A network, with what makes its input from a frame and particles from its answers."""

    name: str  # of its runtime, as the user is told
    note: str  # why a quicker one is not used, if there is one
    informed: bool  # whether it is told the noise level, and so can read a `cleared` volume

    def for_frame(self, operators: Operators, flat: Array) -> Detect:
        """Return the function that proposes particles in this flat-fielded frame."""
        ...

    def gate(self, operators: Operators, flat: Array, empty: Fit) -> list[float]:
        """Return how much each expert counts for this frame."""
        ...


def one_look(
    detector: Detector, operators: Operators, flat: Array, empty: Fit, least_chance: float
) -> tuple[Scatterers, np.ndarray]:
    """Return what the network alone sees in a frame, and its chances. A fit's own rounds need no light cleared."""
    return detector.for_frame(operators, flat)(cleared(operators, empty) if detector.informed else empty, least_chance)


def open_detector(path: Path, backend: Backend) -> Detector:
    """Read a weights file, and start the detector of its design."""
    weights = read_weights(path)
    if weights.design.kind == "small":
        return SmallDetector(weights, backend)
    from .published_detector import PublishedDetector  # it needs PyTorch

    return PublishedDetector(weights, backend)


class SmallDetector:
    """The small network, which reads the blocks around the refocused volume's maxima."""

    def __init__(self, weights: Weights, backend: Backend) -> None:
        self._gate, self._runtime = OnnxGate(weights), choose_runtime(backend, weights)
        self.name, self.note, self.informed = self._runtime.name, self._runtime.note, weights.design.informed

    def for_frame(self, operators: Operators, flat: Array) -> Detect:
        """Return the function that proposes particles. It reads the fit's residual, and not the frame."""

        def detect(fit: Fit, least_chance: float) -> tuple[Scatterers, np.ndarray]:
            inputs = gather_network_inputs(operators.backpropagator, fit, self.informed)
            return network_peaks(operators.backpropagator, self._runtime, inputs, least_chance)

        return detect

    def gate(self, operators: Operators, flat: Array, empty: Fit) -> list[float]:
        """Return how much each expert counts for this frame."""
        picture = operators.backend.download(gate_picture(operators.backpropagator, empty))
        return self._gate(picture)
