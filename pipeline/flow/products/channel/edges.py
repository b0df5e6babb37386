"""Where a suspension ends along one coordinate."""

from typing import NamedTuple

import numpy as np

from ..statistics import TINY, starts

STRAY_GAP = 7  # in spacings of independent particles: chance leaves so wide a gap once in a thousand times
MEAN_ROWS = 6  # a mean of so many has less noise than one row, and still follows a bead that touches the wall
OUTER_TRACKS = 10
# How far the wall lies beyond the highest such mean, for each of three lengths: the gap between the outer tracks, a
# Brownian step, and the mean's standard error. These factors and their errors were fitted to random walks at a
# reflecting wall, with 60 to 2000 tracks, and steps from a twentieth to ten times the noise.
BEYOND, BEYOND_ERROR = np.array([0.8, 0.45, -1.45]), np.array([1.2, 0.12, 0.7])


class Edge(NamedTuple):
    """The end of a suspension, with its standard error."""

    value: float
    error: float
    outermost: float  # the furthest row that is no stray
    tracks: float  # how many independent particles the rows are worth, judged by how long those near the edge stay


def upper_edge(values: np.ndarray, track: np.ndarray, noise: float) -> Edge:
    """Find the upper end of (n,) values, in the order of their tracks, that have this standard error.

    Counting suits many particles with large errors, and the nearest approach suits a few with small ones.
    """
    counted = _by_counting(values, track, noise)
    least = float(values.mean()) + 1e-3  # where the stated errors exceed the spread, as in a table with one depth
    counted = counted._replace(value=max(counted.value, least))
    first = starts(track, np.arange(len(values)) // MEAN_ROWS)
    whole = np.diff(first, append=len(values)) == MEAN_ROWS
    windows = values[first[whole, None] + np.arange(MEAN_ROWS)]
    means = windows.mean(1)
    order = np.argsort(-means)
    reach = 3 * noise + STRAY_GAP * 2 * (counted.outermost - np.median(values)) / counted.tracks
    order = order[means[order] <= counted.outermost + reach]
    nearest = order[np.sort(np.unique(track[first][whole][order], return_index=True)[1])[: OUTER_TRACKS + 1]]
    if len(nearest) <= OUTER_TRACKS or whole.sum() * MEAN_ROWS < len(values) / 2:
        return counted
    outer = windows[order[: max(len(order) // 5, OUTER_TRACKS)]]
    over_one, over_three = (np.mean((outer[:, lag:] - outer[:, :-lag]) ** 2) for lag in (1, 3))
    step = np.sqrt(max(over_three - over_one, 0) / 2)
    # Still beads leave a gap as wide as that between them. Diffusing ones close it.
    spacing = np.ptp(means[nearest]) / OUTER_TRACKS
    lengths = np.array([spacing**2 / (spacing + step + TINY), step, noise / np.sqrt(MEAN_ROWS)])
    drift2 = max(over_three - 3 * over_one, 0) / 6  # beads that fly past an open end never linger at it
    error = float(np.sqrt(np.square(BEYOND_ERROR * lengths).sum() + drift2))
    if counted.error < max(noise / 4, error / 3):
        return counted
    return counted._replace(value=max(float(means[nearest[0]] + BEYOND @ lengths), least), error=error)


def _by_counting(values: np.ndarray, track: np.ndarray, noise: float) -> Edge:
    """Count the rows beyond a point just inside the edge, and add the room that they need at the density further in.

    That has no bias from the noise, nor from the gap that a few particles leave by chance.
    """
    order = np.argsort(-values)
    values, track, count = values[order], track[order], len(values)
    stay = np.bincount(track)[track[: count // 5 + 1]].mean()
    outer, inner = count // 20, count // 2
    density = (inner - outer) / (values[outer] - values[inner] + 1e-9)
    first = int(np.argmin(STRAY_GAP * np.arange(inner + 1) + density * values[: inner + 1]))
    start = values[min(first + int(0.8 * stay), inner)] - 3 * noise
    beyond = np.bincount(track[(values >= start) & (values <= values[first] + 3 * noise + stay / density)])
    variance = np.square(beyond).sum() + beyond.sum() ** 2 * stay / (inner - outer + 1)
    return Edge(float(start + beyond.sum() / density), float(np.sqrt(variance) / density), values[first], count / stay)
