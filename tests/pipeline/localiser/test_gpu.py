"""The whole localiser on a GPU, against itself on the CPU."""

from itertools import islice

import numpy as np
import pytest

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.optics import backpropagation
from holoflow.pipeline.bench import time_frames
from holoflow.pipeline.localiser import Localiser
from holoflow.rig import POSITION, Frame, vectors
from tests.support.exact import Ellipsoid, ExactScene, rig_of

EMPTY_CELL = np.full((96, 128), 15_600)


@pytest.fixture(scope="module")
def frames(small_rig):
    return list(islice(SimulatedCamera(small_rig).frames(), 10))


def compare(rig, preview, frames, background=None, fit=True):
    """Returns the GPU's localiser, and how many particles it found in each frame."""
    on_gpu, on_cpu = (Localiser(rig, preview, background, fit, device) for device in ("cuda", "cpu"))
    assert on_gpu.device.startswith("GPU")
    assert on_gpu.background_kind == on_cpu.background_kind
    np.testing.assert_allclose(on_gpu.background, on_cpu.background, rtol=0.01)
    counts = []
    for frame in frames:
        found, expected = on_gpu(frame), on_cpu(frame)
        assert found.note == expected.note
        found_um, expected_um = (vectors(np.sort(it.particles, order="x_um"), POSITION) for it in (found, expected))
        np.testing.assert_allclose(found_um, expected_um, atol=0.05)
        counts.append(len(found_um))
    return on_gpu, counts


@pytest.mark.parametrize("background", [EMPTY_CELL, None], ids=["given", "estimated"])
@pytest.mark.parametrize("fit", [True, False], ids=["fit", "network"])
def test_tracked_frames(gpu, small_rig, frames, background, fit):
    assert min(compare(small_rig, frames, frames[:3], background, fit)[1]) >= 3


def test_an_unknown_particle(gpu, small_rig, frames):
    localiser, counts = compare(small_rig.model_copy(update={"particle": None}), frames, frames[:1], EMPTY_CELL)
    assert localiser.rig.particle.diameter_um == pytest.approx(1, rel=0.2)
    assert counts[0] >= 3


def test_a_mixture_with_a_rod(gpu):
    scene = ExactScene(rig_of(0.6328, 0.4, 20, 3.45, 1.33, (15, 60)), (256, 256))
    bodies, xyz_um = (
        [(1, 1.59), (2, 1.43), (4, 1.38), Ellipsoid(5, 1, 30, 1.42)],
        scene.places(4, np.random.default_rng(0)),
    )
    frames = [scene.frame(xyz_um + 0.1 * number, bodies, number) for number in range(2)]
    localiser, counts = compare(scene.rig, frames, frames, np.ones((256, 256)))
    assert localiser.estimator.current.model == "spheres"
    assert counts == [4, 4]


@pytest.mark.parametrize("background", [EMPTY_CELL, None], ids=["given", "estimated"])
def test_a_tracked_frame_waits_twice_and_makes_six_copies(fake_gpu, small_rig, frames, background):
    counts, seen = fake_gpu.xp.counts, []

    def counted():
        for frame in frames:
            yield frame
            seen.append((counts.waits, counts.copies))

    localiser = Localiser(small_rig, frames, background, device="cuda")
    timing = time_frames(localiser, counted())
    assert np.median(np.diff(seen, axis=0)[3:], axis=0).tolist() == [timing.waits, timing.copies] == [2, 6]


def test_a_search_makes_room_for_all_its_peaks(gpu, small_rig, frames, monkeypatch):
    monkeypatch.setattr(backpropagation, "FIRST_ROOM", 1)
    assert min(compare(small_rig, frames, frames[:1], EMPTY_CELL)[1]) >= 3


def test_a_background_averaged_over_time(gpu, small_rig, frames):
    dirt = np.random.default_rng(0).uniform(0.6, 1.4, EMPTY_CELL.shape)
    dirty = [Frame(frame.number, frame.time_s, frame.pixels * dirt) for frame in frames]
    localiser, counts = compare(small_rig, dirty, dirty[:2])
    assert localiser.background_kind == "temporal"
    assert min(counts) >= 3


@pytest.mark.parametrize("fit", [True, False], ids=["fit", "network"])
def test_empty_blank_and_damaged_frames(gpu, small_rig, frames, fit):
    empty = np.random.default_rng(0).poisson(EMPTY_CELL)
    damaged = frames[0].pixels.astype(float)
    damaged[3, 4] = np.nan
    film = [Frame(number, None, pixels) for number, pixels in enumerate([empty, EMPTY_CELL, damaged])]
    counts = compare(small_rig, frames, film, EMPTY_CELL, fit)[1]
    assert counts[1] == 0
    assert counts[2] >= 3


def test_the_user_is_told_the_runtime(small_rig, frames, trt):
    assert Localiser(small_rig, frames, EMPTY_CELL).device == "GPU (Fake 3090) with TensorRT 11.4.0"
    trt.faults.add("create_execution_context")
    localiser = Localiser(small_rig, frames, EMPTY_CELL)
    assert localiser.device == "GPU (Fake 3090) with PyTorch on the CPU"
    assert "could not start the engine" in localiser.notes[0]
