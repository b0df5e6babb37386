"""Points that lie near each other. A tracked frame asks several times, and a k-d tree takes ten times as long."""

import numpy as np

from .kernels import compiled


def pairs_within(points: np.ndarray) -> np.ndarray:
    """Return the (2, m) rows of all pairs of (n, 3) points that are no more than 1 apart, the lower row first."""
    if len(points) < 2:
        return np.empty((2, 0), np.intp)
    # Strips of unit height are laid end to end, so that a point's neighbours lie in two short runs of the order.
    points = np.asarray(points, float)
    length = float(points[:, 0].max() - points[:, 0].min()) + 3
    keys = np.floor(points[:, 1]) * length + points[:, 0]
    return _pairs(points, keys, np.argsort(keys), length)


@compiled
def _pairs(points: np.ndarray, keys: np.ndarray, order: np.ndarray, length: float) -> np.ndarray:
    keys, found, above = keys[order], [0], 0
    for at in range(len(order)):
        while above < len(order) and keys[above] < keys[at] + length - 1:
            above += 1
        for start, last_key in ((at + 1, keys[at] + 1), (above, keys[at] + length + 1)):
            for other in range(start, len(order)):
                if keys[other] > last_key:
                    break
                a, b = order[at], order[other]
                sideways = (points[a, 0] - points[b, 0]) ** 2 + (points[a, 1] - points[b, 1]) ** 2
                if sideways + (points[a, 2] - points[b, 2]) ** 2 <= 1:
                    found.append(min(a, b))
                    found.append(max(a, b))
    return np.array(found)[1:].reshape(-1, 2).T
