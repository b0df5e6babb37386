"""Running the network on NumPy or CuPy arrays, without copying them."""

from pathlib import Path

import numpy as np
import torch

from ..optics import Array, Backend
from .weights import SHIPPED, load_weights


class TorchRuntime:
    def __init__(self, backend: Backend, weights: Path = SHIPPED) -> None:
        self.backend = backend
        # CuPy may see a GPU that this build of PyTorch cannot use.
        self.device = backend.device if torch.cuda.is_available() else "cpu"
        self.network = load_weights(weights).to(self.device)

    @torch.inference_mode()
    def __call__(self, blocks: Array, context: Array, hologram: Array) -> np.ndarray:
        """`DSN.forward`, with the answers on the host."""
        return self.network(*map(self._tensor, (blocks, context, hologram))).cpu().numpy()

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.from_dlpack(self.backend.download(array) if self.device == "cpu" else array)
