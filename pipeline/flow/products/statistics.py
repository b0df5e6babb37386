"""Values with standard errors. The steps of one particle are not independent, so they count as one cluster."""

from typing import NamedTuple

import numpy as np

SIGNIFICANT = 5  # standard errors
LEAST_CLUSTERS = 5
REPLICATES = 64  # of a bootstrap; they give a standard error to 9%
TINY = 1e-30


class Estimate(NamedTuple):
    """A value and its standard error. Either is NaN where it is not known."""

    value: float = np.nan
    error: float = np.nan

    @property
    def significant(self) -> bool:
        """Whether the value stands out from zero beyond any doubt."""
        return abs(self.value) > SIGNIFICANT * self.error


def ratio(top: np.ndarray, bottom: np.ndarray, cluster: np.ndarray) -> Estimate:
    """Return Σ top / Σ bottom, with the error that the scatter between clusters gives it. All are (n,)."""
    if not bottom.sum():
        return Estimate()
    value = float(top.sum() / bottom.sum())
    clusters = np.count_nonzero(np.bincount(cluster))
    if clusters < LEAST_CLUSTERS:
        return Estimate(value)
    scatter = np.square(np.bincount(cluster, top - value * bottom)).sum()
    return Estimate(value, float(np.sqrt(scatter * clusters / (clusters - 3)) / abs(bottom.sum())))  # Student's t


def robust_sigma(values: np.ndarray) -> np.ndarray:
    """Return the standard deviation about zero of each column, unmoved by outliers in up to a tenth of the rows."""
    some = values[:: max(1, len(values) // 20_000)]
    return np.quantile(abs(some), 0.9, axis=0) / 1.645 if len(some) else np.zeros(values.shape[1:])


def cluster_signs(cluster: np.ndarray) -> np.ndarray:
    """Return (n, REPLICATES) signs for a wild bootstrap, which are the same throughout a cluster."""
    labels, label = np.unique(cluster, return_inverse=True)
    return np.random.default_rng(0).choice([-1.0, 1.0], (len(labels), REPLICATES))[label]


def independent_count(cluster: np.ndarray) -> float:
    """Return how many independent samples some rows are worth, if those of one cluster are all alike."""
    sizes = np.bincount(cluster).astype(float)
    return float(sizes.sum() ** 2 / (np.square(sizes).sum() + TINY))


def starts(*labels: np.ndarray) -> np.ndarray:
    """Return the rows at which any of the (n,) labels changes, and the first."""
    is_first = np.ones(len(labels[0]), bool)
    is_first[1:] = np.any([each[1:] != each[:-1] for each in labels], axis=0)
    return np.flatnonzero(is_first)


def numbered(*labels: np.ndarray) -> np.ndarray:
    """Number the stretches of rows in which none of the (n,) labels changes."""
    first = starts(*labels)
    return np.repeat(np.arange(len(first)), np.diff(first, append=len(labels[0])))


class BinnedRatio:
    """In each bin, the sum of some values over the sum of their weights, such as distance over time."""

    def __init__(self, bins: int, columns: int) -> None:
        self.samples, self.clusters = np.zeros(bins, int), np.zeros(bins, int)
        self.weight, self._weight2 = np.zeros(bins), np.zeros(bins)
        self._value, self._value2, self._cross = np.zeros((3, bins, columns))

    def add(self, bin_: np.ndarray, cluster: np.ndarray, values: np.ndarray, weight: np.ndarray) -> None:
        """Take in (n, columns) values, with the (n,) bin, cluster and weight of each."""
        bins = len(self.samples)
        key = cluster * bins + bin_
        first = starts(key)  # successive rows mostly share their bin, so this leaves far fewer to sort
        visits, visit = np.unique(key[first], return_inverse=True)
        visit, where = np.repeat(visit, np.diff(first, append=len(key))), visits % bins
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
        """Return the ratios and their errors, (bins, columns). A ratio needs one cluster and an error two."""
        weight = np.where(self.clusters > 0, self.weight, np.nan)[:, None]
        clusters = np.where(self.clusters > 1, self.clusters, np.nan)[:, None]
        ratio = self._value / weight
        scatter = self._value2 - 2 * ratio * self._cross + ratio**2 * self._weight2[:, None]
        return ratio, np.sqrt(np.maximum(scatter, 0) * clusters / (clusters - 1)) / weight
