# pyright: reportCallIssue=false
"""A single-precision FFT for the CPU, which transforms eight lines at once in SIMD registers.

FFTs are most of a frame's time. SciPy's wheels use only 128-bit registers, and the quicker libraries are under the GPL.
This is Cooley and Tukey's algorithm, decimated in time, for lengths with no prime factor above 5.
"""

import math
from functools import cache

import numpy as np

from .kernels import compiled
from .vectors import LANES, load, load_rows, prefetch, scaled, store, transposed, turned

SIN_3 = math.sin(2 * math.pi / 3)
COS_5, SIN_5 = math.cos(2 * math.pi / 5), math.sin(2 * math.pi / 5)
COS_10, SIN_10 = math.cos(4 * math.pi / 5), math.sin(4 * math.pi / 5)


def suits(array: np.ndarray, axes: tuple[int, ...]) -> bool:
    """Return whether `transform` can take this array."""
    is_plain = array.dtype == np.complex64 and array.flags.c_contiguous and array.flags.writeable and array.size > 0
    return is_plain and all(array.shape[axis] >= LANES and _plan(array.shape[axis], 1) for axis in axes)


def transform(array: np.ndarray, axes: tuple[int, ...], sign: int, normalise: bool) -> np.ndarray:
    """Replace the array by Σ xₙ exp(sign · 2πi n k / N) along each axis, divided by N if asked, and return it."""
    for axis in (each % array.ndim for each in axes):
        length, inner = array.shape[axis], math.prod(array.shape[axis + 1 :])
        _transform(array.reshape(-1), inner, *_plan(length, sign), sign, 1 / length if normalise else 1.0)
    return array


@cache
def _plan(length: int, sign: int) -> tuple[np.ndarray, ...]:
    """The radix of each pass, where each sample goes before the first, and the roots of unity; or nothing."""
    radices, order = [], np.zeros(1, np.intp)
    for radix in (4, 2, 3, 5):
        while length // len(order) % radix == 0:
            radices.append(radix)
            order = (radix * order + np.arange(radix)[:, None]).ravel()
    if len(order) < length:
        return ()
    roots = np.exp(sign * 2j * math.pi * np.arange(length) / length).astype(np.complex64)
    return np.array(radices, np.intp), LANES * np.argsort(order), roots


@compiled
def _transform(
    flat: np.ndarray, inner: int, radices: np.ndarray, places: np.ndarray, roots: np.ndarray, sign: int, scale: float
) -> None:
    """Transform every line whose samples lie `inner` apart."""
    length = len(places)
    memory = np.zeros(LANES * (length + 1), np.complex64)
    work = memory[(-memory.ctypes.data % 64) // 8 :]  # aligned to a cache line
    lines = len(flat) // length
    for first in range(0, lines, LANES):
        start = first // inner * inner * length + first % inner
        if first + LANES <= lines and first % inner + LANES <= inner:  # neighbouring columns
            for n in range(length):
                prefetch(flat, start + n * inner + 2 * LANES - 1)
                store(work, places[n], load(flat, start + n * inner))
            _passes(work, radices, roots, sign)
            for n in range(length):
                store(flat, start + n * inner, scaled(load(work, LANES * n), scale))
        elif first + LANES <= lines and inner == 1:  # rows, read in squares that may overlap
            for corner in range(0, length, LANES):
                n = min(corner, length - LANES)
                square = transposed(load_rows(flat, start + n, length))
                for lane in range(LANES):
                    store(work, places[n + lane], square[lane])
            _passes(work, radices, roots, sign)
            for corner in range(0, length, LANES):
                n = min(corner, length - LANES)
                square = transposed(load_rows(work, LANES * n, LANES))
                for lane in range(LANES):
                    store(flat, start + lane * length + n, scaled(square[lane], scale))
        else:
            rest = np.arange(first, min(first + LANES, lines))
            starts = rest // inner * inner * length + rest % inner
            for lane in range(len(starts)):
                for n in range(length):
                    work[places[n] + lane] = flat[starts[lane] + n * inner] * scale
            _passes(work, radices, roots, sign)
            for lane in range(len(starts)):
                for n in range(length):
                    flat[starts[lane] + n * inner] = work[LANES * n + lane]


@compiled
def times(vector: np.ndarray, root: complex) -> np.ndarray:
    """Return a vector times a complex number."""
    return scaled(vector, root.real) + turned(vector, root.imag)


@compiled
def _passes(work: np.ndarray, radices: np.ndarray, roots: np.ndarray, sign: int) -> None:
    """Join transforms of length `span` into ones that are `radix` times as long, until one is left."""
    length, span = len(roots), 1
    for radix in radices:
        gap, stride = LANES * span, length // (span * radix)
        for k in range(span):
            w1, w2 = roots[k * stride], roots[2 * k * stride]
            w3, w4 = roots[3 * k * stride * (radix > 3)], roots[4 * k * stride * (radix > 4)]
            for at in range(LANES * k, LANES * length, radix * gap):
                a, b = load(work, at), times(load(work, at + gap), w1)
                if radix == 2:
                    store(work, at, a + b)
                    store(work, at + gap, a - b)
                    continue
                c = times(load(work, at + 2 * gap), w2)
                if radix == 3:
                    even, odd = a - scaled(b + c, 0.5), turned(b - c, sign * SIN_3)
                    store(work, at, a + (b + c))
                    store(work, at + gap, even + odd)
                    store(work, at + 2 * gap, even - odd)
                    continue
                d = times(load(work, at + 3 * gap), w3)
                if radix == 4:
                    odd = turned(b - d, sign)
                    store(work, at, (a + c) + (b + d))
                    store(work, at + gap, (a - c) + odd)
                    store(work, at + 2 * gap, (a + c) - (b + d))
                    store(work, at + 3 * gap, (a - c) - odd)
                    continue
                e = times(load(work, at + 4 * gap), w4)
                store(work, at, a + (b + e) + (c + d))
                even = a + scaled(b + e, COS_5) + scaled(c + d, COS_10)
                odd = turned(b - e, sign * SIN_5) + turned(c - d, sign * SIN_10)
                store(work, at + gap, even + odd)
                store(work, at + 4 * gap, even - odd)
                even = a + scaled(b + e, COS_10) + scaled(c + d, COS_5)
                odd = turned(b - e, sign * SIN_10) - turned(c - d, sign * SIN_5)
                store(work, at + 2 * gap, even + odd)
                store(work, at + 3 * gap, even - odd)
        span *= radix
