"""The networks' weights, and the runtimes of the small network. Only `models.networks` needs PyTorch."""

from .design import Design
from .runtimes.cache import cache_folder
from .runtimes.choice import Runtime, choose_runtime, start_tensorrt
from .runtimes.onnx_runtime import OnnxGate
from .runtimes.tensorrt_library import installed_tensorrt
from .shapes import BATCH, BLOCK, GATE_SIDE
from .weights import SHIPPED, Weights, read_card, read_design, read_weights, weights_of, weights_sha256

__all__ = [
    "BATCH",
    "BLOCK",
    "GATE_SIDE",
    "SHIPPED",
    "Design",
    "OnnxGate",
    "Runtime",
    "Weights",
    "cache_folder",
    "choose_runtime",
    "installed_tensorrt",
    "read_card",
    "read_design",
    "read_weights",
    "start_tensorrt",
    "weights_of",
    "weights_sha256",
]
