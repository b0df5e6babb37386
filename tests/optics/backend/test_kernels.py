"""Each compiled kernel against its plain form, on seeded random arrays."""

from dataclasses import replace

import numpy as np
import pytest

from holoflow.optics import CPU
from holoflow.optics.backend import fft
from holoflow.optics.backend.patches import add_patches, read_patches
from holoflow.optics.backend.planes import high_values, recur
from holoflow.optics.backend.rings import draw_profiles, ring_moments

PLAIN = replace(CPU, device="cuda")  # NumPy, through the array operations that a GPU runs


def noise(rng, *shape):
    return rng.normal(size=(*shape, 2)).astype(np.float32).view(np.complex64)[..., 0]


@pytest.fixture(params=range(4))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("axes", [(-1,), (-2,), (-2, -1)])
def test_the_transform(rng, axes):
    array = noise(rng, 3, *rng.choice([8, 10, 12, 18, 30, 50, 64, 90, 150], 2))
    assert fft.suits(array, axes)
    np.testing.assert_allclose(CPU.fft(array.copy(), axes), np.fft.fftn(array, axes=axes), atol=3e-4)
    np.testing.assert_allclose(CPU.ifft(array.copy(), axes), np.fft.ifftn(array, axes=axes), atol=3e-6)


def test_patches_that_overlap_and_wrap_around(rng, fake_gpu):
    side, shape = 8 * rng.integers(1, 3), (3, 20, 36)
    corners, planes = rng.integers(0, shape, (40, 3)), noise(rng, *shape)
    columns, rows, readers = noise(rng, 40, side), noise(rng, 40, side), noise(rng, 40, 3, side)
    results = []
    for backend in (CPU, fake_gpu):
        added, sums, places = map(backend.upload, (planes.copy(), np.zeros_like(readers), corners))
        add_patches(backend, added, 0, places, backend.upload(columns), backend.upload(rows))
        read_patches(backend, backend.upload(planes), 0, places, backend.upload(readers), sums)
        results.append(np.append(*backend.download_all(added, sums)))
    np.testing.assert_allclose(*results, atol=1e-4)


def test_the_recurrence(rng):
    now, before, copy = noise(rng, 3, 10, 14)
    factor = rng.normal(size=now.shape).astype(np.float32)
    expected = factor * now - before
    recur(CPU, now, before, factor, copy)
    np.testing.assert_allclose([before, copy], [expected, now], atol=1e-5)


def test_the_peaks_above_a_bar(rng):
    pairs, (bar_y, bar_x) = noise(rng, 3, 18, 25), (rng.uniform(1, 1.4, (5, n)).astype(np.float32) for n in (18, 25))
    (places, values), expected = (high_values(backend, pairs, bar_y, bar_x) for backend in (CPU, PLAIN))
    assert len(places) > 20
    np.testing.assert_array_equal([places, values], expected)


def test_rings_about_centres_in_and_beyond_the_image(rng):
    pitch, shape, rings = rng.uniform(0.7, 1.4, 2), (31, 45), 24
    circles = rng.uniform((-10, -10, 2), (45, 60, rings - 1), (9, 3))
    profiles, image = noise(rng, 9, rings), rng.normal(size=shape).astype(np.float32)
    np.testing.assert_allclose(*(draw_profiles(it, shape, pitch, circles, profiles) for it in (CPU, PLAIN)), atol=1e-4)
    np.testing.assert_allclose(*(ring_moments(it, image, pitch, circles, rings) for it in (CPU, PLAIN)), atol=1e-3)
