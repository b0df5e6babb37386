"""The dynamic synthesis networks, small and published, their weights and their runtimes."""

from .dsn import DSN
from .runtimes.cache import cache_folder
from .runtimes.choice import Runtime, choose_runtime, start_tensorrt
from .runtimes.torch_runtime import TorchRuntime, torch_device
from .shapes import BATCH, BLOCK, GATE_SIDE
from .synthesis import Design
from .vnet import PATCH_SIDE, PLANES, VNet
from .weights import SHIPPED, build, load_weights, pack_weights, read_card, read_design, weights_of, weights_sha256

__all__ = [
    "BATCH",
    "BLOCK",
    "DSN",
    "GATE_SIDE",
    "PATCH_SIDE",
    "PLANES",
    "SHIPPED",
    "Design",
    "Runtime",
    "TorchRuntime",
    "VNet",
    "build",
    "cache_folder",
    "choose_runtime",
    "load_weights",
    "pack_weights",
    "read_card",
    "read_design",
    "start_tensorrt",
    "torch_device",
    "weights_of",
    "weights_sha256",
]
