"""The dynamic synthesis network, its weights and its runtime."""

from .dsn import DSN
from .runtime import TorchRuntime
from .shapes import BLOCK
from .weights import SHIPPED, load_weights, save_weights

__all__ = ["BLOCK", "DSN", "SHIPPED", "TorchRuntime", "load_weights", "save_weights"]
