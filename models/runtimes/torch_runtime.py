"""Running the network with PyTorch on NumPy or CuPy arrays, without copying them."""

from pathlib import Path

import numpy as np
import torch

from ...optics import Array, Backend
from ..weights import SHIPPED, load_weights

NO_CUDA = "This build of PyTorch cannot use the GPU, so the network runs on the CPU: install a CUDA build."


def torch_device(backend: Backend) -> tuple[str, str, str]:
    """Where PyTorch runs beside this backend, its name for the user, and why that is not the GPU."""
    if backend.device == "cuda" and not torch.cuda.is_available():
        return "cpu", "PyTorch on the CPU", NO_CUDA
    return backend.device, "PyTorch", ""


class TorchRuntime:
    def __init__(self, backend: Backend, weights: Path = SHIPPED) -> None:
        self.backend = backend
        self.device, self.name, self.note = torch_device(backend)
        self.network = load_weights(weights).to(self.device)

    @torch.inference_mode()
    def __call__(self, blocks: Array, context: Array, hologram: Array) -> np.ndarray:
        """`DSN.forward`, with the answers on the host."""
        return self.network(*map(self._tensor, (blocks, context, hologram))).cpu().numpy()

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.from_dlpack(self.backend.download(array) if self.device == "cpu" else array)
