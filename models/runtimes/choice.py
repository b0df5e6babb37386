"""The quickest runtime that works: ONNX Runtime on a CPU, and on a GPU TensorRT or else PyTorch."""

from importlib.util import find_spec
from typing import Protocol

import numpy as np

from ...optics import CPU, Array, Backend
from ...rig import HoloflowError
from ..shapes import LARGEST
from ..weights import Weights
from .onnx_runtime import OnnxRuntime
from .tensorrt_library import installed_tensorrt
from .tensorrt_runtime import TensorRTRuntime

TOLERANCE = 0.02  # of the largest answer of each kind; half precision alone is off by a tenth of this


class Runtime(Protocol):
    """A library that runs the small network."""

    name: str  # as the user is told
    note: str  # why a quicker one is not used, if there is one

    def __call__(self, blocks: Array, context: Array, hologram: Array) -> np.ndarray:
        """Return the (n, 4) answers on the host, for at most `BATCH` blocks. `DSN.forward` gives the shapes."""
        ...


def choose_runtime(backend: Backend, weights: Weights) -> Runtime:
    """Start the quickest runtime that works beside this backend."""
    if backend.device == "cpu":
        return OnnxRuntime(backend, weights)
    try:
        return start_tensorrt(backend, weights)
    except HoloflowError as error:
        if find_spec("torch"):
            from .torch_runtime import TorchRuntime

            runtime = TorchRuntime(backend, weights)
        else:
            runtime = OnnxRuntime(backend, weights)
        runtime.note = f"{str(error).rstrip('.')}. {runtime.name} runs the network instead. {runtime.note}".strip()
        return runtime


def start_tensorrt(backend: Backend, weights: Weights) -> Runtime:
    """Build the engine unless it is cached, load it, and check its answers against ONNX Runtime's."""
    try:
        runtime = TensorRTRuntime(installed_tensorrt(), backend, weights)
        error = disagreement(runtime, backend, OnnxRuntime(CPU, weights))
    except HoloflowError:
        raise
    except Exception as cause:  # the loader of shared libraries and CUDA each have their own kinds
        line = str(cause).strip().partition("\n")[0]
        raise HoloflowError(f"TensorRT could not start ({type(cause).__name__}: {line})") from cause
    if not error <= TOLERANCE:
        raise HoloflowError(f"{runtime.name} differs from ONNX Runtime by {error:.1%} on a test volume")
    return runtime


def disagreement(runtime: Runtime, backend: Backend, reference: Runtime) -> float:
    """Return the worst error on a full batch of noise, as a share of the largest answer of its kind. It may be NaN."""
    random = np.random.default_rng(0)
    inputs = [random.standard_normal(shape, np.float32) for shape in LARGEST.values()]
    expected = reference(*inputs)
    return float((abs(runtime(*map(backend.upload, inputs)) - expected) / abs(expected).max(axis=0)).max())
