"""One set of array code for NumPy on the CPU and CuPy on a GPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import islice
from time import thread_time
from types import ModuleType
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
import scipy.fft

from ...rig import HoloflowError
from ...rig.cores import CORES
from . import fft
from .transfers import Queued, Transfers

THREADS = min(CORES, 12)

Array: TypeAlias = Any  # a NumPy or a CuPy array
Norm: TypeAlias = Literal["backward", "forward"]
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Backend:
    """An array library and the FFT library that goes with it. Transforms may overwrite their input."""

    device: str  # as PyTorch spells it
    name: str  # as the user is told
    xp: Any
    transforms: ModuleType
    threads: ThreadPoolExecutor | None = None
    transfers: Transfers = field(default_factory=Transfers, compare=False)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return `function` of each item, computed on all cores of a CPU."""
        if not (self.threads and len(items) > 1):
            return [function(item) for item in items]
        pending, results = iter(enumerate(items)), {}

        def work() -> None:
            results.update((at, function(item)) for at, item in pending)

        helpers = [self.threads.submit(work) for _ in range(min(THREADS, len(items)) - 1)]
        work()  # the caller is already running, and a thread takes a while to wake
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results[at] for at in range(len(items))]

    def shares(self, count: int) -> list[slice]:
        """Cut `count` items into one run for each core of a CPU."""
        size = max(-(-count // (THREADS if self.threads else 1)), 1)
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def deal(self, count: int) -> list[np.ndarray]:
        """Deal the numbers below `count` to the cores in turn, so that each gets both light and heavy items."""
        hands = len(self.shares(count))
        return [np.arange(first, count, hands) for first in range(hands)]

    def room(self, count: int) -> int:
        """Return the length to pad `count` particles to. A GPU is quickest on shapes that it has seen before."""
        return count if self.device == "cpu" or not count else max(1 << (count - 1).bit_length(), 256)

    def fft(self, array: Array, axes: tuple[int, ...] = (-2, -1), norm: Norm = "backward") -> Array:
        """Return the forward transform. It may be made in place."""
        if self.xp is np and fft.suits(array, axes):
            return fft.transform(array, axes, -1, normalise=norm == "forward")
        return self.transforms.fftn(array, axes=axes, norm=norm, overwrite_x=True)

    def ifft(self, array: Array, axes: tuple[int, ...] = (-2, -1), norm: Norm = "backward") -> Array:
        """Return the inverse transform. It may be made in place."""
        if self.xp is np and fft.suits(array, axes):
            return fft.transform(array, axes, 1, normalise=norm == "backward")
        return self.transforms.ifftn(array, axes=axes, norm=norm, overwrite_x=True)

    def upload(self, array: Array) -> Array:
        """Return the array on the device, in single precision unless it holds integers. The host does not wait."""
        self.transfers.copies += self.xp is not np and isinstance(array, np.ndarray)
        return self.xp.asarray(array, dtype=single_precision(array.dtype))

    def download(self, array: Array) -> np.ndarray:
        """Return the array on the host."""
        if isinstance(array, np.ndarray):
            return array
        start_s, result = thread_time(), array.get()
        self.transfers.copies += 1
        self.transfers.waits += 1
        self.transfers.waiting_s += thread_time() - start_s
        return result

    def download_all(self, *arrays: Array) -> list[np.ndarray]:
        """Return several arrays on the host. A GPU sends them as one, so that the host waits only once."""
        if self.xp is np:
            return list(arrays)
        joined = self.download(self.xp.concatenate([array.ravel().view(np.uint8) for array in arrays]))
        parts = np.split(joined, np.cumsum([array.nbytes for array in arrays[:-1]]))
        return [part.copy().view(array.dtype).reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]

    def collect(self, *queued: Queued[Any]) -> list[Any]:
        """Return the results of queued work, after one wait for them all."""
        arrays = iter(self.download_all(*(array for each in queued for array in each.arrays)))
        return [each.finish(*islice(arrays, len(each.arrays))) for each in queued]

    def cis(self, phase: Array) -> Array:
        """Return exp(i·phase) in complex64. NumPy's complex exponential is ten times slower."""
        wave = self.xp.empty(phase.shape, np.complex64)
        wave.real, wave.imag = self.xp.cos(phase), self.xp.sin(phase)
        return wave

    def add_at(self, target: Array, index: Array, values: Array) -> None:
        """Do `target[index] += values` for flat complex arrays, where an index may repeat."""
        if self.xp is np:
            np.add.at(target, index, values.view(target.dtype))  # the quick loop needs the very same dtype object
        else:  # GPUs have atomic sums for real numbers only
            self.xp.add.at(target.real, index, values.real)
            self.xp.add.at(target.imag, index, values.imag)

    def sum_by(self, index: Array, values: Array, length: int) -> Array:
        """Return the sum of the values for each index. CuPy's `bincount` would wait for the device."""
        if self.xp is np:
            return np.bincount(index, values, length)
        sums = self.xp.zeros(length, np.float64)
        self.xp.add.at(sums, index, values.astype(np.float64))
        return sums


def single_precision(dtype: np.dtype) -> np.dtype:
    """Return the type in which a device holds such numbers."""
    return np.dtype({"f": np.float32, "c": np.complex64}.get(dtype.kind, dtype))


CPU = Backend("cpu", f"CPU ({CORES} cores)", np, scipy.fft, ThreadPoolExecutor(THREADS))


def choose_backend(device: str = "auto") -> Backend:
    """Return the backend for "cpu" or "cuda"; "auto" takes the GPU if CuPy can run a kernel on one."""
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
        cause = str(error.__cause__ or error).strip().splitlines()[0]  # CuPy wraps a failed import in a banner
        raise HoloflowError(f"No GPU can be used ({cause}): it needs an NVIDIA driver and the gpu extra") from None
    try:
        (cupy.ones(1) + 1).get()  # a card that this CUDA no longer supports fails only here
    except Exception as error:  # CuPy's compiler errors have no narrower base
        if device == "auto":
            return replace(CPU, name=f"{CPU.name}, since the {name} cannot run a kernel (see holoflow doctor)")
        cause = " ".join(str(error).split())[:200]
        raise HoloflowError(
            f"The {name} cannot run a kernel ({cause}): Pascal and Volta need the gpu-cuda12 extra in place of gpu"
        ) from None
    return Backend("cuda", f"GPU ({name})", cupy, import_module("cupyx.scipy.fft"))
