import numpy as np
import pytest
from typer.testing import CliRunner

from holoflow.cli.app import app
from holoflow.models import OnnxGate, read_weights, start_tensorrt
from holoflow.models.networks import load_weights, pack_weights
from holoflow.models.runtimes.cache import cached
from holoflow.models.runtimes.tensorrt_library import installed_tensorrt
from holoflow.optics import choose_backend
from holoflow.rig import HoloflowError


def test_compile_spares_the_first_run_its_work(fake_gpu, trt, cache):
    output = CliRunner().invoke(app, ["compile"], catch_exceptions=False).output
    assert f"TensorRT 11.4.0 agrees with ONNX Runtime. Its engine is in {cache}" in output
    start_tensorrt(fake_gpu, read_weights())
    assert (len(trt.builds), len(list(cache.glob("engine-*")))) == (1, 1)


def test_compile_fails_where_a_run_would_fall_back(trt):
    trt.faults.add("build_serialized_network")
    with pytest.raises(HoloflowError, match="could not build"):
        CliRunner().invoke(app, ["compile"], catch_exceptions=False)


def test_each_gpu_version_and_platform_keeps_its_own_engine(fake_gpu, trt, cache, monkeypatch):
    start_tensorrt(fake_gpu, read_weights())
    changes = [
        ("cupy.gpu.name", b"Fake 3080"),
        ("cupy.gpu.compute_capability", "89"),
        ("tensorrt.__version__", "11.5.0"),
        ("platform.machine", lambda: "other"),
    ]
    for engines, change in enumerate(changes, 2):
        monkeypatch.setattr(*change)
        installed_tensorrt.cache_clear()
        start_tensorrt(choose_backend("cuda"), read_weights())
        assert len(list(cache.glob("engine-*"))) == engines


def test_other_weights_get_another_engine(fake_gpu, trt, tmp_path):
    start_tensorrt(fake_gpu, read_weights())
    network = load_weights()
    network.head.weight.data *= -1
    (tmp_path / "other.safetensors").write_bytes(pack_weights(network, {}))
    start_tensorrt(fake_gpu, read_weights(tmp_path / "other.safetensors"))
    assert len(set(trt.builds)) == 2


@pytest.mark.parametrize("damage", [lambda _: b"", lambda old: old[:-1], lambda old: old[:-9] + b"123456789"])
def test_damaged_files_are_made_again(fake_gpu, trt, cache, damage):
    start_tensorrt(fake_gpu, read_weights())
    whole = {path: path.read_bytes() for path in cache.iterdir()}
    for path, content in whole.items():
        path.write_bytes(damage(content))
    start_tensorrt(fake_gpu, read_weights())
    assert {path: path.read_bytes() for path in cache.iterdir()} == whole


def test_a_whole_file_that_no_longer_loads_is_made_again():
    def load_only_new(content):
        if content != b"new":
            raise HoloflowError("built for another driver")
        return content

    cached("engine", ["key"], lambda: b"old", bytes)
    assert cached("engine", ["key"], lambda: b"new", load_only_new) == b"new"
    assert cached("engine", ["key"], lambda: b"newer", bytes) == b"new"


def test_the_cpu_needs_no_cache(cache, shipped):
    cache.touch()
    assert sum(OnnxGate(shipped)(np.ones((16, 16)))) == pytest.approx(1)
