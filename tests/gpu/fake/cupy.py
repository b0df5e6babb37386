"""A strict stand-in for CuPy 14, which computes with NumPy.

Its arrays neither mix with NumPy's nor turn into them unasked. It offers only names and parameters that CuPy has:
to use another, check CuPy's reference and add it to the tables here.
"""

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
    **dict.fromkeys(["astype", "view"], "dtype"),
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
    "unravel_index": "indices dims",
    "where": "condition x y",
}
UFUNCS = "abs add conj cos divide exp floor hypot isfinite log maximum minimum multiply rint sin sqrt subtract"
ATOMIC_TYPES = "int32 int64 uint32 uint64 float16 float32 float64"
ALIGNMENT = 512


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
        return _wrap(function(*_unwrap(args), **{name: _unwrap(value) for name, value in kwargs.items()}))

    return strict


class ufunc:
    def __init__(self, function):
        self._function = function

    def __call__(self, *operands, out=None):
        if any(isinstance(operand, tuple | list) for operand in operands):
            raise TypeError("Unsupported type <class 'list'>")
        return _wrap(self._function(*_unwrap(operands), out=_unwrap(out)))

    def at(self, a, indices, b):
        if self._function is not np.add or a.dtype.name not in ATOMIC_TYPES.split():
            raise TypeError(f"Only add.at is offered, and only for {ATOMIC_TYPES}")
        np.add.at(*_unwrap((a, indices, b)))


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
            return ndarray(getattr(self._values, name))
        raise AttributeError(name)

    def __setattr__(self, name, value):
        if name in ("real", "imag"):
            getattr(self, name)[...] = value
        else:
            super().__setattr__(name, value)

    def __getitem__(self, index):
        return _wrap(self._values[_index(index)])

    def __setitem__(self, index, value):
        self._values[_index(index)] = _unwrap(value)
        _current_stream.writes += 1

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[row] for row in range(len(self)))

    def __bool__(self):
        return bool(self._values)

    def __int__(self):
        return int(self._values)

    def __float__(self):
        return float(self._values)

    def reshape(self, *shape):
        return ndarray(self._values.reshape(*shape))

    def get(self):
        return self._values.copy()

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data)


def _index(index):
    """Indices alone may come from the host."""
    parts = index if isinstance(index, tuple) else (index,)
    return tuple(part._values if isinstance(part, ndarray) else part for part in parts)


def asarray(a, dtype=None):
    return ndarray(np.asarray(a._values, dtype) if isinstance(a, ndarray) else np.array(a, dtype))


def _filled(byte, shape, dtype=float):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.full(size + ALIGNMENT, byte, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return ndarray(memory[start : start + size].view(dtype).reshape(shape))


def ones(shape, dtype=float):
    return ndarray(np.ones(shape, dtype))


zeros, empty = partial(_filled, 0), partial(_filled, 255)  # all bits set is a NaN


class Stream:
    """Work on a stream is done only when the host waits for it."""

    def __init__(self, non_blocking=False):
        self.ptr = id(self)
        self.writes = self.writes_awaited = 0
        self.queue = []
        streams[self.ptr] = self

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
    Stream=Stream,
    get_current_stream=lambda: _current_stream,
    runtime=SimpleNamespace(getDeviceProperties=lambda _: {"name": gpu.name}),
)
linalg = SimpleNamespace(inv=offer(np.linalg.inv, "a"))
lib = SimpleNamespace(
    stride_tricks=SimpleNamespace(sliding_window_view=offer(np.lib.stride_tricks.sliding_window_view, "x window_shape"))
)
globals().update({name: ufunc(getattr(np, name)) for name in UFUNCS.split()})
globals().update({name: offer(getattr(np, name), parameters) for name, parameters in FUNCTIONS.items()})
