# pyright: reportCallIssue=false
"""Two primitives on square patches of periodic planes: adding patches that are a column times a row, and reading them.

Each has a compiled form for the CPU and a plain form in array operations, which a GPU runs. `corners` has a row of
plane, first row and first column for each patch. A patch's side is a multiple of 8.
"""

import numpy as np

from .algebra import product
from .arrays import Array, Backend
from .fft import times
from .kernels import compiled
from .vectors import LANES, load, store


def add_patches(backend: Backend, planes: Array, first: int, corners: Array, columns: Array, rows: Array) -> None:
    """Add the outer product of each (side,) column and row to `planes`, which are numbered from `first`."""
    if backend.device == "cpu":
        _add(planes, first, corners, columns, rows)
    else:
        values = columns[:, :, None] * rows[:, None, :]
        backend.add_at(planes.ravel(), _places(backend, planes, corners, rows.shape[1]).ravel(), values.ravel())


def read_patches(backend: Backend, planes: Array, first: int, corners: Array, columns: Array, sums: Array) -> None:
    """Set `sums` to each (3, side) matrix of `columns` times its patch, for the patches that lie in `planes`."""
    if backend.device == "cpu":
        _read(planes, first, corners, columns, sums)
    else:
        sums[...] = product(backend, columns, planes.ravel().take(_places(backend, planes, corners, columns.shape[2])))


def _places(backend: Backend, planes: Array, corners: Array, side: int) -> Array:
    """The (n, side, side) indices of the patches into all the planes, flattened."""
    y, x = ((corners[:, axis, None] + backend.xp.arange(side)) % planes.shape[axis] for axis in (1, 2))
    return ((corners[:, :1] * planes.shape[1] + y) * planes.shape[2])[:, :, None] + x[:, None, :]


@compiled
def _add(planes: np.ndarray, first: int, corners: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> None:
    (count, height, width), side = planes.shape, rows.shape[1]
    flat, flat_rows = planes.reshape(-1), rows.reshape(-1)
    for n in range(len(corners)):
        plane = corners[n, 0] - first
        if plane < 0 or plane >= count:
            continue
        for j in range(0, side, LANES):
            y, x, part = corners[n, 1] % height, (corners[n, 2] + j) % width, load(flat_rows, n * side + j)
            for i in range(side):
                line = (plane * height + y) * width
                if x + LANES <= width:
                    store(flat, line + x, load(flat, line + x) + times(part, columns[n, i]))
                else:
                    for lane in range(LANES):
                        flat[line + (x + lane) % width] += columns[n, i] * rows[n, j + lane]
                y = y + 1 if y + 1 < height else 0


@compiled
def _read(planes: np.ndarray, first: int, corners: np.ndarray, columns: np.ndarray, sums: np.ndarray) -> None:
    (count, height, width), side = planes.shape, columns.shape[2]
    flat, flat_sums = planes.reshape(-1), sums.reshape(-1)
    zeros, wrapped = np.zeros(LANES, np.complex64), np.empty(LANES, np.complex64)
    for n in range(len(corners)):
        plane = corners[n, 0] - first
        if plane < 0 or plane >= count:
            continue
        for j in range(0, side, LANES):
            y, x = corners[n, 1] % height, (corners[n, 2] + j) % width
            a = b = c = load(zeros, 0)
            for i in range(side):
                line = (plane * height + y) * width
                if x + LANES <= width:
                    part = load(flat, line + x)
                else:
                    for lane in range(LANES):
                        wrapped[lane] = flat[line + (x + lane) % width]
                    part = load(wrapped, 0)
                a, b, c = (
                    a + times(part, columns[n, 0, i]),
                    b + times(part, columns[n, 1, i]),
                    c + times(part, columns[n, 2, i]),
                )
                y = y + 1 if y + 1 < height else 0
            for row, total in enumerate((a, b, c)):
                store(flat_sums, (3 * n + row) * side + j, total)
