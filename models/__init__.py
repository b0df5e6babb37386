"""The dynamic synthesis network, its weights and its runtimes."""

from .cache import cache_folder
from .choice import Runtime, choose_runtime, start_tensorrt
from .dsn import DSN
from .runtime import GateReader, TorchRuntime
from .shapes import BATCH, BLOCK, GATE_SIDE
from .weights import SHIPPED, load_weights, save_weights

__all__ = [
    "BATCH",
    "BLOCK",
    "DSN",
    "GATE_SIDE",
    "SHIPPED",
    "GateReader",
    "Runtime",
    "TorchRuntime",
    "cache_folder",
    "choose_runtime",
    "load_weights",
    "save_weights",
    "start_tensorrt",
]
