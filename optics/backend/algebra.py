"""Products and inverses of many small matrices. CuPy's own cannot be recorded in a CUDA graph."""

import math
from functools import cache
from typing import Any

from .arrays import Array, Backend


def product(backend: Backend, left: Array, right: Array) -> Array:
    """Return `left @ right`, where `right` is one matrix, or one for each of those in `left`."""
    if backend.device == "cpu":
        return left @ right
    (rows, inner), columns = left.shape[-2:], right.shape[-1]
    result = backend.xp.empty((*left.shape[:-1], columns), left.dtype)
    stride = math.prod(right.shape[1:]) if right.ndim == 3 else 0
    right = right.astype(left.dtype, copy=False)
    return _product_kernel(backend.xp)(left.ravel(), right.ravel(), rows, inner, columns, stride, result)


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
    """Invert (size, size, n) positive definite matrices by Gauss-Jordan elimination, which needs no pivoting here."""
    entries = matrices.copy()
    for k in range(len(entries)):
        column = entries[:, k].copy()
        entries[:, k] = 0
        entries[k, k] = 1
        row = entries[k] / column[k]
        entries -= column[:, None] * row
        entries[k] = row
    return entries


def applied(matrices: Array, vectors: Array) -> Array:
    """Return each of (size, size, n) matrices times its own of (size, n) vectors."""
    return (matrices * vectors).sum(axis=1)
