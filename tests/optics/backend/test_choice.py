import pytest

from holoflow.optics import choose_backend
from holoflow.rig import HoloflowError


def test_a_card_that_cannot_run_a_kernel_is_not_chosen(fake_gpu, monkeypatch):
    def refuse(*_):
        raise Exception("nvrtc: error: invalid value for --gpu-architecture (-arch)")  # as CuPy's CompileException

    monkeypatch.setattr(fake_gpu.xp.ndarray, "__array_ufunc__", refuse)
    assert choose_backend("auto").device == "cpu"
    assert "Fake 3090 cannot run" in choose_backend("auto").name
    with pytest.raises(HoloflowError, match=r"Fake 3090 cannot run a kernel \(nvrtc.*gpu-cuda12"):
        choose_backend("cuda")
