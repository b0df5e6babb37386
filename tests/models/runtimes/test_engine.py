"""The real graph, in ONNX Runtime and in TensorRT for RTX, which builds engines without a GPU."""

import numpy as np
import onnx
import onnxruntime
import pytest

from holoflow.models import BATCH, BLOCK, DSN, Design, TorchRuntime, pack_weights
from holoflow.models.runtimes.export import export_onnx
from holoflow.models.runtimes.tensorrt_library import TensorRT
from holoflow.models.shapes import CONTEXT
from holoflow.optics import CPU
from holoflow.rig import HoloflowError


@pytest.fixture(scope="module")
def rtx():
    return TensorRT(pytest.importorskip("tensorrt_rtx_bindings").__name__)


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


def test_the_graph_gives_pytorchs_answers(graph):
    random = np.random.default_rng(3)
    holograms = [2 * random.standard_normal(sides, np.float32) for sides in [(12, 12), (45, 128), (128, 128)]]
    assert max(error for error, _ in errors(graph, TorchRuntime(CPU), holograms)) < 0.005


def test_the_graph_holds_the_gate_and_the_blending(tmp_path):
    """With experts that differ widely, and a gate that turns from one to another with the hologram's sign."""
    random, network = np.random.default_rng(4), DSN(Design())
    for name, parameter in network.named_parameters():
        parameter.data.numpy()[:] = random.normal(0, 0.3 if name.startswith("gate") else 0.1, parameter.shape)
    (weights := tmp_path / "random.safetensors").write_bytes(pack_weights(network, {}))
    holograms = [np.full((20, 30), level, np.float32) for level in (-2, 2)]
    (first, dark), (second, bright) = errors(export_onnx(weights), TorchRuntime(CPU, weights), holograms)
    assert max(first, second) < 0.01
    assert abs(dark - bright).max() > 0.1 * abs(dark).max()


@pytest.mark.parametrize("compute_capability", ["86", "120"])
def test_tensorrt_for_rtx_builds_the_shipped_network(rtx, graph, compute_capability):
    assert len(rtx.build(graph, compute_capability)) > 0.9 * len(graph)  # it holds the weights at least


def test_tensorrt_for_rtx_refuses_the_h100(rtx, graph):
    with pytest.raises(HoloflowError, match="does not serve SM 90"):
        rtx.build(graph, "90")


def test_the_real_librarys_reason_is_passed_on(rtx):
    with pytest.raises(HoloflowError, match=r"could not read the network: (?!it gave no reason)"):
        rtx.build(b"not a graph", "86")
