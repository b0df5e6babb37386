"""Running the small network with PyTorch, which serves a GPU that has no TensorRT."""

import numpy as np
import torch

from ...optics import Array, Backend
from ..networks import network_from, torch_device
from ..weights import Weights


class TorchRuntime:
    """The small network as a PyTorch module, which reads NumPy or CuPy arrays without copying them."""

    def __init__(self, backend: Backend, weights: Weights) -> None:
        self.backend = backend
        self.device, self.name, self.note = torch_device(backend)
        self.network = network_from(weights).to(self.device)

    @torch.inference_mode()
    def __call__(self, blocks: Array, context: Array, hologram: Array) -> np.ndarray:
        return self.network(*map(self._tensor, (blocks, context, hologram))).cpu().numpy()

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.from_dlpack(self.backend.download(array) if self.device == "cpu" else array)
