"""PyTorch modules from designs and weights, and back."""

from pathlib import Path

import torch
from safetensors.torch import save

from ...optics import Backend
from ..design import Design
from ..weights import FORMATS, SHIPPED, Weights, read_weights
from .dsn import DSN
from .vnet import VNet

NO_CUDA = "This build of PyTorch cannot use the GPU, so the network runs on the CPU: install a CUDA build."


def build(design: Design) -> DSN | VNet:
    """Make an untrained network."""
    return {"small": DSN, "published": VNet}[design.kind](design)


def network_from(weights: Weights) -> DSN | VNet:
    """Make a network with these weights, ready for inference."""
    network = build(weights.design)
    weights.require_shapes({name: tuple(tensor.shape) for name, tensor in network.state_dict().items()})
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.arrays.items()})
    return network.eval()


def load_weights(path: Path = SHIPPED) -> DSN | VNet:
    """Make the network that a weights file holds."""
    return network_from(read_weights(path))


def pack_weights(network: DSN | VNet, card: dict[str, str]) -> bytes:
    """Return the contents of a weights file for this network. `card` says how it was made."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    return save(tensors, {**card, "format": FORMATS[-1], "design": network.design.model_dump_json()})


def torch_device(backend: Backend) -> tuple[str, str, str]:
    """Return where PyTorch runs beside this backend, its name for the user, and why that is not the GPU."""
    if backend.device == "cuda" and not torch.cuda.is_available():
        return "cpu", "PyTorch on the CPU", NO_CUDA
    return backend.device, "PyTorch", ""
