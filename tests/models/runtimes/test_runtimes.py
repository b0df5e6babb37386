"""Each runtime against PyTorch on the CPU."""

import numpy as np
import pytest

from holoflow.models import BATCH, BLOCK, choose_runtime
from holoflow.models.runtimes.choice import disagreement
from holoflow.models.runtimes.onnx_runtime import OnnxRuntime
from holoflow.models.runtimes.torch_runtime import TorchRuntime
from holoflow.models.shapes import CONTEXT
from holoflow.optics import CPU


def test_the_cpu_takes_onnx_runtime_without_remark(shipped):
    runtime = choose_runtime(CPU, shipped)
    assert (runtime.name, runtime.note) == ("ONNX Runtime", "")
    assert disagreement(runtime, CPU, TorchRuntime(CPU, shipped)) < 1e-5


@pytest.mark.parametrize("runtime", [TorchRuntime, OnnxRuntime])
def test_the_gpus_arrays_are_read(gpu, shipped, runtime):
    assert disagreement(runtime(gpu, shipped), gpu, TorchRuntime(CPU, shipped)) < 0.005


def test_tensorrt_agrees_as_the_sizes_change(gpu, shipped):
    runtime, reference, random = choose_runtime(gpu, shipped), TorchRuntime(CPU, shipped), np.random.default_rng(1)
    if "is not installed" in runtime.note or "does not serve" in runtime.note:
        pytest.skip(runtime.note)
    assert runtime.name.startswith("TensorRT"), runtime.note
    results = []
    for count, sides in [(1, (12, 128)), (BATCH, (12, 128)), (37, (57, 30)), (5, (128, 128))]:
        inputs = [
            random.standard_normal(shape, np.float32) for shape in ((count, 2, *BLOCK), (count, CONTEXT), sides[::-1])
        ]
        blocks, context, hologram = map(gpu.upload, inputs)
        results.append((runtime(blocks, context, hologram.T), reference(*inputs[:2], inputs[2].T)))
    for answers, expected in results:  # afterwards, since no call may overwrite an earlier one's answers
        assert answers.shape == expected.shape
    answers, expected = map(np.concatenate, zip(*results, strict=True))
    assert (abs(answers - expected) < 0.02 * abs(expected).max(axis=0)).all()
