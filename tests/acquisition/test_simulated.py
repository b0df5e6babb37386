from itertools import islice

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from holoflow.acquisition.simulated import POLYSTYRENE_BEAD, SimulatedCamera
from holoflow.rig import Camera, HoloflowError, Rig, Sample, Simulation
from holoflow.simulation.suspension import Suspension, diffusion_um2_s

CELL_UM, VIEW_UM = (300.0, 200.0), (150.0, 100.0)


def suspension(flow, z_max_um=110, **options):
    simulation = Simulation(particles=5000, flow=flow, speed_um_s=100, **options)
    return Suspension(
        simulation, Sample(medium_index=1.33, z_min_um=10, z_max_um=z_max_um), POLYSTYRENE_BEAD, CELL_UM, VIEW_UM
    )


def step_um(beads, duration_s):
    before_um = beads.xyz_um
    beads.advance(duration_s)
    return beads.xyz_um - before_um


def test_a_still_suspension_diffuses_as_stokes_and_einstein_say():
    assert diffusion_um2_s(1.0) == pytest.approx(0.429, abs=0.001)
    np.testing.assert_allclose(step_um(suspension("still"), 0.1).var(axis=0), 2 * 0.429 * 0.1, rtol=0.04)


@pytest.mark.parametrize(("flow", "profile"), [("poiseuille", [-400, 400, 0]), ("shear", [0, 100, 0])])
def test_the_profile_across_depth(flow, profile):
    beads = suspension(flow)
    height = (beads.xyz_um[:, 2] - 10) / 100
    np.testing.assert_allclose(np.polyfit(height, step_um(beads, 0.1)[:, 0] / 0.1, 2), profile, atol=1)


@pytest.mark.parametrize(("flow", "mean", "corners"), [("pipe", 50, 0), ("duct", 47.7, 1 - np.pi / 4)])
def test_a_pipe_and_a_square_duct_hold_their_beads_and_have_their_mean_speed(flow, mean, corners):
    beads = suspension(flow, channel_depth_um=40)
    assert step_um(beads, 1)[:, 0].mean() == pytest.approx(mean, rel=0.02)
    across_um = beads.xyz_um[:, 1:] - [50, 60]
    assert abs(across_um).max() <= 20
    assert np.mean(np.hypot(*across_um.T) > 20) == pytest.approx(corners, abs=0.01)
    with pytest.raises(HoloflowError, match="must fit the view"):
        suspension(flow, channel_width_um=200)


def test_a_pump_pulses():
    beads = suspension("shear", pulse_um_s=60, pulse_hz=2)
    speeds = [step_um(beads, 0.25)[:, 0].mean() / 0.25 for _ in range(2)]
    assert speeds == pytest.approx((100 + np.array([60, -60]) * 2 / np.pi) / 2, rel=0.03)


def test_each_kind_of_a_mixture_has_its_share_its_spread_and_its_diffusion(small_rig):
    kinds = [{"diameter_um": 1.0, "index": 1.59, "share": 3}, {"diameter_um": 4.0, "index": 1.43}]
    beads = suspension("still", kinds=kinds, size_spread=0.1)
    moved_um, drawn = step_um(beads, 0.1), beads.spheres(0)
    for index, diameter_um, share in [(1.59, 1, 0.75), (1.43, 4, 0.25)]:
        own = drawn.index == index
        found = own.mean(), drawn.diameter_um[own].mean(), drawn.diameter_um[own].std(), moved_um[own].var() / 0.2
        assert found == pytest.approx((share, diameter_um, 0.1 * diameter_um, 0.429 / diameter_um), rel=0.04)
    rig = Rig.from_toml(small_rig.varied(kinds=kinds).to_toml())
    spheres = SimulatedCamera(rig).beads()
    assert set(zip(spheres.diameter_um, spheres.index, strict=True)) == {(1, 1.59), (4, 1.43)}


def test_the_vortex_turns_about_the_middle_of_the_view():
    velocity = suspension("vortex").velocity_um_s(np.array([[75.0, 50, 20], [80, 50, 20], [75, 55, 20]]))
    np.testing.assert_array_equal(np.sign(velocity), [[0, 0, 0], [0, 1, 0], [-1, 0, 0]])


def test_beads_stay_evenly_spread_between_the_walls():
    beads = suspension("vortex", z_max_um=12)
    for _ in range(40):
        beads.advance(0.1)
    counts, _ = np.histogramdd(beads.xyz_um % (*CELL_UM, np.inf), 4, [(0, 300), (0, 200), (10, 12)])
    assert counts.sum() == len(beads.xyz_um) == 20_000
    assert counts.std() < 1.3 * np.sqrt(counts.mean())


def test_one_rig_gives_one_film_and_its_truth(small_rig):
    first, second = (list(islice(SimulatedCamera(small_rig).frames(), 3)) for _ in range(2))
    np.testing.assert_equal([vars(frame) for frame in first], [vars(frame) for frame in second])
    assert (first[2].number, first[2].time_s, first[2].pixels.shape) == (2, 0.1, (96, 128))
    beads, xyz_um = next(SimulatedCamera(small_rig).truth())
    assert len(beads) == len(xyz_um) > 0
    assert (xyz_um[:, :2] < np.array([128, 96]) * small_rig.pixel_um).all()


def test_a_long_exposure_blurs_along_the_flow(small_rig):
    def roughness(exposure_s):
        camera = Camera(pixel_pitch_um=3.45, exposure_s=exposure_s)
        pixels = next(SimulatedCamera(small_rig.model_copy(update={"camera": camera})).frames()).pixels.astype(float)
        return gaussian_filter(pixels, 1.5, order=(0, 1)).std() / gaussian_filter(pixels, 1.5, order=(1, 0)).std()

    assert roughness(0.2) < 0.8 * roughness(0.001)
