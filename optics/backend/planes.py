"""Two primitives for sweeping through the planes of a volume. Each has a compiled form and a plain one for a GPU."""

import numpy as np

from .arrays import Array, Backend
from .kernels import compiled


def recur(backend: Backend, now: Array, before: Array, factor: Array, copy: Array) -> None:
    """Copy the complex array `now`, and replace `before` by factor · now - before, where the factor is real."""
    if backend.device == "cpu":
        _recur(
            now.view(np.float32).reshape(-1),
            before.view(np.float32).reshape(-1),
            factor.reshape(-1),
            copy.view(np.float32).reshape(-1),
        )
    else:
        copy[...], before[...] = now, factor * now - before


def high_values(backend: Backend, pairs: Array, bar_y: Array, bar_x: Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices and the values of the voxels above bar_y[plane, y] · bar_x[plane, x], on the host.

    `pairs` is complex, and holds two real planes in each of its own. The last may be left unused.
    """
    if backend.device == "cpu":
        return _high_values(pairs, bar_y, bar_x)
    planes = unpaired(backend, pairs)[: len(bar_y)]
    high = backend.xp.flatnonzero(planes > bar_y[:, :, None] * bar_x[:, None, :])
    return tuple(backend.download_all(high, planes.take(high)))  # pyright: ignore[reportReturnType]


def unpaired(backend: Backend, pairs: Array) -> Array:
    """Return the real planes that are the real and imaginary parts of complex ones, in turn."""
    return backend.xp.stack([pairs.real, pairs.imag], axis=1).reshape(-1, *pairs.shape[1:])


@compiled
def _recur(now: np.ndarray, before: np.ndarray, factor: np.ndarray, copy: np.ndarray) -> None:
    for at in range(len(factor)):
        real, imaginary = now[2 * at], now[2 * at + 1]
        copy[2 * at], copy[2 * at + 1] = real, imaginary
        before[2 * at], before[2 * at + 1] = (
            factor[at] * real - before[2 * at],
            factor[at] * imaginary - before[2 * at + 1],
        )


@compiled
def _high_values(pairs: np.ndarray, bar_y: np.ndarray, bar_x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, rows, columns = pairs.shape
    indices, values = [np.intp(each) for each in range(0)], [np.float32(each) for each in range(0)]
    for plane in range(len(bar_y)):
        for y in range(rows):
            line, bar, bars, count = (
                pairs[plane // 2, y].view(np.float32)[plane % 2 :],
                bar_y[plane, y],
                bar_x[plane],
                0,
            )
            for x in range(columns):  # a count is vectorised, and most rows hold nothing
                count += np.int32(line[2 * x] > bar * bars[x])
            for x in range(columns if count else 0):
                if line[2 * x] > bar * bars[x]:
                    indices.append((plane * rows + y) * columns + x)
                    values.append(line[2 * x])
    return np.array(indices), np.array(values)
