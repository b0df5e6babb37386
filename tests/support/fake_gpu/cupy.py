"""A strict stand-in for CuPy 14, which computes with NumPy.

Its arrays neither mix with NumPy's nor turn into them unasked. It offers only names and parameters that CuPy has:
to use another, check CuPy's reference and add it to the tables here. While a graph is captured it refuses what
CuPy does, and a launch repeats the captured calls on the same memory. It counts copies and waits, and does
the arithmetic on a thread of its own, so that the caller's processor time is the host's alone.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

METHODS = {
    **dict.fromkeys(["all", "any", "max", "min"], "axis out keepdims"),
    **dict.fromkeys(["mean", "sum"], "axis dtype out keepdims"),
    **dict.fromkeys(["std", "var"], "axis dtype out ddof keepdims"),
    **dict.fromkeys(["conj", "item", "nonzero", "tolist"], ""),
    **dict.fromkeys(["copy", "ravel"], "order"),
    **dict.fromkeys(["argmax", "argmin", "argsort"], "axis"),
    "astype": "dtype copy",
    "cumsum": "axis dtype out",
    "view": "dtype",
    "clip": "min max out",
    "swapaxes": "axis1 axis2",
    "take": "indices axis out",
}
FUNCTIONS = {
    **dict.fromkeys(["concatenate", "stack"], "tup axis"),
    **dict.fromkeys(["empty_like", "zeros_like"], "a dtype"),
    "angle": "z",
    "arange": "start stop step dtype",
    "bincount": "x weights minlength",
    "flatnonzero": "a",
    "median": "a axis",
    "roll": "a shift axis",
    "searchsorted": "a v side",
    "unravel_index": "indices dims",
    "where": "condition x y",
}
UFUNCS = "abs add conj cos divide exp floor hypot isfinite log maximum minimum multiply rint sin sqrt subtract"
ATOMIC_TYPES = "int32 int64 uint32 uint64 float16 float32 float64"
ALIGNMENT = 512
VIEWS = "__getitem__ getattr ravel reshape view"
UNCAPTURABLE = "bincount flatnonzero item matmul nonzero tolist unravel_index"

SMALL = 20_000  # numbers; a call on fewer costs the host about as much as CuPy's launch of a kernel would

_captured = None  # while a graph is captured, the calls in it
_device = ThreadPoolExecutor(1)
counts = SimpleNamespace(copies=0, waits=0)


def _outside_capture(name):
    if _captured is not None:
        raise RuntimeError(f"{name} is not permitted while a stream is capturing")


def _run(function, *args, **kwargs):
    if function.__name__ in UNCAPTURABLE.split():
        _outside_capture(function.__name__)
        counts.waits += function.__name__ != "matmul"
    operands = [*args, getattr(function, "__self__", None)]
    is_large = any(isinstance(it, np.ndarray) and it.size > SMALL for it in operands)
    is_large = is_large and function.__name__ not in VIEWS.split()
    result = _device.submit(function, *args, **kwargs).result() if is_large else function(*args, **kwargs)
    result = np.asarray(result) if isinstance(result, np.generic) else result
    if _captured is not None:
        _captured.append((partial(function, *args, **kwargs), result))
    return _wrap(result)


def _launch(calls):
    for call, result in calls:
        again = call()
        if result is not None and not np.may_share_memory(again, result):
            result[...] = again


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, tuple | list):
        return type(value)(map(_unwrap, value))
    return value._values if isinstance(value, ndarray) else value


def _wrap(value):
    """Where NumPy gives a scalar, CuPy gives an array with no axes."""
    if isinstance(value, tuple):
        return tuple(map(_wrap, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def offer(function, parameters):
    names = parameters.split()

    def strict(*args, **kwargs):
        if len(args) > len(names) or kwargs.keys() - names:
            raise TypeError(f"{function.__name__} takes only: {parameters}")
        return _run(function, *_unwrap(args), **{name: _unwrap(value) for name, value in kwargs.items()})

    return strict


class ufunc:
    def __init__(self, function):
        self._function = function

    def __call__(self, *operands, out=None):
        if any(isinstance(operand, tuple | list) for operand in operands):
            raise TypeError("Unsupported type <class 'list'>")
        return _run(self._function, *_unwrap(operands), out=_unwrap(out))

    def at(self, a, indices, b):
        if self._function is not np.add or a.dtype.name not in ATOMIC_TYPES.split():
            raise TypeError(f"Only add.at is offered, and only for {ATOMIC_TYPES}")
        _run(np.add.at, *_unwrap((a, indices, b)))


class ndarray(NDArrayOperatorsMixin):
    def __init__(self, values):
        assert values.dtype.kind in "biufc"
        self._values = values

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, function, method, *operands, **options):
        return getattr(ufunc(function), method)(*operands, **options)

    def __getattr__(self, name):
        if name in METHODS:
            return offer(getattr(self._values, name), METHODS[name])
        if name in ("shape", "strides", "dtype", "ndim", "size", "itemsize", "nbytes"):
            return getattr(self._values, name)
        if name in ("T", "real", "imag"):
            return _run(getattr, self._values, name)
        raise AttributeError(name)

    def __setattr__(self, name, value):
        if name in ("real", "imag"):
            getattr(self, name)[...] = value
        else:
            super().__setattr__(name, value)

    def __getitem__(self, index):
        return _run(self._values.__getitem__, _index(index))

    def __setitem__(self, index, value):
        _run(self._values.__setitem__, _index(index), _unwrap(value))
        _current_stream.writes += 1

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def reshape(self, *shape):
        return _run(self._values.reshape, *shape)

    def get(self):
        _outside_capture("A download")
        counts.copies, counts.waits = counts.copies + 1, counts.waits + 1
        return self._values.copy()

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data)


def _index(index):
    """Indices alone may come from the host."""
    parts = index if isinstance(index, tuple) else (index,)
    counts.copies += sum(isinstance(part, np.ndarray | list) for part in parts)
    counts.waits += sum(isinstance(part, ndarray) and part.dtype == bool for part in parts)
    return tuple(part._values if isinstance(part, ndarray) else part for part in parts)


def asarray(a, dtype=None):
    if isinstance(a, ndarray):
        return _run(np.asarray, a._values, dtype)
    _outside_capture("An upload")
    counts.copies += 1
    return ndarray(np.array(a, dtype))


def _filled(byte, shape, dtype=float):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.full(size + ALIGNMENT, byte, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def ones(shape, dtype=float):
    return _run(np.ones, shape, dtype)


zeros, empty = partial(_run, _filled, 0), partial(_run, _filled, 255)  # all bits set is a NaN


def ElementwiseKernel(inputs, outputs, operation, name):
    """The one kernel that the product compiles, with the same indices."""
    assert name == "product"

    def product(left, right, rows, inner, columns, stride, result):
        assert left.dtype == right.dtype == result.dtype
        row, column = np.divmod(np.arange(result.size), columns)
        column += row // rows * stride
        result.flat = sum(left[row * inner + k] * right[column + k * columns] for k in range(inner))
        return result

    return offer(product, "left right rows inner columns stride result")


class PlanCache(dict):
    size = 16

    def get_size(self):
        return self.size

    def set_size(self, size):
        self.size = size


class Stream:
    """Work on a stream is done only when the host waits for it."""

    def __init__(self, non_blocking=False):
        self.ptr = id(self)
        self.writes = self.writes_awaited = 0
        self.queue = []
        streams[self.ptr] = self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def begin_capture(self):
        global _captured
        _captured = []

    def end_capture(self):
        global _captured
        calls, _captured = _captured, None
        return SimpleNamespace(launch=lambda: _device.submit(_launch, calls).result())

    def record(self):
        return SimpleNamespace(writes=self.writes)

    def wait_event(self, event):
        self.writes_awaited = event.writes

    def synchronize(self):
        while self.queue:
            self.queue.pop(0)()


streams = {}
_current_stream = Stream()
gpu = SimpleNamespace(id=0, name=b"Fake 3090", compute_capability="86")

cuda = SimpleNamespace(
    Device=lambda: gpu,
    MemoryPool=lambda allocator: SimpleNamespace(malloc=allocator),
    Stream=Stream,
    using_allocator=nullcontext,
    get_current_stream=lambda: _current_stream,
    runtime=SimpleNamespace(getDeviceProperties=lambda _: {"name": gpu.name}),
)
fft = SimpleNamespace(config=SimpleNamespace(get_plan_cache=PlanCache))
linalg = SimpleNamespace(norm=offer(np.linalg.norm, "x"))
lib = SimpleNamespace(
    stride_tricks=SimpleNamespace(sliding_window_view=offer(np.lib.stride_tricks.sliding_window_view, "x window_shape"))
)
globals().update({name: ufunc(getattr(np, name)) for name in UFUNCS.split()})
globals().update({name: offer(getattr(np, name), parameters) for name, parameters in FUNCTIONS.items()})
