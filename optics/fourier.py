"""Moving between grids through their spectra."""

import math
from typing import cast

import scipy.fft

from .backend.arrays import Array, Backend

THREADED_SAMPLES = 200_000  # fewer are not worth another thread


def fast_even(samples: float) -> int:
    """Return the next even length that transforms quickly."""
    return 2 * cast(int, scipy.fft.next_fast_len(math.ceil(samples / 2), real=True))


def resize_wrapped(backend: Backend, array: Array, length: int, axis: int, head: int | None = None) -> Array:
    """Add zeros to, or cut from, a periodic axis after its first `head` samples.

    By default that is the middle, where an FFT keeps its highest frequencies.
    """
    kept = min(length, array.shape[axis])
    head = (kept + 1) // 2 if head is None else head
    shape = list(array.shape)
    shape[axis] = length
    resized = backend.xp.empty(shape, array.dtype)
    source, target = array.swapaxes(0, axis), resized.swapaxes(0, axis)
    target[:head], target[head : length - kept + head] = source[:head], 0
    target[length - kept + head :] = source[len(source) - kept + head :]
    return resized


def synthesise(backend: Backend, spectrum: Array, padded: tuple[int, ...], corner: tuple[int, ...]) -> Array:
    """Sum the plane waves of `spectrum` on a finer grid of `padded` samples, over its first `corner` samples only."""
    columns = backend.ifft(resize_wrapped(backend, spectrum, padded[0], 0), (0,), "forward")[: corner[0]]
    return backend.ifft(resize_wrapped(backend, columns, padded[1], 1), (1,), "forward")[:, : corner[1]]


def analyse(backend: Backend, image: Array, padded: tuple[int, ...], band: tuple[int, ...]) -> Array:
    """Return the adjoint of `synthesise`: the lowest `band` bins of the FFT of `image`, zero-padded to `padded`."""
    rows = backend.fft(resize_wrapped(backend, image, padded[1], 1, head=image.shape[1]), (1,))
    rows = resize_wrapped(backend, rows, band[1], 1)
    columns = backend.fft(resize_wrapped(backend, rows, padded[0], 0, head=image.shape[0]), (0,))
    return resize_wrapped(backend, columns, band[0], 0)


def resample(backend: Backend, image: Array, shape: tuple[int, ...]) -> Array:
    """Return the same area on `shape` samples. A cosine transform mirrors the image, so its edges do not ring."""
    for axis in (1, 0):
        with scipy.fft.set_workers(len(backend.shares(image.size // THREADED_SAMPLES + 1))):
            cosines = backend.transforms.dct(image, axis=axis, norm="forward")
            image = backend.transforms.idct(cosines, n=shape[axis], axis=axis, norm="forward")
    return image
