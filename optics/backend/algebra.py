"""Products and inverses of many small matrices. CuPy's own cannot be recorded in a CUDA graph."""

import math
from functools import cache
from typing import Any

import numpy as np

from .arrays import Array, Backend
from .kernels import compiled

NARROW = 4  # columns; for so few, a call to BLAS for each matrix takes longer than its arithmetic


def product(backend: Backend, left: Array, right: Array) -> Array:
    """Return `left @ right`, where `right` is one matrix, or one for each of those in `left`."""
    if backend.device == "cpu":
        return _products(left, right.swapaxes(1, 2)) if right.ndim == 3 and right.shape[2] <= NARROW else left @ right
    (rows, inner), columns = left.shape[-2:], right.shape[-1]
    result = backend.xp.empty((*left.shape[:-1], columns), left.dtype)
    stride = math.prod(right.shape[1:]) if right.ndim == 3 else 0
    right = right.astype(left.dtype, copy=False)
    return _product_kernel(backend.xp)(left.ravel(), right.ravel(), rows, inner, columns, stride, result)


@compiled
def _products(left: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    result = np.empty((len(left), left.shape[1], right_rows.shape[1]), left.dtype)
    for n in range(len(left)):
        for i in range(left.shape[1]):
            for j in range(right_rows.shape[1]):
                total = left[n, i, 0] * right_rows[n, j, 0]
                for k in range(1, left.shape[2]):
                    total += left[n, i, k] * right_rows[n, j, k]
                result[n, i, j] = total
    return result


@cache
def _product_kernel(cupy: Any) -> Any:
    return cupy.ElementwiseKernel(
        "raw T left, raw T right, int32 rows, int32 inner, int32 columns, int32 stride",
        "T result",
        """
        const long long row = i / columns, column = row / rows * stride + i % columns;
        T sum = T(0);
        for (int k = 0; k < inner; k++) sum += left[row * inner + k] * right[column + k * columns];
        result = sum;
        """,
        "product",
    )


def inverse(matrices: Array) -> Array:
    """Invert (n, size, size) positive definite matrices by Gauss-Jordan elimination, which needs no pivoting here."""
    entries = matrices.transpose(1, 2, 0).copy()
    for k in range(len(entries)):
        column = entries[:, k].copy()
        entries[:, k] = 0
        entries[k, k] = 1
        row = entries[k] / column[k]
        entries -= column[:, None] * row
        entries[k] = row
    return entries.transpose(2, 0, 1).copy()
