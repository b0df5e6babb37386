"""The localiser against simulated truth."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.pipeline.localiser import Localiser
from holoflow.rig import ERROR, POSITION, Frame, HoloflowError, Simulation, vectors
from holoflow.simulation import Sensor, Simulator, Spheres, match, score
from tests.support.samples import PUBLISHED, follow, shoot

SHAPE = (384, 448)
RIG = PUBLISHED.varied(z_max_um=120)
UNKNOWN = RIG.varied(particle=None)


def locate_one(rig, frame, **options):
    localiser = Localiser(rig, [frame], **options)
    return localiser, localiser(frame)


def frame_of(spheres, number=0, gain=1.0):
    intensity = Simulator(RIG, SHAPE).intensity(spheres) * gain
    return Frame(number, number / 30, Sensor().expose(intensity, np.random.default_rng(number)))


def spread_out(count, seed=0):
    """Places no closer together than 8 µm sideways."""
    rng = np.random.default_rng(seed)
    corners = rng.permutation([(x, y) for x in range(6, 70, 10) for y in range(6, 60, 10)])[:count]
    return np.column_stack([corners + rng.uniform(0, 2, (count, 2)), rng.uniform(15, 110, count)])


def test_a_dense_frame_gives_its_beads_with_honest_errors():
    shot = shoot(RIG, SHAPE, 150, real=True)
    _, found = locate_one(RIG, shot.frame)
    assert shot.score(found).jaccard > 0.95
    xyz_um = vectors(found.particles, POSITION)
    mine, true = match(xyz_um, shot.truth_um)
    deviations = abs(xyz_um[mine] - shot.truth_um[true]) / vectors(found.particles, ERROR)[mine]
    assert np.median(deviations, axis=0) / 0.675 == pytest.approx(1, abs=0.4)
    assert found.explained > 0.9
    assert found.completeness > 0.95
    assert found.ballistic == pytest.approx(shot.ballistic, abs=0.01)
    assert not found.note


@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    aperture=st.floats(0.15, 0.9),
    oversampling=st.floats(1.0, 3.0),
    rows=st.integers(70, 110),
    columns=st.integers(70, 110),
    behind=st.booleans(),
)
def test_one_set_of_weights_serves_any_rig(aperture, oversampling, rows, columns, behind):
    resolution_um = 0.6328 / (2 * aperture)
    depths_um = np.array([1, 8]) * 0.6328 / (1.33 - (1.33**2 - aperture**2) ** 0.5)
    z_min_um, z_max_um = map(float, -depths_um[::-1] if behind else depths_um)
    rig = RIG.varied(
        numerical_aperture=aperture,
        pixel_pitch_um=20 * resolution_um / oversampling,
        diameter_um=resolution_um,
        index=1.33 + 0.15 / resolution_um,
        z_min_um=z_min_um,
        z_max_um=z_max_um,
    )
    shot = shoot(rig, (round(rows * oversampling), round(columns * oversampling)), 12)
    _, found = locate_one(rig, shot.frame)
    assert shot.score(found, (resolution_um / 3, resolution_um / 3, depths_um[0] / 3)).jaccard > 0.9


def test_the_network_alone_finds_most_beads():
    shot = shoot(RIG, SHAPE, 50)
    _, found = locate_one(RIG, shot.frame, fit=False)
    assert shot.score(found).jaccard > 0.85
    assert np.isnan(found.explained)


def test_a_bead_is_told_from_its_twin_image():
    rig = RIG.varied(z_min_um=-80, z_max_um=80)
    shot = shoot(rig, SHAPE, 30)
    assert shot.score(locate_one(rig, shot.frame)[1]).jaccard > 0.9


@pytest.mark.parametrize(("diameter_um", "index"), [(0.5, 1.45), (1.4, 1.59), (3.0, 1.42), (1.0, 1.0)])
def test_an_undeclared_particle_is_measured(diameter_um, index):
    shot = shoot(RIG.varied(diameter_um=diameter_um, index=index), SHAPE, 30)
    localiser, found = locate_one(UNKNOWN, shot.frame)
    assert shot.score(found).jaccard > 0.9
    assert localiser.rig.particle.diameter_um == pytest.approx(diameter_um, rel=0.05)
    assert localiser.rig.optics.spherical_aberration_rad is None


def test_a_lone_undeclared_sphere_is_one_detection():
    centre_um = np.array([[35.0, 30, 25]])
    localiser, found = locate_one(UNKNOWN, frame_of(Spheres(centre_um, 3.0, 1.42)))
    np.testing.assert_allclose(vectors(found.particles, POSITION), centre_um, atol=0.7)
    assert localiser.rig.particle.diameter_um == pytest.approx(3, rel=0.1)


def test_a_contradicted_particle_costs_nothing_and_is_told():
    shot = shoot(RIG.varied(diameter_um=0.6, index=1.43), SHAPE, 40)
    localiser, found = locate_one(RIG, shot.frame)
    assert shot.score(found).jaccard > 0.95
    assert "contradict" in localiser.notes[0]


def test_spherical_aberration_is_found_and_depths_allow_for_it():
    shot = shoot(RIG.varied(spherical_aberration_rad=5.0, z_min_um=25), SHAPE, 40)
    localiser, found = locate_one(RIG, shot.frame)
    assert localiser.rig.optics.spherical_aberration_rad == pytest.approx(5, abs=0.3)
    assert shot.score(found).z_rms_um < 0.7


def test_particles_that_arrive_late_are_still_estimated():
    empty, xyz_um = frame_of(Spheres(np.empty((0, 3)), 1.0, 1.59)), spread_out(15)
    localiser, found = locate_one(UNKNOWN, empty)
    assert not len(found.particles)
    found = localiser(frame_of(Spheres(xyz_um, 0.7, 1.5), 1))
    assert score(vectors(found.particles, POSITION), xyz_um).jaccard == 1


def test_a_mixture_can_be_told_apart():
    xyz_um, diameter_um = spread_out(30), np.repeat([0.8, 1.4], 15)
    _, found = locate_one(UNKNOWN, frame_of(Spheres(xyz_um, diameter_um, 1.5)))
    mine, true = match(vectors(found.particles, POSITION), xyz_um)
    assert len(mine) == len(found.particles) == 30
    np.testing.assert_allclose(found.particles["diameter_um"][mine], diameter_um[true], atol=0.2)


@pytest.mark.parametrize(("kind", "seed"), [("rod", 1), ("smear", 1), ("smear", 2)])
def test_an_extended_object_is_one_detection(kind, seed):
    xyz_um, angle = spread_out(20), np.random.default_rng(seed).uniform(0, np.pi, 20)
    along = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    rods = Spheres(np.concatenate([xyz_um + um * along for um in (-1.2, -0.4, 0.4, 1.2)]), 0.8, 1.39)
    rig, spheres = (UNKNOWN, rods) if kind == "rod" else (RIG, Spheres(xyz_um, 1.0, 1.59, 1.8 * along))
    _, found = locate_one(rig, frame_of(spheres))
    assert score(vectors(found.particles, POSITION), xyz_um, (0.6, 0.6, 6)).jaccard == 1


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.zeros(SHAPE, np.uint8), "blank"),
        (np.full(SHAPE, 255, np.uint8), "blank"),
        (np.full(SHAPE, np.nan), "blank"),
        (np.random.default_rng(0).poisson(200, SHAPE), "No particle"),
    ],
)
@pytest.mark.parametrize("rig", [RIG, UNKNOWN])
def test_a_frame_with_nothing_in_it_says_why(rig, pixels, cause):
    _, found = locate_one(rig, Frame(0, None, pixels))
    assert not len(found.particles)
    assert cause in found.note


@pytest.mark.parametrize("background", [None, np.ones(SHAPE)])
def test_a_far_too_dense_frame_gives_nothing_false_and_says_why(background):
    shot = shoot(RIG, SHAPE, 900, real=True)
    localiser, found = locate_one(RIG, shot.frame, background=background)
    assert "Dilute" in found.note
    for number in range(1, 6):  # a picture that stands still must not vouch for itself
        assert shot.score(found).false <= 0.1 * len(found.particles) < 9
        found = localiser(Frame(number, None, shot.frame.pixels))


def test_saturation_is_told():
    _, found = locate_one(RIG, frame_of(Spheres(spread_out(30), 1.0, 1.59), gain=3.6))
    assert found.saturated > 0.01
    assert "saturated" in found.note


@pytest.mark.parametrize("flow", ["still", "poiseuille", "shear", "vortex"])
def test_tracks_follow_each_flow_and_spare_the_network(flow):
    simulation = Simulation(rows=SHAPE[0], columns=SHAPE[1], particles=70, flow=flow, speed_um_s=100)
    camera = SimulatedCamera(rig := RIG.model_copy(update={"simulation": simulation}))
    frames = list(islice(camera.frames(), 13))
    result = follow(localiser := Localiser(rig, frames), frames[:-1], camera)
    assert result.score.jaccard > 0.97
    assert result.link_recall >= 0.97
    assert result.link_precision >= 0.99
    localiser.stopwatch.seconds.clear()
    localiser(frames[-1])
    assert "network" not in localiser.stopwatch.seconds


def test_a_long_exposure_is_told_what_would_be_sharp():
    rig = RIG.varied(exposure_s=0.005, frame_rate_hz=30)
    simulation = Simulation(rows=SHAPE[0], columns=SHAPE[1], particles=40, speed_um_s=360)
    frames = list(islice(SimulatedCamera(rig.model_copy(update={"simulation": simulation})).frames(), 3))
    localiser = Localiser(rig, frames)
    assert "1 ms would be sharp" in [localiser(frame) for frame in frames][-1].note


def test_a_dirty_flickering_rig_needs_no_background_and_keeps_a_still_bead():
    rng = np.random.default_rng(3)
    dirt = gaussian_filter(rng.normal(size=SHAPE), 3)
    dirt = np.exp(0.15 * dirt / dirt.std()) * np.linspace(0.6, 1.2, SHAPE[1])
    start_um, step_um = spread_out(12), np.array([[0, 0, 0]] + [[0.15, 0.1, 5.0]] * 11)
    places_um = [start_um + step_um * np.sin(0.9 * number) * [8, 8, 1] for number in range(16)]
    frames = [frame_of(Spheres(it, 1.0, 1.59), n, dirt * rng.uniform(0.7, 1.1)) for n, it in enumerate(places_um)]
    localiser = Localiser(RIG, frames)
    assert localiser.background_kind == "temporal"
    for frame, xyz_um in zip(frames[:4], places_um, strict=False):
        found_um = vectors(localiser(frame).particles, POSITION)
        assert score(found_um, xyz_um).jaccard > 0.9
        assert score(found_um, xyz_um[:1]).hits == 1


@pytest.mark.parametrize(
    ("rig", "shape", "background", "cause"),
    [
        (RIG, (16, 400), None, "too small"),
        (RIG.varied(z_max_um=503_000), SHAPE, None, "micrometres"),
        (RIG, SHAPE, np.ones((10, 20)), "The background is 20 x 10 pixels"),
        (RIG, SHAPE, np.zeros(SHAPE), "black"),
    ],
)
def test_what_cannot_work_is_refused(rig, shape, background, cause):
    with pytest.raises(HoloflowError, match=cause):
        Localiser(rig, [Frame(0, None, np.ones(shape))], background)


def test_a_frame_on_which_plain_rounds_would_jam_is_solved():
    shot = shoot(PUBLISHED, (1024, 1024), 2800)
    assert shot.score(Localiser(PUBLISHED, [shot.frame])(shot.frame)).jaccard > 0.9
