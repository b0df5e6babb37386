"""The real graph, in ONNX Runtime and in TensorRT for RTX, which builds engines without a GPU."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from holoflow.models import BATCH, BLOCK, Design, OnnxGate, read_weights
from holoflow.models.networks import DSN, pack_weights
from holoflow.models.runtimes.graph import network_graph
from holoflow.models.runtimes.tensorrt_library import TensorRT
from holoflow.models.runtimes.torch_runtime import TorchRuntime
from holoflow.models.shapes import CONTEXT
from holoflow.optics import CPU
from holoflow.rig import HoloflowError

# It warns that it cannot fold constants in half precision, and under Wine it crashes in printing a warning.
onnxruntime.set_default_logger_severity(3)


@pytest.fixture(scope="module")
def rtx():
    return TensorRT(pytest.importorskip("tensorrt_rtx_bindings").__name__)


@pytest.fixture(scope="module")
def graph(shipped):
    return network_graph(shipped, for_tensorrt=True)


def errors(graph, reference, holograms):
    """For each hologram, the worst error as a share of the largest answer of its kind; and PyTorch's answers."""
    session, random = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"]), np.random.default_rng(2)
    blocks, context = (random.standard_normal(shape, np.float32) for shape in ((BATCH, 2, *BLOCK), (BATCH, CONTEXT)))
    for hologram in holograms:
        (answers,) = session.run(None, {"blocks": blocks, "context": context, "hologram": hologram})
        expected = reference(blocks, context, hologram)
        yield (abs(answers - expected) / abs(expected).max(axis=0)).max(), expected


def test_the_graph_is_valid_half_precision_and_free_of_paths(graph):
    onnx.checker.check_model(model := onnx.load_from_string(graph), full_check=True)
    assert {tensor.data_type for tensor in model.graph.initializer} == {
        onnx.TensorProto.FLOAT16,
        onnx.TensorProto.INT64,
    }
    assert b".py" not in b"".join(node.SerializeToString() for node in model.graph.node)


def test_the_graph_gives_pytorchs_answers(graph, shipped):
    random = np.random.default_rng(3)
    holograms = [2 * random.standard_normal(sides, np.float32) for sides in [(12, 12), (45, 128), (128, 128)]]
    assert max(error for error, _ in errors(graph, TorchRuntime(CPU, shipped), holograms)) < 0.005


@pytest.mark.parametrize("design", [Design(), Design(experts=5, channels=9), Design(experts=1, channels=2)], ids=str)
def test_the_graph_holds_the_gate_and_the_blending(tmp_path, design):
    """With experts that differ widely, and a gate that turns from one to another with the hologram's sign."""
    random, network = np.random.default_rng(4), DSN(design)
    for name, parameter in network.named_parameters():
        parameter.data.numpy()[:] = random.normal(0, 0.3 if name.startswith("gate") else 0.1, parameter.shape)
    (tmp_path / "random.safetensors").write_bytes(pack_weights(network, {}))
    weights = read_weights(tmp_path / "random.safetensors")
    holograms = [np.full((20, 30), level, np.float32) for level in (-2, 2)]
    for for_tensorrt, tolerance in (True, 0.01), (False, 1e-5):
        graph = network_graph(weights, for_tensorrt)
        (first, dark), (second, bright) = errors(graph, TorchRuntime(CPU, weights), holograms)
        assert max(first, second) < tolerance
        assert design.experts == 1 or abs(dark - bright).max() > 0.1 * abs(dark).max()
    shares = network.gate(torch.from_numpy(holograms[0])).tolist()
    assert OnnxGate(weights)(holograms[0]) == pytest.approx(shares, abs=1e-5)


@pytest.mark.parametrize("compute_capability", ["86", "120"])
def test_tensorrt_for_rtx_builds_the_shipped_network(rtx, graph, compute_capability):
    assert len(rtx.build(graph, compute_capability)) > 0.9 * len(graph)  # it holds the weights at least


def test_tensorrt_for_rtx_refuses_the_h100(rtx, graph):
    with pytest.raises(HoloflowError, match="does not serve SM 90"):
        rtx.build(graph, "90")


def test_the_real_librarys_reason_is_passed_on(rtx):
    with pytest.raises(HoloflowError, match=r"could not read the network: (?!it gave no reason)"):
        rtx.build(b"not a graph", "86")
