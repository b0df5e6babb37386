"""Running the network as a TensorRT engine, on CuPy's memory."""

import platform
from typing import Any

import numpy as np

from ...optics import Array, Backend
from ..shapes import ANSWERS, BATCH, LARGEST
from ..weights import Weights
from .cache import cached, cached_graph
from .tensorrt_library import TensorRT


class TensorRTRuntime:
    """The small network as a half-precision engine, which is built once for each GPU and weights file."""

    note = ""

    def __init__(self, library: TensorRT, backend: Backend, weights: Weights) -> None:
        self.name, self._require, self._cuda = library.name, library.require, backend.xp.cuda
        self._engine = _cached_engine(library, backend, weights)  # it must outlive the context
        self._context = self._require(self._engine.create_execution_context(), "start the engine")
        # On the default stream TensorRT would wait for the whole device.
        self._stream = self._cuda.Stream(non_blocking=True)
        # CuPy starts each array on a multiple of 512 bytes, and TensorRT asks for 256.
        shapes = LARGEST | {"answers": (BATCH, ANSWERS)}
        self._buffers = {name: backend.xp.zeros(shape, np.float32) for name, shape in shapes.items()}
        for name, buffer in self._buffers.items():
            self._require(self._context.set_tensor_address(name, buffer.data.ptr), f"take the buffer for {name}")
        self._hologram_shape = None

    def __call__(self, blocks: Array, context: Array, hologram: Array) -> np.ndarray:
        """`DSN.forward`, with the answers on the host. Rows past the last block are stale, and touch no others."""
        if hologram.shape != self._hologram_shape:
            self._require(self._context.set_input_shape("hologram", hologram.shape), "take a hologram of this size")
            self._hologram_shape = hologram.shape
        for name, array in zip(LARGEST, (blocks, context, hologram), strict=True):
            self._buffers[name].ravel()[: array.size].reshape(array.shape)[...] = array
        self._stream.wait_event(self._cuda.get_current_stream().record())
        self._require(self._context.execute_async_v3(self._stream.ptr), "run the engine")
        self._stream.synchronize()
        return self._buffers["answers"][: len(blocks)].get()


def _cached_engine(library: TensorRT, backend: Backend, weights: Weights) -> Any:
    graph = cached_graph(weights, "tensorrt")
    capability = backend.xp.cuda.Device().compute_capability
    key = [backend.name, capability, library.name, platform.system(), platform.machine(), graph]
    return cached("engine", key, lambda: library.build(graph, capability), library.load)
