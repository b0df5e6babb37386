"""Running sums that give standard errors. The steps of one particle are not independent, so they count as a cluster."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

SIGNIFICANT = 5  # standard errors
LEAST_CLUSTERS = 5


class Estimate(NamedTuple):
    value: float = np.nan
    error: float = np.nan  # one standard error

    @property
    def significant(self) -> bool:
        return abs(self.value) > SIGNIFICANT * self.error


class Sums:
    """Sums of a record's fields, and any smooth function of them with its error."""

    def __init__(self, dtype: np.dtype) -> None:
        self._dtype, size = dtype, dtype.itemsize // 8
        self.clusters, self._total, self._products = 0, np.zeros(size), np.zeros((size, size))

    @property
    def total(self) -> np.void:
        return self._total.view(self._dtype)[0]

    def add(self, records: np.ndarray, cluster: np.ndarray) -> None:
        """`cluster` labels each record; the records of a cluster stand together."""
        if len(records):
            sums = np.add.reduceat(records.view(float).reshape(len(records), -1), starts(cluster))
            self.clusters += len(sums)
            self._total += sums.sum(0)
            self._products += sums.T @ sums

    def merge(self, other: "Sums") -> None:
        self.clusters += other.clusters
        self._total += other._total
        self._products += other._products

    def estimate(self, function: Callable[[np.void], Any]) -> Estimate:
        """By the delta method. It is NaN where the function is undefined."""

        def at(total: np.ndarray) -> float:
            return function(total.view(self._dtype)[0])

        with np.errstate(all="ignore"):
            value = float(at(self._total))
            if self.clusters < LEAST_CLUSTERS or not np.isfinite(value):
                return Estimate(value if np.isfinite(value) else np.nan)
            scatter = self._products - np.outer(self._total, self._total) / self.clusters
            nudge = 1e-6 * np.sqrt(np.diag(self._products)) + 1e-100
            slope = np.array([at(self._total + each) - at(self._total - each) for each in np.diag(nudge)]) / (2 * nudge)
            variance = slope @ scatter @ slope * self.clusters / (self.clusters - 3)  # that of Student's t
            return Estimate(value, float(np.sqrt(np.maximum(variance, 0))))


class BinnedRatio:
    """In each bin, the sum of some values over the sum of their weights, such as distance over time."""

    def __init__(self, bins: int, columns: int) -> None:
        self.samples, self.clusters = np.zeros(bins, int), np.zeros(bins, int)
        self.weight, self._weight2 = np.zeros(bins), np.zeros(bins)
        self._value, self._value2, self._cross = np.zeros((3, bins, columns))

    def add(self, bin_: np.ndarray, cluster: np.ndarray, values: np.ndarray, weight: np.ndarray) -> None:
        bins = len(self.samples)
        visits, visit = np.unique(cluster * bins + bin_, return_inverse=True)
        where = visits % bins
        weight = np.bincount(visit, weight)
        self.samples += np.bincount(bin_, minlength=bins)
        self.clusters += np.bincount(where, minlength=bins)
        self.weight += np.bincount(where, weight, bins)
        self._weight2 += np.bincount(where, weight**2, bins)
        for column, each in enumerate(values.T):
            value = np.bincount(visit, each)
            self._value[:, column] += np.bincount(where, value, bins)
            self._value2[:, column] += np.bincount(where, value**2, bins)
            self._cross[:, column] += np.bincount(where, value * weight, bins)

    def ratios(self) -> tuple[np.ndarray, np.ndarray]:
        """Ratios and their errors, (bins, columns). A ratio needs one cluster and an error two, or they are NaN."""
        weight = np.where(self.clusters > 0, self.weight, np.nan)[:, None]
        clusters = np.where(self.clusters > 1, self.clusters, np.nan)[:, None]
        ratio = self._value / weight
        scatter = self._value2 - 2 * ratio * self._cross + ratio**2 * self._weight2[:, None]
        return ratio, np.sqrt(np.maximum(scatter, 0) * clusters / (clusters - 1)) / weight


def starts(labels: np.ndarray) -> np.ndarray:
    """Where each run of equal labels begins."""
    return np.flatnonzero(np.diff(labels, prepend=labels[:1] - 1))
