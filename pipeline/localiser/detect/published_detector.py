"""The detector of the published design, which needs PyTorch."""

import numpy as np

from ....models import Weights, networks
from ....optics import Array, Backend, Scatterers
from ..fit.gauss_newton import Fit
from ..fit.operators import Operators
from .peaks import Detect


class PublishedDetector:
    """A V-net that reads the whole refocused volume."""

    informed = False

    def __init__(self, weights: Weights, backend: Backend) -> None:
        device, self.name, self.note = networks.torch_device(backend)
        network = networks.network_from(weights).to(device)
        assert isinstance(network, networks.VNet)
        self._network, self._download = network, backend.download

    def for_frame(self, operators: Operators, flat: Array) -> Detect:
        """Return the function that proposes the particles of this flat-fielded frame."""

        def detect(_empty: Fit, _least_chance: float) -> tuple[Scatterers, np.ndarray]:
            """Its read-out says yes or no."""
            hologram = self._network.head.bias.new_tensor(self._download(flat))
            xyz_um = networks.find_beads(self._network, operators.sampling, hologram)
            return Scatterers.at(xyz_um), np.ones(len(xyz_um))

        return detect

    def gate(self, operators: Operators, flat: Array, empty: Fit) -> list[float]:
        """Return how much each expert counts for this frame."""
        return networks.mean_shares(self._network, self._network.head.bias.new_tensor(self._download(flat)))
