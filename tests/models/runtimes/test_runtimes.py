"""Each runtime against PyTorch on the CPU."""

import numpy as np
import pytest

from holoflow.models import BATCH, BLOCK, TorchRuntime, choose_runtime
from holoflow.models.runtimes.choice import disagreement
from holoflow.models.shapes import CONTEXT
from holoflow.optics import CPU


def test_the_cpu_takes_pytorch_without_remark():
    runtime = choose_runtime(CPU)
    assert (runtime.name, runtime.note) == ("PyTorch", "")


def test_pytorch_reads_the_gpus_arrays(gpu):
    assert disagreement(TorchRuntime(gpu), gpu, TorchRuntime(CPU)) < 0.005


def test_tensorrt_agrees_as_the_sizes_change(gpu):
    runtime, reference, random = choose_runtime(gpu), TorchRuntime(CPU), np.random.default_rng(1)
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
