"""Ordinary mistakes and mishaps, on default settings. Each gives the right particles, or names its cause."""

import re

import numpy as np
import pytest

from holoflow.pipeline.localiser import Localiser
from holoflow.rig import ERROR, POSITION, Frame, vectors
from holoflow.simulation import match
from tests.support.exact import ExactScene, rig_of

SHAPE, BEAD = (192, 224), (1, 1.59)
RIG = rig_of(0.6328, 0.4, 20, 6.9, 1.33, (3, 83), BEAD)
SCENE, EMPTY = ExactScene(RIG, SHAPE), np.ones(SHAPE)


def right_share(found, xyz_um):
    """The share of the rows that are real particles within three stated errors, and the share of those found."""
    rows = found.particles
    mine, true = match(vectors(rows, POSITION), xyz_um)
    right = (abs(vectors(rows, POSITION)[mine] - xyz_um[true]) <= 3 * vectors(rows, ERROR)[mine]).all(axis=1).sum()
    return right / len(rows) if len(rows) else 1, right / len(xyz_um)


def run(rig, xyz_um, bodies=None, scene=SCENE):
    frame = scene.frame(xyz_um, bodies or [BEAD] * len(xyz_um))
    localiser = Localiser(rig, [frame], EMPTY)
    found = localiser(frame)
    return found, " ".join([*localiser.notes, found.note])


def drifting(count, frames, scene=SCENE):
    start_um = scene.places(count, np.random.default_rng(0), (15, 80))
    places_um = [start_um + np.array([0.3, 0.1, 0]) * number for number in range(frames)]
    return places_um, [scene.frame(each, [BEAD] * count, number) for number, each in enumerate(places_um)]


@pytest.mark.parametrize("count", [9, 64])
@pytest.mark.parametrize("particle", [RIG.particle, None], ids=["declared", "undeclared"])
@pytest.mark.parametrize("sides", [(-1,), (1, -1)], ids=["beyond the focus", "focus inside"])
def test_beads_across_the_focal_plane_are_not_mirrored(sides, particle, count):
    xyz_um = SCENE.places(count, np.random.default_rng(1), (12, 80))
    xyz_um[:, 2] *= np.resize(sides, count)
    found, told = run(RIG.model_copy(update={"particle": particle}), xyz_um)
    # Undeclared polystyrene there makes the fringes of gas bubbles here, so the frames cannot settle it.
    assert min(right_share(found, xyz_um)) >= 0.9 or (particle is None and "wrong sign" in told)
    assert "across the focal plane" in told


def test_a_range_about_the_focus_gives_every_bead_its_sign():
    xyz_um = SCENE.places(49, np.random.default_rng(2), (-40, 40))
    found, _ = run(RIG.varied(z_min_um=-40, z_max_um=40), xyz_um)
    assert min(right_share(found, xyz_um)) >= 0.95


@pytest.mark.parametrize("depths_um", [(3, 40), (45, 83), (0.003, 0.083)], ids=["deeper", "nearer", "millimetres"])
def test_beads_beyond_the_depths_are_told_with_the_range_that_holds_them(depths_um):
    xyz_um = SCENE.places(16, np.random.default_rng(3), (10, 83))
    found, told = run(RIG.varied(z_min_um=depths_um[0], z_max_um=depths_um[1]), xyz_um)
    low_um, high_um = map(float, re.search(r"z_min_um = ([\d.]+) and z_max_um = ([\d.]+)", told).groups())
    assert np.mean((xyz_um[:, 2] > low_um) & (xyz_um[:, 2] < high_um)) >= 0.85
    assert high_um < 150
    assert not found.completeness > 0.85
    assert right_share(found, xyz_um)[0] >= 0.9


@pytest.mark.parametrize("mistake", [{"wavelength_um": 0.45}, {"pixel_pitch_um": 4.8}])
def test_frames_that_contradict_the_rig_name_the_wavelength_and_the_pixel(mistake):
    _, told = run(RIG.varied(**mistake), SCENE.places(16, np.random.default_rng(4), (15, 55)))
    assert "wavelength_um" in told
    assert "pixel_pitch_um" in told


@pytest.mark.parametrize("aberration_rad", [0.8, 3])
def test_the_aberration_of_a_dilute_sample_is_found_or_within_the_errors(aberration_rad):
    places_um, frames = drifting(6, 2, ExactScene(RIG, SHAPE, aberration_rad))
    localiser = Localiser(RIG, frames, EMPTY)
    for frame, xyz_um in zip(frames, places_um, strict=True):
        found = localiser(frame)
        assert right_share(found, xyz_um) == (1, 1)
        assert (found.particles["z_error_um"] < 0.6).all()


@pytest.mark.parametrize("looks_ahead", [True, False], ids=["file", "live"])
def test_a_bubble_in_the_first_frame_or_a_later_one_costs_no_bead(looks_ahead):
    places_um, frames = drifting(12, 6)
    for number in (0, 4):
        places_um[number] = np.vstack([places_um[number], [38, 33, 70]])
        frames[number] = SCENE.frame(places_um[number], [*[BEAD] * 12, (9, 1.0)], number)
    localiser = Localiser(RIG.varied(particle=None), frames if looks_ahead else frames[:1], EMPTY)
    for frame, xyz_um in zip(frames, places_um, strict=True):
        found = localiser(frame)
        assert min(right_share(found, xyz_um)) >= 0.84
        assert (found.particles["diameter_um"] > 8).sum() == len(xyz_um) - 12


def test_a_sample_that_changes_is_estimated_again():
    xyz_um = SCENE.places(12, np.random.default_rng(5), (15, 80))
    frames = [SCENE.frame(xyz_um, [BEAD if number < 2 else (0.5, 1.5)] * 12, number) for number in range(8)]
    localiser = Localiser(RIG.varied(particle=None), frames[:1], EMPTY)
    *_, last = map(localiser, frames)
    assert right_share(last, xyz_um) == (1, 1)
    assert localiser.rig.particle.diameter_um == pytest.approx(0.5, rel=0.3)


@pytest.mark.parametrize("at", [0, 2])
def test_a_saturated_frame_leaves_the_background_as_it_was(at):
    places_um, frames = drifting(9, 5)
    beam = np.linspace(0.4, 1, SHAPE[1])
    frames = [
        Frame(n, None, (each.pixels * beam * (2.5 if n == at else 1)).clip(0, 4095)) for n, each in enumerate(frames)
    ]
    localiser = Localiser(RIG, frames[:1])
    *_, last = map(localiser, frames)
    assert right_share(last, places_um[-1]) == (1, 1)
    assert np.corrcoef(localiser.background.mean(axis=0), beam)[0, 1] > 0.99


@pytest.mark.parametrize("factor", [0.05, 4])
def test_a_change_of_exposure_keeps_a_given_background_and_the_particle(factor):
    places_um, frames = drifting(9, 6)
    localiser = Localiser(RIG.varied(particle=None), frames[:1], EMPTY)
    estimate = localiser.estimator.current
    for number, (frame, xyz_um) in enumerate(zip(frames, places_um, strict=True)):
        found = localiser(Frame(number, None, frame.pixels * (factor if number else 1)))
        assert right_share(found, xyz_um) == (1, 1)
    assert localiser.background_kind == "given"
    assert localiser.estimator.current is estimate


@pytest.mark.parametrize("seed", range(10))
def test_rows_are_right_or_the_cause_is_named(seed):
    rng = np.random.default_rng(seed)
    wavelength_um, aperture = rng.uniform(0.44, 0.66), rng.uniform(0.2, 0.6)
    spot_um, focus_um = wavelength_um / (2 * aperture), 2.66 * wavelength_um / aperture**2
    depths_um = np.array([1.5, rng.uniform(5, 9)]) * focus_um
    bead = spot_um * rng.uniform(0.9, 2.8), 1.33 + rng.uniform(0.08, 0.2) / spot_um**0.5
    rig = rig_of(
        wavelength_um,
        aperture,
        20,
        20 * spot_um / rng.uniform(1.2, 2),
        1.33,
        depths_um.tolist(),
        bead if seed % 2 else None,
    )
    mistake = ["none", "mirrored", "shallow", "aberrated", "mixed"][seed % 5]
    scene, count = ExactScene(rig, (144, 160), rng.uniform(1, 3) * (mistake == "aberrated")), rng.integers(5, 16)
    xyz_um = scene.places(count, rng) * (1, 1, -1 if mistake == "mirrored" else 1)
    frame = scene.frame(xyz_um, [(bead[0] * rng.uniform(0.7, 1.4) ** (mistake == "mixed"), bead[1]) for _ in xyz_um])
    stated = rig.varied(z_max_um=float(depths_um.mean())) if mistake == "shallow" else rig
    localiser = Localiser(stated, [frame], np.ones(scene.shape))
    found = localiser(frame)
    right, recall = right_share(found, xyz_um)
    assert right >= 0.9
    assert recall >= 0.8 or "outside the rig file's depths" in found.note
