"""Running the network with PyTorch on NumPy or CuPy arrays, without copying them."""

from pathlib import Path

import numpy as np
import torch

from ..optics import Array, Backend
from .weights import SHIPPED, load_weights

NO_CUDA = "This build of PyTorch cannot use the GPU, so the network runs on the CPU: install a CUDA build."


class TorchRuntime:
    def __init__(self, backend: Backend, weights: Path = SHIPPED) -> None:
        self.backend = backend
        stranded = backend.device == "cuda" and not torch.cuda.is_available()
        self.device = "cpu" if stranded else backend.device
        self.name, self.note = ("PyTorch on the CPU", NO_CUDA) if stranded else ("PyTorch", "")
        self.network = load_weights(weights).to(self.device)

    @torch.inference_mode()
    def __call__(self, blocks: Array, context: Array, hologram: Array) -> np.ndarray:
        """`DSN.forward`, with the answers on the host."""
        return self.network(*map(self._tensor, (blocks, context, hologram))).cpu().numpy()

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.from_dlpack(self.backend.download(array) if self.device == "cpu" else array)


class GateReader:
    """The gate alone, for showing which experts a sample calls on, also while tracking spares the network."""

    def __init__(self, weights: Path = SHIPPED) -> None:
        self._gate = load_weights(weights).gate

    @torch.inference_mode()
    def __call__(self, hologram: np.ndarray) -> list[float]:
        return self._gate(torch.from_numpy(hologram)).tolist()
