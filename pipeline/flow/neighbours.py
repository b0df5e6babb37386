"""The nearest few points within a short reach, from a cell list. It is several times as quick as a k-d tree."""

import numpy as np

from .kernels import compiled


def nearest_within(points: np.ndarray, places: np.ndarray, reach: float, count: int) -> np.ndarray:
    """Return the rows of the (n, 3) points nearest to each of (m, 3) places, as (m, count), filled up with -1."""
    columns = np.ascontiguousarray(points.T)
    low = columns.min(1)
    extent = columns.max(1) - low
    side = np.maximum(2 * reach, extent / np.sqrt(len(points)))  # so that a place reaches two cells on each axis
    shape = (extent / side).astype(np.intp) + 1
    i, j, k = ((columns - low[:, None]) / side[:, None]).astype(np.intp)
    cells = (i * shape[1] + j) * shape[2] + k
    nearest = np.full((len(places), count), -1)
    _search(points, cells, low, side, shape, places, float(reach), nearest)
    return nearest


@compiled
def _search(
    points: np.ndarray,
    cells: np.ndarray,
    low: np.ndarray,
    side: np.ndarray,
    shape: np.ndarray,
    places: np.ndarray,
    reach: float,
    nearest: np.ndarray,
) -> None:
    def span(centre: float, axis: int) -> range:
        first, last = (centre - reach - low[axis]) / side[axis], (centre + reach - low[axis]) / side[axis]
        return range(int(min(max(first, 0), shape[axis])), int(min(max(last + 1, 0), shape[axis])))

    # Each cell holds a chain of its points.
    first_in, after = np.full(shape[0] * shape[1] * shape[2], -1), np.full(len(points), -1)
    for point in range(len(points)):
        after[point], first_in[cells[point]] = first_in[cells[point]], point
    squares = np.full(nearest.shape, reach**2)
    for place in range(len(places)):
        x, y, z = places[place, 0], places[place, 1], places[place, 2]
        along_y, along_z = span(y, 1), span(z, 2)
        for i in span(x, 0):
            for j in along_y:
                for k in along_z:
                    point = first_in[(i * shape[1] + j) * shape[2] + k]
                    while point >= 0:
                        square = (points[point, 0] - x) ** 2 + (points[point, 1] - y) ** 2 + (points[point, 2] - z) ** 2
                        row = point
                        for rank in range(nearest.shape[1]):
                            if square < squares[place, rank]:
                                square, squares[place, rank] = squares[place, rank], square
                                row, nearest[place, rank] = nearest[place, rank], row
                        point = after[point]
