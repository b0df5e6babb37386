"""Running the small network on the CPU with ONNX Runtime, which is the default."""

import os
from typing import Any

import numpy as np

from ...optics import Array, Backend
from ...rig.cores import CORES
from ..weights import Weights
from .cache import cached_graph

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or the library reports its use to its maker, once imported


class OnnxRuntime:
    """The small network on the CPU. Arrays that are on a GPU are copied to the host."""

    note = ""

    def __init__(self, backend: Backend, weights: Weights) -> None:
        self.name = "ONNX Runtime" if backend.device == "cpu" else "ONNX Runtime on the CPU"
        self._download, self._session = backend.download, _session(cached_graph(weights, "network"), CORES)

    def __call__(self, blocks: Array, context: Array, hologram: Array) -> np.ndarray:
        inputs = {"blocks": blocks, "context": context, "hologram": hologram}
        return self._session.run(None, {name: _single(self._download(each)) for name, each in inputs.items()})[0]


class OnnxGate:
    """The small network's gate alone, which says how much each expert counts for a (rows, columns) hologram."""

    def __init__(self, weights: Weights) -> None:
        self._session = _session(cached_graph(weights, "gate"), threads=1)

    def __call__(self, hologram: np.ndarray) -> list[float]:
        return self._session.run(None, {"hologram": _single(hologram)})[0][0].tolist()


def _session(graph: bytes, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the FFTs need the cores between calls
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _single(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32)
