"""Copies between the host and a GPU. Each has a fixed cost, so arrays travel together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Generic, TypeVar

import numpy as np

Result = TypeVar("Result")
ALIGNMENT = 16  # bytes, which the widest number needs


@dataclass
class Transfers:
    """How many copies a backend has made either way, and how often and for how long the host has waited for one."""

    copies: int = 0
    waits: int = 0
    waiting_s: float = 0.0  # of processor time, since CUDA spins while it waits


@dataclass(frozen=True)
class Queued(Generic[Result]):
    """Arrays that a device may still be computing, and the function that makes a result of them on the host."""

    arrays: Sequence[Any]
    finish: Callable[..., Result]


def packed(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Return the bytes of host arrays, one after another and each aligned."""
    joined = np.empty(_starts(arrays)[-1], np.uint8)
    for part, array in zip(unpacked(joined, arrays), arrays, strict=True):
        part[...] = array
    return joined


def unpacked(joined: Any, like: Sequence[Any]) -> list[Any]:
    """Return views of `packed` bytes, on the host or a device, with the shapes and types of the arrays in `like`."""
    return [
        joined[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
        for start, array in zip(_starts(like), like, strict=False)
    ]


def _starts(arrays: Sequence[Any]) -> list[int]:
    return list(accumulate((-(-array.nbytes // ALIGNMENT) * ALIGNMENT for array in arrays), initial=0))
