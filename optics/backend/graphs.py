"""CUDA graphs. A step of the fit is hundreds of small kernels, and launching them takes longer than running them."""

import warnings
from collections.abc import Callable
from functools import cache, wraps
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np

from ..scatterers import Scatterers
from .arrays import Array, Backend, single_precision
from .transfers import packed, unpacked

Method = TypeVar("Method", bound=Callable[..., Any])
TOLERANCE = 0.01  # of an answer's norm; the order of a GPU's sums varies, and a fit's steps make more of that
KEPT_PLANS = 256  # CuPy keeps 16 FFT plans, fewer than one frame takes


def cuda_graph(method: Method) -> Method:
    """Upload a method's arrays in one copy, and on a GPU record its kernels once, to launch them all as one.

    There is one recording for each set of shapes and of other arguments. So the method must not read an array's
    values on the host, upload, or depend on anything else that changes. Its object needs a `backend`.
    """

    @wraps(method)
    def run(self: Any, *arguments: Any) -> Any:
        backend: Backend = self.backend
        if backend.device == "cpu":
            return method(self, *_each(backend.upload, arguments))
        arrays: list[Array] = []
        key = method, _each(lambda array: arrays.append(array) or (type(array), array.shape, array.dtype), arguments)
        hosted = [it.astype(single_precision(it.dtype), copy=False) for it in arrays if isinstance(it, np.ndarray)]
        inputs = [it for it in arrays if not isinstance(it, np.ndarray)]
        inputs += [backend.upload(packed(hosted))] if hosted else []

        def call(inputs: list[Array]) -> Any:
            resident, uploaded = iter(inputs), iter(unpacked(inputs[-1], hosted))
            given = _each(lambda array: next(uploaded if isinstance(array, np.ndarray) else resident), arguments)
            return method(self, *given)

        graphs = vars(self).setdefault("_graphs", {})
        context = _capture_context(backend.xp, backend.xp.cuda.Device().id)
        with context.lock:
            if key not in graphs:
                graphs[key] = _record(context, call, inputs)
            return (graphs[key] or call)(inputs)

    return cast(Method, run)


class _CaptureContext:
    """Where a GPU's graphs are recorded. They run one at a time, so all share the memory for their workings."""

    def __init__(self, cupy: Any) -> None:
        self.cupy, self.lock, self.stream = cupy, Lock(), cupy.cuda.Stream(non_blocking=True)
        self._memory: list[Any] = []
        self.pool = cupy.cuda.MemoryPool(self._allocate)

    def _allocate(self, size: int) -> Any:
        """Graphs point into what the pool takes to be free, so it may never give any back."""
        self._memory.append(self.cupy.cuda.Memory(size))
        return self.cupy.cuda.MemoryPointer(self._memory[-1], 0)


@cache
def _capture_context(cupy: Any, _device: int) -> _CaptureContext:
    return _CaptureContext(cupy)


def _record(context: _CaptureContext, function: Callable[[list[Array]], Any], inputs: list[Array]) -> "_Graph | None":
    """A graph that gives the function's own answers. What can be recorded depends on CuPy and the driver."""
    plans, norm = context.cupy.fft.config.get_plan_cache(), context.cupy.linalg.norm
    plans.set_size(max(plans.get_size(), KEPT_PLANS))
    # Kernels are compiled, and transforms planned, only outside a recording.
    expected = _arrays(function([array.copy() for array in inputs]))
    try:
        graph = _Graph(context, function, inputs, [plans[key] for key, _ in list(plans)])
        pairs = zip(_arrays(graph(inputs)), expected, strict=True)
        if all(float(norm((got - due).ravel())) <= TOLERANCE * float(norm(due.ravel())) for got, due in pairs):
            return graph
        reason = "its answers differ"
    except RuntimeError as error:
        reason = str(error)
    warnings.warn(f"A CUDA graph cannot be used ({reason}), so the GPU runs more slowly", stacklevel=1)
    return None


class _Graph:
    def __init__(
        self, context: _CaptureContext, function: Callable[[list[Array]], Any], inputs: list[Array], plans: list[Any]
    ) -> None:
        self._inputs, self._plans = [array.copy() for array in inputs], plans  # the plans must outlive the graph
        with context.stream, context.cupy.cuda.using_allocator(context.pool.malloc):
            context.stream.begin_capture()
            try:
                self._outputs = function(self._inputs)
            finally:
                self._graph = context.stream.end_capture()

    def __call__(self, inputs: list[Array]) -> Any:
        for mine, given in zip(self._inputs, inputs, strict=True):
            mine[...] = given
        self._graph.launch()
        return _each(lambda array: array.copy(), self._outputs)


def _each(function: Callable[[Array], Any], value: Any) -> Any:
    """`value`, with `function` applied to each array in it."""
    if isinstance(value, Scatterers):
        return value.map(function)
    if hasattr(value, "_make"):  # a named tuple
        return value._make(_each(function, part) for part in value)
    if isinstance(value, tuple):
        return tuple(_each(function, part) for part in value)
    return function(value) if hasattr(value, "dtype") else value


def _arrays(value: Any) -> list[Array]:
    found: list[Array] = []
    _each(found.append, value)
    return found
