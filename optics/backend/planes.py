# pyright: reportCallIssue=false, reportArgumentType=false
"""The peaks of a run of refocused planes, in a compiled form for the CPU and a plain one for a GPU."""

import numpy as np

from .arrays import Array, Backend
from .fft import FFTPlan, plan, transform_lines
from .kernels import compiled
from .vectors import LANES, aligned_zeros


def plane_peaks(
    backend: Backend, spectrum: Array, first: Array, step: Array, bars_y: Array, bars_x: Array, room: int
) -> Array:
    """Return the peaks of the planes Re FFT(spectrum · first · stepᶻ), where `step` has modulus 1.

    `first` and `step` are the same at -k as at k. A peak is no lower than its four neighbours in its plane, and
    above bars_y[i, z, y] · bars_x[i, z, x] for both i. The result has a row of flat indices and one of heights.
    A GPU gives exactly `room` of them, where a height of 0 means none; the CPU gives them all.
    """
    if backend.device == "cpu":
        return _peaks(spectrum, first, step, bars_y, bars_x, *map(plan, spectrum.shape))
    xp = backend.xp
    spectra = xp.empty((bars_y.shape[1], *spectrum.shape), np.complex64)
    xp.multiply(spectrum, first, out=spectra[0])
    for z in range(1, len(spectra)):
        xp.multiply(spectra[z - 1], step, out=spectra[z])
    planes = backend.fft(spectra).real
    least = xp.maximum(*(bars_y[i, :, :, None] * bars_x[i, :, None, :] for i in (0, 1)))
    for axis, shift in ((1, 1), (1, -1), (2, 1), (2, -1)):
        xp.maximum(least, xp.roll(planes, shift, axis), out=least)
    # Unlike `flatnonzero`, this does not wait for the device to say how many there are.
    counted = (planes >= least).ravel().astype(np.int32).cumsum(dtype=np.int32)
    places = xp.searchsorted(counted, xp.arange(1, room + 1, dtype=np.int32))
    heights = planes.ravel().take(places % planes.size) * (places < planes.size)
    return xp.stack([places.astype(np.float64), heights.astype(np.float64)])


@compiled
def _peaks(
    spectrum: np.ndarray,
    first: np.ndarray,
    step: np.ndarray,
    bars_y: np.ndarray,
    bars_x: np.ndarray,
    down: FFTPlan,
    across: FFTPlan,
) -> np.ndarray:
    """One complex transform gives two real planes, the second as its imaginary part."""
    (height, width), count = spectrum.shape, bars_y.shape[1]
    now, before, factor = _first_pairs(spectrum, first, step)
    pair, found = aligned_zeros(height * width), [(0.0, 0.0)]
    parts = pair.view(np.float32)
    for z in range(0, count, 2):
        for row in range(0, height, 4 * LANES):  # a few rows are transformed while they are in the cache
            start, end = row * width, min(row + 4 * LANES, height) * width
            _recur(now[2 * start : 2 * end], before[2 * start : 2 * end], factor[start:end], parts[2 * start : 2 * end])
            transform_lines(pair[start:end], 1, across)
        now, before = before, now
        transform_lines(pair, width, down)
        _gather(parts.reshape(height, 2 * width), z, bars_y, bars_x, found)
    table = np.empty((2, len(found) - 1))
    for at in range(1, len(found)):
        table[0, at - 1], table[1, at - 1] = found[at]
    return table


@compiled
def _first_pairs(spectrum: np.ndarray, first: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, ...]:
    """The spectra of planes 0 and 1 and of planes -2 and -1, and the factor by which each pair follows from two."""
    height, width = spectrum.shape
    now, before = np.empty((height, width), np.complex64), np.empty((height, width), np.complex64)
    factor, mirrored = np.empty((height, width), np.float32), np.empty(width, np.complex64)
    half, half_i = np.complex64(0.5), np.complex64(0.5j)
    for y in range(height):
        mirrored[0] = spectrum[-y, 0]
        for x in range(1, width):
            mirrored[x] = spectrum[-y, width - x]
        for x in range(width):  # a real part is half a field plus half its conjugate
            turn, back = step[y, x], np.conj(step[y, x])
            own = spectrum[y, x] * first[y, x] * (half + half_i * turn)
            other = np.conj(mirrored[x] * first[y, x]) * (half + half_i * back)
            now[y, x], before[y, x] = own + other, own * (back * back) + other * (turn * turn)
            factor[y, x] = np.float32(2) * (turn * turn).real
    return now.reshape(-1).view(np.float32), before.reshape(-1).view(np.float32), factor.reshape(-1)


@compiled
def _recur(now: np.ndarray, before: np.ndarray, factor: np.ndarray, copy: np.ndarray) -> None:
    """Copy `now`, and replace `before` by the next pair, as cos (n + 1)θ = 2 cos θ cos nθ - cos (n - 1)θ."""
    for at in range(len(factor)):
        real, imaginary = now[2 * at], now[2 * at + 1]
        copy[2 * at], copy[2 * at + 1] = real, imaginary
        before[2 * at], before[2 * at + 1] = (
            factor[at] * real - before[2 * at],
            factor[at] * imaginary - before[2 * at + 1],
        )


@compiled
def _gather(pair: np.ndarray, z: int, bars_y: np.ndarray, bars_x: np.ndarray, found: list[tuple[float, float]]) -> None:
    """Append the peaks of planes z and z + 1, whose values alternate along each row of `pair`."""
    (height, length), last = pair.shape, min(z + 1, bars_y.shape[1] - 1)
    one, other = (
        np.repeat(np.minimum(bars_x[0, z], bars_x[0, last]), 2),
        np.repeat(np.minimum(bars_x[1, z], bars_x[1, last]), 2),
    )
    for y in range(height):
        line, high = pair[y], np.int32(0)
        a, b = min(bars_y[0, z, y], bars_y[0, last, y]), min(bars_y[1, z, y], bars_y[1, last, y])
        for at in range(length):  # counting is vectorised, and most rows hold nothing
            high = np.int32(high + (line[at] >= max(a * one[at], b * other[at])))
        for at in range(length if high else 0):
            value, plane, x = line[at], z + at % 2, at // 2
            if value < a * one[at] or value < b * other[at] or plane > last:
                continue
            least = max(bars_y[0, plane, y] * bars_x[0, plane, x], bars_y[1, plane, y] * bars_x[1, plane, x])
            around = max(pair[y - 1, at], pair[(y + 1) % height, at], line[at - 2], line[(at + 2) % length])
            if value >= max(least, around):
                found.append((float((plane * height + y) * (length // 2) + x), float(np.float64(value))))
