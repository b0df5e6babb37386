"""One set of array code for NumPy on the CPU and CuPy on a GPU."""

import os
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy.fft

from ..rig import HoloflowError

Array: TypeAlias = Any  # a NumPy or a CuPy array
Norm: TypeAlias = Literal["backward", "forward"]


@dataclass(frozen=True)
class Backend:
    """An array library and the FFT library that goes with it. Transforms may overwrite their input."""

    device: str  # as PyTorch spells it
    name: str  # as the user is told
    xp: Any
    transforms: ModuleType
    options: dict[str, Any]

    def fft(self, array: Array, axes: tuple[int, ...] = (-2, -1), norm: Norm = "backward") -> Array:
        return self.transforms.fftn(array, axes=axes, norm=norm, overwrite_x=True, **self.options)

    def ifft(self, array: Array, axes: tuple[int, ...] = (-2, -1), norm: Norm = "backward") -> Array:
        return self.transforms.ifftn(array, axes=axes, norm=norm, overwrite_x=True, **self.options)

    def upload(self, array: Array) -> Array:
        """The array on the device, in single precision unless it holds integers."""
        single = {"f": np.float32, "c": np.complex64}.get(array.dtype.kind)
        return self.xp.asarray(array, dtype=single)

    def download(self, array: Array) -> np.ndarray:
        return array if isinstance(array, np.ndarray) else array.get()

    def cis(self, phase: Array) -> Array:
        """exp(i·phase) in complex64; NumPy's complex exponential is ten times slower."""
        wave = self.xp.empty(phase.shape, np.complex64)
        wave.real, wave.imag = self.xp.cos(phase), self.xp.sin(phase)
        return wave

    def add_at(self, target: Array, index: Array, values: Array) -> None:
        """`target[index] += values` for flat complex arrays, where an index may repeat."""
        if self.xp is np:
            np.add.at(target, index, values)
        else:  # GPUs have atomic sums for real numbers only
            self.xp.add.at(target.real, index, values.real)
            self.xp.add.at(target.imag, index, values.imag)


_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
CPU = Backend("cpu", f"CPU ({_CORES} cores)", np, scipy.fft, {"workers": min(_CORES, 8)})


def choose_backend(device: str = "auto") -> Backend:
    """The backend for "cpu" or "cuda"; "auto" takes the GPU if CuPy finds one."""
    if device not in ("auto", "cpu", "cuda"):
        raise HoloflowError(f"Unknown device {device!r}: choose auto, cpu or cuda")
    if device == "cpu":
        return CPU
    try:
        cupy = import_module("cupy")
        name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    except (ImportError, RuntimeError) as error:
        if device == "auto":
            return CPU
        cause = str(error).strip().splitlines()[0]
        raise HoloflowError(f"No GPU can be used ({cause}): it needs an NVIDIA driver and the gpu extra") from None
    return Backend("cuda", f"GPU ({name})", cupy, import_module("cupyx.scipy.fft"), {})
