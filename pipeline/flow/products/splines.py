"""Tensor-product B-splines on even knots, with difference penalties (P-splines)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.interpolate import NdBSpline

from .statistics import starts


@dataclass(frozen=True)
class SplineBasis:
    """The B-splines of some degrees, on so many intervals along each of d axes of a (d, 2) box."""

    bounds_um: np.ndarray
    intervals: Sequence[int]
    degrees: Sequence[int]

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of coefficients along each axis."""
        return tuple(intervals + degree for intervals, degree in zip(self.intervals, self.degrees, strict=True))

    @property
    def spacing_um(self) -> np.ndarray:
        """The distance between knots along each axis."""
        return np.ptp(self.bounds_um, axis=1) / self.intervals

    def design(self, points_um: np.ndarray) -> sparse.csr_array:
        """Return the value of each B-spline at (n, d) points, as a sparse (n, coefficients) matrix."""
        matrix = NdBSpline.design_matrix(np.ascontiguousarray(points_um), self._knots(), tuple(self.degrees))
        matrix.resize((len(points_um), int(np.prod(self.shape))))
        return sparse.csr_array(matrix)

    def spline(self, coefficients: np.ndarray) -> NdBSpline:
        """Return the function with these flat coefficients. Any further axis of theirs is one of its values."""
        return NdBSpline(self._knots(), coefficients.reshape(self.shape + coefficients.shape[1:]), tuple(self.degrees))

    def _knots(self) -> tuple[np.ndarray, ...]:
        axes = zip(self.bounds_um[:, 0], self.spacing_um, self.intervals, self.degrees, strict=True)
        return tuple(low + spacing * np.arange(-k, n + k + 1) for low, spacing, n, k in axes)


def box_around(points_um: np.ndarray) -> np.ndarray:
    """Return the (d, 2) least and most coordinates of (n, d) points, at least a micrometre apart."""
    low, high = points_um.min(0), points_um.max(0)
    margin_um = np.maximum(1 - (high - low), 0) / 2
    return np.column_stack([low - margin_um, high + margin_um])


def gram(design: sparse.csr_array, weight: np.ndarray) -> np.ndarray:
    """Return the dense Bᵀ W B of a design matrix B. Points in one cell share their B-splines and one product."""
    values, columns = (each.reshape(len(weight), -1) for each in (design.data, design.indices))
    rows = np.flatnonzero(weight)
    rows = rows[np.argsort(columns[rows, 0])]
    total = np.zeros((design.shape[1], design.shape[1]))  # pyright: ignore[reportOptionalSubscript]
    for cell in np.split(rows, starts(columns[rows, 0])[1:]):
        block = values.take(cell, 0)
        used = columns[cell[0]].astype(int)
        total[used[:, None], used] += block.T @ (block * weight[cell, None])
    return total


def along(shape: tuple[int, ...], axis: int, operator: np.ndarray) -> sparse.csr_array:
    """Return the matrix that applies `operator` along one axis of flat coefficients of this shape."""
    before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    i, k, places = np.arange(before)[:, None, None], np.arange(after), np.nonzero(operator)
    rows, columns = (((i * n + j[:, None]) * after + k).ravel() for j, n in zip(places, operator.shape, strict=True))
    values = np.tile(np.repeat(operator[places], after), before)
    return sparse.csr_array((values, (rows, columns)), tuple(before * n * after for n in operator.shape))


@cache
def differences(shape: tuple[int, ...], factors: tuple[float, ...]) -> sparse.csr_array:
    """Return the matrix of first, second and further differences of flat coefficients, each times its factor."""
    orders = [(order, factor) for order, factor in enumerate(factors, 1) if factor]
    parts = [along(shape, a, f * np.diff(np.eye(n), order, axis=0)) for order, f in orders for a, n in enumerate(shape)]
    return sparse.csr_array(sparse.vstack(parts))


@cache
def roughness(shape: tuple[int, ...], factors: tuple[float, ...]) -> sparse.csr_array:
    """Return the quadratic form that sums the squares of those differences."""
    return sparse.csr_array(differences(shape, factors).T @ differences(shape, factors))
