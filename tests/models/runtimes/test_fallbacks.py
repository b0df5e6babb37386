"""Whatever goes wrong with TensorRT, PyTorch takes over and the user is told why."""

import numpy as np
import pytest

from holoflow.models import choose_runtime, read_weights
from holoflow.models.runtimes.torch_runtime import TorchRuntime
from holoflow.rig import HoloflowError


def reason(backend):
    runtime = choose_runtime(backend, read_weights())
    assert isinstance(runtime, TorchRuntime)
    assert "PyTorch on the CPU runs the network instead" in runtime.note
    assert "\n" not in runtime.note
    return runtime.note


@pytest.mark.parametrize("version", ["10.0.1", "11.4.0"])
def test_tensorrt_is_the_default(fake_gpu, trt, version):
    trt.__version__ = version
    runtime = choose_runtime(fake_gpu, read_weights())
    assert (runtime.name, runtime.note) == (f"TensorRT {version}", "")


@pytest.mark.parametrize(
    ("call", "task"),
    [
        ("parse", "read the network"),
        ("build_serialized_network", "build the engine"),
        ("deserialize_cuda_engine", "load the engine"),
        ("create_execution_context", "start the engine"),
        ("set_tensor_address", "take the buffer for blocks"),
        ("set_input_shape", "take a hologram of this size"),
        ("execute_async_v3", "run the engine"),
    ],
)
def test_a_failed_call_gives_the_librarys_reason(fake_gpu, trt, call, task):
    trt.faults.add(call)
    assert f"TensorRT 11.4.0 could not {task}: Error Code 3: {call} failed." in reason(fake_gpu)


@pytest.mark.parametrize("factors", [0, np.nan, [1, 1, 1, 1.05]])
def test_wrong_answers_are_caught(fake_gpu, trt, factors):
    trt.distort = lambda answers: answers * factors
    assert "differs from ONNX Runtime" in reason(fake_gpu)


def test_an_old_version_is_named(fake_gpu, trt):
    trt.__version__ = "8.6.1"
    assert "TensorRT 8.6.1 is too old" in reason(fake_gpu)


def test_without_tensorrt_or_a_cuda_build_both_are_told(fake_gpu, monkeypatch):
    monkeypatch.setattr("holoflow.models.runtimes.tensorrt_library.find_spec", lambda _: None)
    assert "TensorRT is not installed" in (note := reason(fake_gpu))
    assert "PyTorch cannot use the GPU" in note


def test_without_pytorch_onnx_runtime_takes_over(fake_gpu, trt, monkeypatch):
    trt.faults.add("parse")
    monkeypatch.setattr("holoflow.models.runtimes.choice.find_spec", lambda _: None)
    assert "ONNX Runtime on the CPU runs the network instead" in choose_runtime(fake_gpu, read_weights()).note


def test_a_broken_installation_is_told(fake_gpu, tmp_path, monkeypatch):
    (tmp_path / "tensorrt.py").write_text("raise OSError('libnvinfer.so.11: no such file\\nand more')")
    monkeypatch.syspath_prepend(tmp_path)
    assert "(OSError: libnvinfer.so.11: no such file)" in reason(fake_gpu)


def test_a_cache_that_cannot_be_written_is_named(fake_gpu, cache):
    cache.touch()
    assert f"Cannot write {cache}" in reason(fake_gpu)


def test_a_failure_in_a_run_is_not_passed_off_as_answers(fake_gpu, trt):
    runtime = choose_runtime(fake_gpu, read_weights())
    trt.faults.add("execute_async_v3")
    with pytest.raises(HoloflowError, match="could not run the engine"):
        runtime(*(fake_gpu.xp.zeros(shape, np.float32) for shape in [(1, 2, 13, 7, 7), (1, 7), (12, 12)]))
