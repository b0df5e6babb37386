"""The quickest runtime that works: TensorRT if it gives PyTorch's answers, and otherwise PyTorch."""

from pathlib import Path
from typing import Protocol

import numpy as np

from ...optics import CPU, Array, Backend
from ...rig import HoloflowError
from ..shapes import LARGEST
from ..weights import SHIPPED
from .tensorrt_library import installed_tensorrt
from .tensorrt_runtime import TensorRTRuntime
from .torch_runtime import TorchRuntime

TOLERANCE = 0.02  # of the largest answer of each kind; half precision alone is off by a tenth of this


class Runtime(Protocol):
    name: str  # as the user is told
    note: str  # why a quicker one is not used, if there is one

    def __call__(self, blocks: Array, context: Array, hologram: Array) -> np.ndarray: ...


def choose_runtime(backend: Backend, weights: Path = SHIPPED) -> Runtime:
    if backend.device == "cpu":
        return TorchRuntime(backend, weights)
    try:
        return start_tensorrt(backend, weights)
    except HoloflowError as error:
        runtime = TorchRuntime(backend, weights)
        runtime.note = f"{str(error).rstrip('.')}. PyTorch runs the network instead. {runtime.note}".strip()
        return runtime


def start_tensorrt(backend: Backend, weights: Path = SHIPPED) -> Runtime:
    """An engine that has been built if need be, loaded, and checked against PyTorch."""
    reference = TorchRuntime(CPU, weights)
    try:
        runtime = TensorRTRuntime(installed_tensorrt(), backend, weights)
        error = disagreement(runtime, backend, reference)
    except HoloflowError:
        raise
    except Exception as cause:  # the exporter, the loader of shared libraries and CUDA each have their own kinds
        line = str(cause).strip().partition("\n")[0]
        raise HoloflowError(f"TensorRT could not start ({type(cause).__name__}: {line})") from cause
    if not error <= TOLERANCE:
        raise HoloflowError(f"{runtime.name} differs from PyTorch by {error:.1%} on a test volume")
    return runtime


def disagreement(runtime: Runtime, backend: Backend, reference: Runtime) -> float:
    """The worst error on a full batch of noise, as a share of the largest answer of its kind. It may be NaN."""
    random = np.random.default_rng(0)
    inputs = [random.standard_normal(shape, np.float32) for shape in LARGEST.values()]
    expected = reference(*inputs)
    return float((abs(runtime(*map(backend.upload, inputs)) - expected) / abs(expected).max(axis=0)).max())
