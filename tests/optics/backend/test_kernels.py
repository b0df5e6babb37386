"""Each compiled kernel against its plain form, on seeded random arrays."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from holoflow.optics import CPU, pairs_within, radii
from holoflow.optics.backend import fft
from holoflow.optics.backend.patches import exponentials, overlaps_of_patches, spectrum_of_patches
from holoflow.optics.backend.planes import plane_peaks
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


@pytest.mark.parametrize("length", [n for n in range(8, 421) if 30**9 % n == 0] + [540, 2000, 8100])
def test_the_transform_at_every_length(length):
    array = noise(np.random.default_rng(length), length, 9)
    np.testing.assert_allclose(CPU.ifft(array.copy(), (0,)), np.fft.ifft(array, axis=0), atol=1e-6)
    np.testing.assert_allclose(CPU.fft(array.T.copy(), (1,), "forward"), np.fft.fft(array.T) / length, atol=1e-6)


def on_both(gpu, function, *arrays):
    return [backend.download(function(backend, *map(backend.upload, arrays))) for backend in (CPU, gpu)]


def test_exponentials(rng, gpu):
    exponents = rng.uniform(-1, 1, (3, 16)) + 1j * rng.uniform(-20, 20, (3, 16))
    arrays = rng.uniform(-1, 1, (9, 3)), exponents, rng.random((9, 16)), rng.normal(size=(3, 16))
    np.testing.assert_allclose(*on_both(gpu, exponentials, *arrays), rtol=1e-4)


def test_patches_that_overlap_and_wrap_around(rng, gpu):
    side, shape = 8 * rng.integers(1, 3), (3, 20, 36)
    corners, filters = rng.integers((0, -30, -30), (3, 50, 50), (40, 3)), noise(rng, *shape)
    columns, rows, spectrum = noise(rng, 40, 3, side), noise(rng, 40, 3, side), noise(rng, *shape[1:])
    summed = on_both(gpu, spectrum_of_patches, filters, corners, columns[:, 0].copy(), rows[:, 0].copy())
    np.testing.assert_allclose(*summed, atol=2e-3)
    np.testing.assert_allclose(*on_both(gpu, overlaps_of_patches, spectrum, filters, corners, columns, rows), atol=5e-3)


def test_the_peaks_of_a_run_of_planes(rng, gpu):
    shape, planes = (18, 40), rng.integers(4, 8)
    first, step = (np.exp(1j * rng.uniform(1, 9) * radii(shape, (1, 1))) for _ in range(2))
    bars = [rng.uniform(6, 7, (2, planes, side)) for side in shape]
    found, padded = on_both(gpu, lambda *given: plane_peaks(*given, 500), noise(rng, *shape), first, step, *bars)
    assert 20 < found.shape[1] < 500
    np.testing.assert_allclose(found[:, found[0].argsort()], padded[:, padded[1] > 0], atol=1e-3)


def test_pairs_against_a_tree(rng):
    points = rng.uniform(-1, 1, (300, 3)) * rng.uniform(0.5, 12, 3)
    points[:3] = points[3]
    assert sorted(map(tuple, pairs_within(points).T.tolist())) == sorted(KDTree(points).query_pairs(1))


def test_rings_about_centres_in_and_beyond_the_image(rng):
    pitch, shape, rings = rng.uniform(0.7, 1.4, 2), (31, 45), 24
    circles = rng.uniform((-10, -10, 2), (45, 60, rings - 1), (9, 3))
    profiles, image = noise(rng, 9, rings), rng.normal(size=shape).astype(np.float32)
    np.testing.assert_allclose(*(draw_profiles(it, shape, pitch, circles, profiles) for it in (CPU, PLAIN)), atol=1e-4)
    np.testing.assert_allclose(*(ring_moments(it, image, pitch, circles, rings) for it in (CPU, PLAIN)), atol=1e-3)
