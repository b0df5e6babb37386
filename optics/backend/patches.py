# pyright: reportCallIssue=false, reportArgumentType=false
"""Primitives on square patches of periodic planes, where each patch is a column times a row.

Each has a compiled form for the CPU and a plain form in array operations, which a GPU runs. `corners` has a row of
plane, first row and first column for each patch. A patch's side is a multiple of 8.
"""

import math
from functools import reduce
from operator import iadd

import numpy as np

from .algebra import product
from .arrays import Array, Backend
from .fft import FFTPlan, plan, transform_lines
from .kernels import compiled
from .vectors import LANES, aligned_zeros, load, multiplied, store, summed, times

SQUARINGS, TERMS = 3, 7  # exp(z) is exp(z / 8) squared three times, and its series gives that to 1e-6 for |z| < 6


def exponentials(backend: Backend, weights: Array, exponents: Array, envelope: Array, factors: Array) -> Array:
    """Return exp(weights @ exponents) · envelope, as (n, side), times each of three real rows of `factors`.

    The (n, 3) weights and the envelope are real, and the (3, side) exponents complex. The result is (n, 3, side).
    """
    if backend.device == "cpu":
        return _exponentials(weights, np.real(exponents).copy(), np.imag(exponents).copy(), envelope, factors)
    return (backend.xp.exp(product(backend, weights.astype(np.complex64), exponents)) * envelope)[:, None] * factors


def spectrum_of_patches(backend: Backend, filters: Array, corners: Array, columns: Array, rows: Array) -> Array:
    """Add each (side,) column times its row to its plane, and return the sum of each plane's FFT times its filter."""
    if backend.device == "cpu":
        arguments = filters, corners, columns, np.ascontiguousarray(rows), *_plans(filters)
        return reduce(iadd, backend.map(lambda some: _spectrum(some, *arguments), backend.deal(len(filters))))
    planes, values = backend.xp.zeros(filters.shape, np.complex64), columns[:, :, None] * rows[:, None, :]
    backend.add_at(planes.ravel(), _places(backend, planes, corners, rows.shape[1]).ravel(), values.ravel())
    return (backend.fft(planes) * filters).sum(axis=0)


def overlaps_of_patches(
    backend: Backend, spectrum: Array, filters: Array, corners: Array, columns: Array, rows: Array
) -> Array:
    """Return the transpose of `spectrum_of_patches`, for three columns and three rows to each patch.

    That is columns @ patch @ rows.T, as (n, 3, 3), where the patches are cut from the FFTs of spectrum · filters.
    """
    if backend.device == "cpu":
        sums = np.empty((len(corners), 3, 3), np.complex64)
        arguments = np.ascontiguousarray(spectrum), filters, corners, columns, rows, *_plans(filters), sums
        backend.map(lambda some: _overlaps(some, *arguments), backend.deal(len(filters)))
        return sums
    planes = backend.fft(spectrum * filters)
    patches = planes.ravel().take(_places(backend, planes, corners, rows.shape[2]))
    return product(backend, product(backend, columns, patches), rows.swapaxes(1, 2))


def _plans(planes: np.ndarray) -> list[FFTPlan]:
    return [plan(length) for length in planes.shape[1:]]


def _places(backend: Backend, planes: Array, corners: Array, side: int) -> Array:
    """The (n, side, side) indices of the patches into all the planes, flattened."""
    y, x = ((corners[:, axis, None] + backend.xp.arange(side)) % planes.shape[axis] for axis in (1, 2))
    return ((corners[:, :1] * planes.shape[1] + y) * planes.shape[2])[:, :, None] + x[:, None, :]


@compiled
def _exponentials(
    weights: np.ndarray, decays: np.ndarray, turns: np.ndarray, envelope: np.ndarray, factors: np.ndarray
) -> np.ndarray:
    count, side = envelope.shape
    result, wave = np.empty((count, 3, side), np.complex64), np.empty(2 * side, np.float32)
    parts, doubled = result.reshape(-1).view(np.float32), np.repeat(factors, 2)
    whole, shrink = np.float32(2 * math.pi), np.float32(0.5**SQUARINGS)
    for n in range(count):
        a, b, c = weights[n, 0], weights[n, 1], weights[n, 2]
        for j in range(side):  # the library's sine and cosine would not be vectorised
            x = shrink * (a * decays[0, j] + b * decays[1, j] + c * decays[2, j])
            y = a * turns[0, j] + b * turns[1, j] + c * turns[2, j]
            y = shrink * (y - whole * np.rint(y / whole))
            real, imaginary = np.float32(1), np.float32(0)
            for term in range(TERMS):
                share = np.float32(1 / (TERMS - term))
                real, imaginary = np.float32(1) + share * (real * x - imaginary * y), share * (real * y + imaginary * x)
            for _ in range(SQUARINGS):
                real, imaginary = real * real - imaginary * imaginary, np.float32(2) * real * imaginary
            wave[2 * j], wave[2 * j + 1] = envelope[n, j] * real, envelope[n, j] * imaginary
        for row in range(3):
            line, factor = parts[2 * side * (3 * n + row) :], doubled[2 * side * row :]
            for j in range(2 * side):
                line[j] = wave[j] * factor[j]
    return result


@compiled
def _spectrum(
    planes: np.ndarray,
    filters: np.ndarray,
    corners: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    down: FFTPlan,
    across: FFTPlan,
) -> np.ndarray:
    _, height, width = filters.shape
    flat, total = aligned_zeros(height * width), aligned_zeros(height * width)
    for plane in planes:
        for n in np.flatnonzero(corners[:, 0] == plane):
            _add(flat, height, width, corners[n, 1], corners[n, 2], columns[n], rows[n])
        transform_lines(flat, 1, across)
        transform_lines(flat, width, down)
        weights = filters[plane].reshape(-1)
        for at in range(len(flat)):
            total[at] += flat[at] * weights[at]
            flat[at] = 0
    return total.reshape(height, width)


@compiled
def _add(flat: np.ndarray, height: int, width: int, top: int, left: int, column: np.ndarray, row: np.ndarray) -> None:
    for j in range(0, len(row), LANES):
        y, x, part = top % height, (left + j) % width, load(row, j)
        for i in range(len(column)):
            if x + LANES <= width:
                store(flat, y * width + x, load(flat, y * width + x) + times(part, column[i]))
            else:
                for lane in range(LANES):
                    flat[y * width + (x + lane) % width] += column[i] * row[j + lane]
            y = y + 1 if y + 1 < height else 0


@compiled
def _overlaps(
    planes: np.ndarray,
    spectrum: np.ndarray,
    filters: np.ndarray,
    corners: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    down: FFTPlan,
    across: FFTPlan,
    sums: np.ndarray,
) -> None:
    (height, width), side, values = spectrum.shape, rows.shape[2], spectrum.reshape(-1)
    flat, lines = aligned_zeros(height * width), np.empty(3 * side, np.complex64)
    lanes, flat_rows = np.empty(LANES, np.complex64), rows.reshape(-1)
    for plane in planes:
        weights = filters[plane].reshape(-1)
        for at in range(len(flat)):
            flat[at] = values[at] * weights[at]
        transform_lines(flat, 1, across)
        transform_lines(flat, width, down)
        for n in np.flatnonzero(corners[:, 0] == plane):
            _read(flat, height, width, corners[n, 1], corners[n, 2], columns[n], lanes, lines)
            for i in range(3):
                for j in range(3):
                    line, row = i * side, (3 * n + j) * side
                    total = multiplied(load(lines, line), load(flat_rows, row))
                    for at in range(LANES, side, LANES):
                        total = total + multiplied(load(lines, line + at), load(flat_rows, row + at))
                    sums[n, i, j] = summed(total)


@compiled
def _read(
    flat: np.ndarray,
    height: int,
    width: int,
    top: int,
    left: int,
    columns: np.ndarray,
    wrapped: np.ndarray,
    lines: np.ndarray,
) -> None:
    """Set `lines` to the three columns times the patch. `wrapped` is room for one vector."""
    side = columns.shape[1]
    for j in range(0, side, LANES):
        y, x = top % height, (left + j) % width
        wrapped[:] = 0
        a = b = c = load(wrapped, 0)
        for i in range(side):
            if x + LANES <= width:
                part = load(flat, y * width + x)
            else:
                for lane in range(LANES):
                    wrapped[lane] = flat[y * width + (x + lane) % width]
                part = load(wrapped, 0)
            a, b, c = a + times(part, columns[0, i]), b + times(part, columns[1, i]), c + times(part, columns[2, i])
            y = y + 1 if y + 1 < height else 0
        store(lines, j, a)
        store(lines, side + j, b)
        store(lines, 2 * side + j, c)
