# pyright: reportCallIssue=false
"""A single-precision FFT for the CPU, which transforms eight lines at once in SIMD registers.

FFTs are most of a frame's time. SciPy's wheels use only 128-bit registers, and the quicker libraries are under the GPL.
This is Cooley and Tukey's algorithm, decimated in time, for lengths with no prime factor above 5.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from .butterflies import RADICES, butterflies
from .kernels import compiled
from .vectors import LANES, aligned_zeros, load_rows, prefetch, store, transposed


class FFTPlan(NamedTuple):
    """The tables of one transform. Each pass joins transforms of length `span` into ones `radix` times as long."""

    sign: int
    radices: np.ndarray
    places: np.ndarray  # where each sample belongs before the first pass
    firsts: np.ndarray  # the first sample of each butterfly of the first pass
    starts: np.ndarray  # (passes, most butterflies): the first place of each butterfly
    twiddles: np.ndarray  # (passes, length, 4)


def suits(array: np.ndarray, axes: tuple[int, ...]) -> bool:
    """Return whether `transform` can take this array."""
    is_plain = array.dtype == np.complex64 and array.flags.c_contiguous and array.flags.writeable and array.size > 0
    return is_plain and all(array.shape[axis] >= LANES and _radices(array.shape[axis]) for axis in axes)


def transform(array: np.ndarray, axes: tuple[int, ...], sign: int, normalise: bool) -> np.ndarray:
    """Replace the array by Σ xₙ exp(sign · 2πi n k / N) along each axis, divided by N if asked, and return it."""
    for axis in (each % array.ndim for each in axes):
        length, inner = array.shape[axis], math.prod(array.shape[axis + 1 :])
        transform_lines(array.reshape(-1), inner, plan(length, sign, normalise))
    return array


@cache
def plan(length: int, sign: int = -1, normalise: bool = False) -> FFTPlan:
    """Return the plan for a length that `suits`."""
    radices, order = _radices(length), np.zeros(1, np.intp)
    starts, twiddles = np.zeros((len(radices), length), np.intp), np.zeros((len(radices), length), complex)
    for stage, radix in enumerate(radices):
        span = len(order)
        block, k = np.divmod(np.arange(length // radix), span)
        starts[stage, : len(k)] = block * span * radix + k
        twiddles[stage] = np.exp(sign * 2j * math.pi * np.outer(k, np.arange(radix)) / (span * radix)).ravel()
        order = (radix * order + np.arange(radix)[:, None]).ravel()
    twiddles[-1] /= length if normalise else 1
    real, imaginary = np.real(twiddles), np.imag(twiddles)
    parts = np.stack([real, real, -imaginary, imaginary], axis=2).astype(np.float32)
    return FFTPlan(sign, np.array(radices, np.intp), np.argsort(order), order[:: radices[0]].copy(), starts, parts)


@cache
def _radices(length: int) -> tuple[int, ...]:
    """The fewest and most even radices whose product is the length; none if it has a prime factor above 5."""
    if length in RADICES:
        return (length,)
    choices = [(it, *rest) for it in RADICES if length % it == 0 and (rest := _radices(length // it))]
    return min(choices, key=lambda radices: (len(radices), sum(radices), -radices[0]), default=())


@compiled
def transform_lines(flat: np.ndarray, inner: int, plan: FFTPlan) -> None:
    """Transform in place every line whose samples lie `inner` apart. Compiled code can call this."""
    places, length = plan.places, len(plan.places)
    work, lines = aligned_zeros(LANES * length), len(flat) // length
    for first in range(0, lines, LANES):
        start = first // inner * inner * length + first % inner
        if first + LANES <= lines and first % inner + LANES <= inner:  # neighbouring columns
            for n in range(length):
                prefetch(flat, start + n * inner + 2 * LANES - 1)
            _passes(plan, work, flat, start, inner)
        elif first + LANES <= lines and inner == 1:  # rows, read in squares that may overlap
            for corner in range(0, length, LANES):
                n = min(corner, length - LANES)
                square = transposed(load_rows(flat, start + n, length))
                for lane in range(LANES):
                    store(work, LANES * places[n + lane], square[lane])
            _passes(plan, work, work, 0, 0)
            for corner in range(0, length, LANES):
                n = min(corner, length - LANES)
                square = transposed(load_rows(work, LANES * n, LANES))
                for lane in range(LANES):
                    store(flat, start + lane * length + n, square[lane])
        else:
            rest = np.arange(first, min(first + LANES, lines))
            starts = rest // inner * inner * length + rest % inner
            for lane in range(len(starts)):
                for n in range(length):
                    work[LANES * places[n] + lane] = flat[starts[lane] + n * inner]
            _passes(plan, work, work, 0, 0)
            for lane in range(len(starts)):
                for n in range(length):
                    flat[starts[lane] + n * inner] = work[LANES * n + lane]


@compiled
def _passes(plan: FFTPlan, work: np.ndarray, flat: np.ndarray, start: int, inner: int) -> None:
    """Transform the columns of `flat` that begin at `start`; or, if `inner` is 0, what is in its places in `work`."""
    length, span = len(plan.places), 1
    for stage in range(len(plan.radices)):
        radix = plan.radices[stage]
        source = target = work, plan.starts[stage], np.intp(0), np.intp(LANES), span
        if inner and stage == 0:
            source = flat, plan.firsts, start, inner, length // radix
        if inner and span * radix == length:
            target = flat, plan.starts[stage], start, inner, span
        is_twiddled = stage > 0 or radix == length  # the last pass also scales
        butterflies(radix if is_twiddled else -radix, plan.sign, plan.twiddles[stage], source, target, length // radix)
        span *= radix
