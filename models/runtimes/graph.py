"""The small network as an ONNX graph, which ONNX Runtime runs and TensorRT builds its engine from.

The graph is written straight from the weights, so that PyTorch is not needed. It mirrors `networks/dsn.py`.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ..shapes import ANSWERS, BATCH, BLOCK, CONTEXT, CORE_SLICES, SURROUND_GAIN
from ..weights import Weights

OPSET, IR_VERSION = 18, 8  # every TensorRT from 10.0 reads these
HOLOGRAM = ("rows", "columns")


def network_graph(weights: Weights, for_tensorrt: bool = False) -> bytes:
    """Serialise the whole network, from `blocks`, `context` and `hologram` to `answers`, which are all float32.

    TensorRT takes its precision from the graph, and plans its kernels anew for each new shape. So for it the layers
    are in half precision, and the batch is always full.
    """
    graph = _Graph(weights, np.float16 if for_tensorrt else np.float32)
    count = BATCH if for_tensorrt else "count"
    blocks, context = graph.input("blocks", (count, 2, *BLOCK)), graph.input("context", (count, CONTEXT))
    shares = _gate(graph, graph.input("hologram", HOLOGRAM))
    fine, coarse = _encoders(graph, blocks, context, shares)
    skipped = graph.node("Concat", fine, context, axis=1)
    joined = graph.node("Add", graph.blended("up", coarse, shares), graph.blended("skip", skipped, shares))
    hidden = graph.silu(graph.blended("hidden", graph.silu(joined), shares))
    return graph.serialise("answers", graph.blended("head", hidden, shares), (count, ANSWERS))


def gate_graph(weights: Weights) -> bytes:
    """Serialise the gate alone, from `hologram` to `shares` of shape (1, experts)."""
    graph = _Graph(weights, np.float32)
    return graph.serialise("shares", _gate(graph, graph.input("hologram", HOLOGRAM)), (1, weights.design.experts))


def _gate(graph: "_Graph", hologram: str) -> str:
    if graph.weights.design.experts == 1:
        return graph.constant([[1]])
    features = graph.node("Unsqueeze", hologram, graph.integers([0, 1]))
    for layer in ("gate.features.0", "gate.features.3"):
        features = graph.node("Relu", graph.node("Conv", features, *graph.parameters(layer), pads=[1] * 4))
        features = graph.node("MaxPool", features, kernel_shape=[2, 2], strides=[2, 2])
    means = graph.node("ReduceMean", features, graph.integers([2, 3]), keepdims=0)
    return graph.node("Softmax", graph.linear("gate.dense", means), axis=1)


def _encoders(graph: "_Graph", blocks: str, context: str, shares: str) -> tuple[str, str]:
    """Return the fine and the coarse features, each summed over the experts by their shares."""
    bounds = [each.start for each in CORE_SLICES], [each.stop for each in CORE_SLICES], [2, 3, 4]
    core = graph.node("Flatten", graph.node("Slice", blocks, *map(graph.integers, bounds)))
    core, whole = graph.node("Concat", core, context, axis=1), graph.node("Flatten", blocks)
    fines, coarses = [], []
    for expert in range(graph.weights.design.experts):
        name, share = f"encoders.{expert}", graph.node("Gather", shares, graph.integers([expert]), axis=1)
        fine = graph.silu(graph.linear(f"{name}.fine.0", core))
        surround = graph.node("Mul", graph.linear(f"{name}.surround", whole), graph.constant([[SURROUND_GAIN]]))
        coarse = graph.silu(graph.node("Add", graph.linear(f"{name}.down", fine), surround))
        fines.append(graph.node("Mul", fine, share))
        coarses.append(graph.node("Mul", coarse, share))
    return graph.node("Sum", *fines), graph.node("Sum", *coarses)


class _Graph:
    """A graph under construction. Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: Weights, precision: type[np.floating]) -> None:
        self.weights, self._precision = weights, np.dtype(precision)
        self._graph = helper.make_graph([], "dsn", [], [])

    def input(self, name: str, shape: tuple[int | str, ...]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return self.node("Cast", name, to=helper.np_dtype_to_tensor_dtype(self._precision))

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, values: Any, dtype: type | None = None) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype or self._precision), name))
        return name

    def integers(self, values: Any) -> str:
        return self.constant(values, np.int64)

    def parameters(self, layer: str) -> list[str]:
        return [self.constant(self.weights.arrays[f"{layer}.{part}"]) for part in ("weight", "bias")]

    def linear(self, layer: str, features: str) -> str:
        return self.node("Gemm", features, *self.parameters(layer), transB=1)

    def blended(self, layer: str, features: str, shares: str) -> str:
        """Add a linear layer whose weight and bias are the sums of the experts' own, by their shares."""
        weight, bias = (self.weights.arrays[f"{layer}.{part}"] for part in ("weight", "bias"))
        mixed = self.node("MatMul", shares, self.constant(weight.reshape(len(weight), -1)))
        mixed = self.node("Reshape", mixed, self.integers(weight.shape[1:]))
        return self.node("Gemm", features, mixed, self.node("MatMul", shares, self.constant(bias)), transB=1)

    def silu(self, features: str) -> str:
        return self.node("Mul", features, self.node("Sigmoid", features))

    def serialise(self, name: str, result: str, shape: tuple[int | str, ...]) -> bytes:
        self._graph.node.append(helper.make_node("Cast", [result], [name], to=TensorProto.FLOAT))
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()
