"""Each kind of light and particle, against models that share no code with the simulator."""

import miepython
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from holoflow.rig import Simulation
from holoflow.simulation import Simulator, Spheres
from holoflow.simulation.suspension import diffusion_um2_s
from tests.support.exact import OPAQUE, Ellipsoid, ExactScene, rig_of

SHAPE = (192, 224)
MICROSCOPE = rig_of(0.532, 0.3, 10, 3.45, 1.33, (20, 80))
LENSLESS = rig_of(0.532, 1, 1, 5.5, 1.0, (2000, 5000))
POINT_SOURCE = rig_of(0.532, 1, 1, 5.5, 1.0, (2000, 4000), source_distance_um=10_000)


def misfit(simulated, exact):
    return np.linalg.norm(simulated - exact) / np.linalg.norm(exact - 1)


def with_spread(rig, spread_rad):
    return rig.model_copy(update={"simulation": Simulation(source_spread_rad=spread_rad)})


@pytest.mark.parametrize(
    ("rig", "properties", "body"),
    [
        (MICROSCOPE, {"diameter_um": 3, "index": 1.5, "absorption_index": 0.05}, (3, 1.5 + 0.05j)),
        (MICROSCOPE, {"diameter_um": 6, "index": 1.0}, (6, 1.0)),
        (LENSLESS, {"diameter_um": 60, "index": 1.5, "absorption_index": 1}, (60, 1.5 + 1j)),
        (
            MICROSCOPE,
            {"diameter_um": 1.5, "index": 1.39, "aspect_ratio": 6, "direction_deg": 30},
            Ellipsoid(9, 1.5, 30, 1.39),
        ),
    ],
    ids=["absorbing", "bubble", "opaque", "rod"],
)
def test_each_kind_of_particle(rig, properties, body):
    exact = ExactScene(rig, SHAPE)
    xyz_um = exact.places(1, np.random.default_rng(0))
    simulated = Simulator(rig, SHAPE).intensity(Spheres(xyz_um, **properties))
    assert misfit(simulated, exact.intensity(xyz_um, [body])) < 0.05


def test_a_point_source_magnifies_each_depth_by_its_own_factor():
    exact, simulator = ExactScene(POINT_SOURCE, SHAPE), Simulator(POINT_SOURCE, SHAPE)
    xyz_um = exact.places(4, np.random.default_rng(0))
    simulated = simulator.intensity(Spheres(xyz_um, 30.0, 1.5, absorption_index=1.0))
    assert simulator.in_view(xyz_um).all()
    assert misfit(simulated, exact.intensity(xyz_um, [(30, OPAQUE)] * 4)) < 0.1


def test_a_clear_sphere_under_a_point_source_is_the_sum_of_two_spherical_waves():
    rig, k = rig_of(0.532, 1, 1, 1.5, 1.0, (3000, 5000), source_distance_um=8000), 2 * np.pi / 0.532
    rows, columns = np.indices(SHAPE)
    pixels_um = 1.5 * np.stack([columns, rows, 0 * rows], axis=-1)
    source_um = pixels_um.mean(axis=(0, 1)) + np.array([0, 0, 8000])
    centre_um = source_um + np.array([12, -7, -4000])
    lit_um, rays_um = np.linalg.norm(centre_um - source_um), pixels_um - centre_um
    range_um, direct_um = np.linalg.norm(rays_um, axis=-1), np.linalg.norm(pixels_um - source_um, axis=-1)
    cosines = np.linspace(0.997, 1, 100)
    s1, s2 = miepython.S1_S2(1.02, k * 12 / 2, cosines, norm="wiscombe")
    amplitude = np.interp(rays_um @ (centre_um - source_um) / (range_um * lit_um), cosines, np.conj(s1 + s2) / 2)
    wave = 1j * amplitude * np.exp(1j * k * (lit_um + range_um - direct_um)) * direct_um / (k * range_um * lit_um)
    simulated = Simulator(rig, SHAPE).intensity(Spheres(centre_um[None], 12.0, 1.02))
    assert misfit(simulated, abs(1 + wave) ** 2) < 0.06


def test_an_extended_source_damps_each_depth_by_its_own_blur():
    exact = ExactScene(MICROSCOPE, SHAPE, source_spread_rad=0.01)
    xyz_um = exact.places(4, np.random.default_rng(0))
    spheres, expected = Spheres(xyz_um, 1.0, 1.4), exact.intensity(xyz_um, [(1.0, 1.4)] * 4)
    assert misfit(Simulator(with_spread(MICROSCOPE, 0.01), SHAPE).intensity(spheres), expected) < 0.05
    assert misfit(Simulator(MICROSCOPE, SHAPE).intensity(spheres), expected) > 0.5


def test_an_extended_source_blurs_the_whole_hologram_of_a_strong_scatterer():
    xyz_um = np.array([[38, 33, 60.0]])
    coherent = ExactScene(MICROSCOPE, SHAPE).intensity(xyz_um, [(6, 1.59)])
    simulated = Simulator(with_spread(MICROSCOPE, 0.02), SHAPE).intensity(Spheres(xyz_um, 6.0, 1.59))
    assert misfit(simulated, gaussian_filter(coherent, 0.02 * 60 / MICROSCOPE.pixel_um)) < 0.03


def test_an_empty_cell_is_even_under_any_light():
    simulator = Simulator(with_spread(POINT_SOURCE, 0.001), SHAPE)
    assert (simulator.intensity(Spheres(np.empty((0, 3)), 30.0, 1.5)) == 1).all()


def test_a_rod_has_perrins_friction():
    assert diffusion_um2_s(10 ** (1 / 3)) / diffusion_um2_s(1.0, 10.0) == pytest.approx(1.543, abs=0.001)
