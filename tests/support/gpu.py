"""A GPU, either the machine's own or the stand-ins in fake_gpu/."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

from holoflow.models import installed_tensorrt, read_weights
from holoflow.optics import choose_backend

FAKED = ("cupy", "cupyx", "cupyx.scipy", "cupyx.scipy.fft", "tensorrt")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("holoflow.models.runtimes.cache.user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def shipped():
    return read_weights()


@pytest.fixture
def fake_gpu(monkeypatch, cache):
    monkeypatch.syspath_prepend(Path(__file__).with_name("fake_gpu"))
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    for name in FAKED:
        monkeypatch.delitem(sys.modules, name, raising=False)
    installed_tensorrt.cache_clear()
    yield choose_backend("cuda")
    installed_tensorrt.cache_clear()
    for name in FAKED:
        sys.modules.pop(name, None)


@pytest.fixture
def trt(fake_gpu):
    return import_module("tensorrt")


@pytest.fixture
def real_gpu(cache):
    backend = choose_backend("auto")
    if backend.device != "cuda":
        pytest.skip("needs CuPy and an NVIDIA GPU")
    return backend


@pytest.fixture(params=["fake_gpu", "real_gpu"])
def gpu(request):
    return request.getfixturevalue(request.param)
