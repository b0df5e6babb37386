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
    """Return the flat indices and the values of each plane's peaks above bar_y[plane, y] · bar_x[plane, x].

    `pairs` is complex, and holds two real planes in each of its own. The last may be left unused.
    """
    if backend.device == "cpu":
        return _high_values(pairs, bar_y, bar_x)
    planes = unpaired(backend, pairs)[: len(bar_y)]
    is_high = planes > bar_y[:, :, None] * bar_x[:, None, :]
    for axis, shift in ((1, 1), (1, -1), (2, 1), (2, -1)):
        is_high &= planes >= backend.xp.roll(planes, shift, axis)
    high = backend.xp.flatnonzero(is_high)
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
    counts = np.empty((len(bar_y), rows), np.int32)
    for plane in range(len(bar_y)):
        for y in range(rows):
            counts[plane, y] = _count_high(pairs[plane // 2, y], np.float32(plane % 2), bar_y[plane, y], bar_x[plane])
    room, found = counts.sum(), 0
    indices, values = np.empty(room, np.intp), np.empty(room, np.float32)
    for plane, y in zip(*np.nonzero(counts)):  # noqa: B905
        for x in range(columns):
            value = pairs[plane // 2, y, x].imag if plane % 2 else pairs[plane // 2, y, x].real
            if (
                value > bar_y[plane, y] * bar_x[plane, x]
                and found < room
                and _is_peak(pairs[plane // 2], plane % 2, y, x)
            ):
                indices[found], values[found] = (plane * rows + y) * columns + x, value
                found += 1
    return indices[:found], values[:found]


@compiled
def _is_peak(pair: np.ndarray, odd: int, y: int, x: int) -> bool:
    for other in (pair[y - 1, x], pair[(y + 1) % len(pair), x], pair[y, x - 1], pair[y, (x + 1) % pair.shape[1]]):
        step = other - pair[y, x]
        if (step.imag if odd else step.real) > 0:
            return False
    return True


@compiled
def _count_high(line: np.ndarray, odd: np.float32, bar: float, bars: np.ndarray) -> int:
    """Counting is vectorised, and most rows hold nothing."""
    count = np.float32(0)
    for x in range(len(line)):
        count += np.float32(line[x].real + odd * (line[x].imag - line[x].real) > bar * bars[x])
    return int(count)
