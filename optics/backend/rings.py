"""Two primitives on circles: adding radial profiles to an image, and summing an image over rings.

Each has a compiled form for the CPU and a plain form in array operations, which a GPU runs. Positions and radii are in
ring widths, so a sample at distance r from a centre lies in ring ⌊r⌋, whose middle is at ⌊r⌋ + 0.5.
"""

import math

import numpy as np

from .arrays import Array, Backend
from .kernels import compiled

GPU_BATCH = 2**24  # the pairs of a centre and a sample that are held at once


def draw_profiles(
    backend: Backend, shape: tuple[int, ...], pitch: np.ndarray, circles: np.ndarray, profiles: np.ndarray
) -> Array:
    """Return the sum of (n, rings) complex `profiles`, each turned about its centre and interpolated linearly.

    `circles` has rows of y, x and radius. `pitch` is the distance between samples along y and x.
    """
    image = backend.xp.zeros(shape, np.complex64)
    padded = np.concatenate([profiles[:, :1], profiles, 0 * profiles[:, :1]], axis=1, dtype=np.complex64)
    circles, pitch = circles.astype(np.float32), pitch.astype(np.float32)
    if backend.device == "cpu":
        floats = padded.view(np.float32), image.view(np.float32)
        backend.map(lambda rows: _draw(circles, pitch, *floats, rows.start, rows.stop), backend.shares(shape[0]))
        return image
    for batch in _batches(len(circles), shape):
        _, _, distance, inside = _geometry(backend, shape, pitch, circles[batch])
        at = (distance + 0.5) * inside
        ring, table = at.astype(np.intp), backend.upload(padded[batch])
        flat = ring + backend.xp.arange(len(ring))[:, None, None] * padded.shape[1]
        inner, outer = table.take(flat), table.take(flat + 1)
        image += ((inner + (outer - inner) * (at - ring).astype(np.float32)) * inside).sum(axis=0)
    return image


def ring_moments(backend: Backend, image: Array, pitch: np.ndarray, circles: np.ndarray, rings: int) -> np.ndarray:
    """Return the (n, 3, rings) sums of a real image over each ring, times 1, cos θ and sin θ."""
    sums = np.zeros((len(circles), rings, 3), np.float32)
    circles, pitch = circles.astype(np.float32), pitch.astype(np.float32)
    if backend.device == "cpu":
        image = np.ascontiguousarray(image, np.float32)
        backend.map(lambda some: _gather(circles[some], pitch, image, sums[some]), backend.shares(len(circles)))
        return sums.transpose(0, 2, 1)
    for batch in _batches(len(circles), image.shape):
        dy, dx, distance, inside = _geometry(backend, image.shape, pitch, circles[batch])
        flat = ((distance * inside).astype(np.intp) + backend.xp.arange(len(dy))[:, None, None] * rings).ravel()
        values = image * inside
        for moment, factor in enumerate((1, dx / (distance + 1e-6), dy / (distance + 1e-6))):
            total = backend.sum_by(flat, (values * factor).ravel(), len(dy) * rings)
            sums[batch, :, moment] = backend.download(total).reshape(-1, rings)
    return sums.transpose(0, 2, 1)


def _batches(count: int, shape: tuple[int, ...]) -> list[slice]:
    size = max(GPU_BATCH // math.prod(shape), 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def _geometry(backend: Backend, shape: tuple[int, ...], pitch: np.ndarray, circles: np.ndarray) -> tuple[Array, ...]:
    dy = backend.upload(np.arange(shape[0]) * pitch[0] - circles[:, :1])[:, :, None]
    dx = backend.upload(np.arange(shape[1]) * pitch[1] - circles[:, 1:2])[:, None, :]
    distance = backend.xp.hypot(dy, dx)
    return dy, dx, distance, distance < backend.upload(circles[:, 2])[:, None, None]


@compiled
def _chord(circle: np.ndarray, pitch: np.ndarray, row: int, columns: int) -> tuple[float, int, int]:
    """The offset of a row from the circle's centre, and the span of the row's samples that lie inside."""
    dy = np.float32(row) * pitch[0] - circle[0]
    if abs(dy) >= circle[2]:
        return dy, 0, 0  # pyright: ignore[reportReturnType]
    half = math.sqrt(circle[2] ** 2 - dy**2)
    first, last = math.ceil((circle[1] - half) / pitch[1]), math.ceil((circle[1] + half) / pitch[1])
    return dy, min(max(first, 0), columns), min(max(last, 0), columns)


@compiled
def _draw(circles: np.ndarray, pitch: np.ndarray, tables: np.ndarray, image: np.ndarray, top: int, end: int) -> None:
    columns = image.shape[1] // 2
    ring, share = np.empty(columns, np.uint32), np.empty(columns, np.float32)
    for n in range(len(circles)):
        table = tables[n]
        for row in range(top, end):
            dy, first, last = _chord(circles[n], pitch, row, columns)
            line, start, step = image[row, 2 * first :], np.float32(first) * pitch[1] - circles[n, 1], pitch[1]
            for i in range(last - first):  # apart from the look-ups, so that it is vectorised
                dx = start + np.float32(i) * step
                at = np.sqrt(dx * dx + dy * dy) + np.float32(0.5)
                ring[i], share[i] = np.int32(at), at - np.floor(at)
            for i in range(last - first):
                at, outer = 2 * np.int64(ring[i]), share[i]
                line[2 * i] += table[at] + outer * (table[at + 2] - table[at])
                line[2 * i + 1] += table[at + 1] + outer * (table[at + 3] - table[at + 1])


@compiled
def _gather(circles: np.ndarray, pitch: np.ndarray, image: np.ndarray, sums: np.ndarray) -> None:
    columns = image.shape[1]
    ring, across, down = np.empty(columns, np.uint32), np.empty(columns, np.float32), np.empty(columns, np.float32)
    for n in range(len(circles)):
        own = sums[n]
        for row in range(len(image)):
            dy, first, last = _chord(circles[n], pitch, row, columns)
            line, start, step = image[row, first:], np.float32(first) * pitch[1] - circles[n, 1], pitch[1]
            for i in range(last - first):
                dx = start + np.float32(i) * step
                distance = np.sqrt(dx * dx + dy * dy)
                scaled = line[i] / (distance + np.float32(1e-6))
                ring[i], across[i], down[i] = np.int32(distance), scaled * dx, scaled * dy
            for i in range(last - first):
                own[ring[i], 0] += line[i]
                own[ring[i], 1] += across[i]
                own[ring[i], 2] += down[i]
