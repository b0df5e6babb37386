"""Objects of every size, index and shape, against a forward model that shares no code with the fit."""

import numpy as np
import pytest

from holoflow.pipeline.localiser import Localiser
from holoflow.rig import ERROR, POSITION, HoloflowError, vectors
from tests.support.exact import OPAQUE, Ellipsoid, ExactScene, rig_of

SHAPE = (192, 224)
TWENTY = rig_of(0.6328, 0.4, 20, 6.9, 1.33, (8, 90))
TEN = rig_of(0.532, 0.25, 10, 6.9, 1.33, (60, 300))
BARE = rig_of(0.532, 1, 1, 6.9, 1.0, (10_000, 16_000))


def located(scene, xyz_um, bodies, rig=None, device="cpu"):
    """The rows of one frame, in the order of the truth, which each must match once."""
    frame = scene.frame(xyz_um, bodies)
    rows = Localiser(rig or scene.rig, [frame], np.ones(scene.shape), device=device)(frame).particles
    nearest = np.linalg.norm(vectors(rows, POSITION)[:, :2] - xyz_um[:, None, :2], axis=2).argmin(axis=1)
    assert sorted(nearest) == list(range(len(rows)))
    return rows[nearest]


def assert_covered(rows, xyz_um, diameter_um, index):
    assert np.mean(abs(vectors(rows, POSITION) - xyz_um) < 3 * vectors(rows, ERROR)) >= 0.9
    assert np.mean(abs(rows["diameter_um"] - diameter_um) > 3 * rows["diameter_error_um"]) <= 0.15
    assert np.mean(abs(rows["refractive_index"] - index) > 3 * rows["refractive_index_error"]) <= 0.15


KINDS = {  # the scene, its spheres, and the worst error in depth and in relative diameter
    "two kinds": (ExactScene(TWENTY, SHAPE), [(1, 1.59), (2, 1.43)] * 6, 0.4, 0.06),
    "tracers": (ExactScene(TEN, SHAPE), [(d, 1.59) for d in np.linspace(4.6, 5.4, 9)], 1, 0.02),
    "ten to one": (ExactScene(TWENTY, SHAPE), [(8, 1.36), *[(0.8, 1.59)] * 6], 0.8, 0.15),
    "absorbing": (ExactScene(TEN, SHAPE), [(d, 1.38 + 0.003j) for d in np.linspace(7, 11, 5)], 2, 0.03),
    "bubbles": (
        ExactScene(rig_of(0.532, 0.06, 2, 6.9, 1.33, (3000, 6000)), SHAPE),
        [(d, 1) for d in (20, 30, 45, 60)],
        30,
        0.02,
    ),
    "spray": (ExactScene(BARE, SHAPE), [(d, 1.33) for d in (20, 35, 70, 140)], 80, 0.07),
    "a millimetre": (
        ExactScene(rig_of(0.532, 1, 1, 10, 1.0, (80_000, 120_000)), (256, 256)),
        [(1000, OPAQUE)],
        1000,
        0.01,
    ),
    "point source": (
        ExactScene(rig_of(0.532, 1, 1, 5.5, 1.0, (4000, 7000), source_distance_um=12_000), SHAPE),
        [(d, OPAQUE) for d in (15, 20, 25, 30)],
        25,
        0.05,
    ),
    "clear, by a point source": (
        ExactScene(rig_of(0.532, 1, 1, 5.5, 1.33, (4000, 7000), source_distance_um=12_000), SHAPE),
        [(d, 1.34) for d in (15, 20, 25, 30)],
        25,
        0.05,
    ),
    "LED": (ExactScene(TWENTY, SHAPE, source_spread_rad=0.007), [(1, 1.59)] * 9, 1, 0.08),
    "near focus": (ExactScene(TWENTY.varied(z_min_um=7, z_max_um=16), SHAPE), [(3, 1.43)] * 4, 0.8, 0.05),
    "small": (ExactScene(rig_of(0.447, 0.9, 60, 6.9, 1.33, (3, 12)), SHAPE), [(0.3, 1.59)] * 4, 0.3, 0.15),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_sphere_is_found_once_with_its_own_size(kind):
    scene, spheres, depth_um, size = KINDS[kind]
    xyz_um = scene.places(len(spheres), np.random.default_rng(1))
    rows, (diameter_um, index) = located(scene, xyz_um, spheres), np.array(spheres, complex).real.T
    assert (rows["is_sphere"] == 1).all()
    np.testing.assert_allclose(rows["z_um"], xyz_um[:, 2], atol=depth_um)
    np.testing.assert_allclose(rows["diameter_um"], diameter_um, rtol=size)
    assert_covered(rows, xyz_um, diameter_um, index)
    assert np.isnan(rows["refractive_index"][np.isnan(index)]).all()


def test_many_small_beads_are_sized_by_their_common_index():
    scene, rng = ExactScene(TWENTY, (256, 256)), np.random.default_rng(2)
    xyz_um, diameter_um = scene.places(64, rng), rng.uniform(0.8, 1.2, 64)
    rows = located(scene, xyz_um, [(each, 1.59) for each in diameter_um])
    assert np.quantile(abs(rows["diameter_um"] / diameter_um - 1), 0.9) < 0.06
    assert_covered(rows, xyz_um, diameter_um, 1.59)


@pytest.mark.parametrize(
    ("length_um", "width_um", "index"), [(5, 1.5, 1.39), (8, 3, 1.38), (18, 1.5, 1.45)], ids=["rod", "cell", "fibre"]
)
def test_another_shape_is_one_row_with_its_length_and_direction(length_um, width_um, index):
    scene, directions_deg = ExactScene(TWENTY, SHAPE), [-60, 10, 45]
    xyz_um = scene.places(4, np.random.default_rng(3), (25, 80))
    rows = located(
        scene, xyz_um, [*(Ellipsoid(length_um, width_um, each, index) for each in directions_deg), (1, 1.59)]
    )
    assert rows["is_sphere"].tolist() == [0, 0, 0, 1]
    assert (abs(vectors(rows, POSITION) - xyz_um) < 3 * vectors(rows, ERROR)).all()
    np.testing.assert_allclose(rows["direction_deg"][:3], directions_deg, atol=6)
    np.testing.assert_allclose(rows["length_um"][:3], length_um, rtol=0.25)
    np.testing.assert_allclose(rows["width_um"][:3], width_um, atol=0.8)
    assert np.isnan(rows["refractive_index"][:3]).all()


def test_a_clump_is_one_row():
    scene, centre_um = ExactScene(TWENTY, SHAPE), np.array([[38.0, 30, 50]])
    frame = scene.frame(centre_um + np.array([[-1, -0.6, 0], [1, -0.6, 0], [0, 1.15, 0]]), [(2, 1.43)] * 3)
    (row,) = Localiser(TWENTY, [frame], np.ones(SHAPE))(frame).particles
    assert row["is_sphere"] == 0
    np.testing.assert_allclose([row[name] for name in POSITION[:2]], centre_um[0, :2], atol=0.5)
    assert abs(row["z_um"] - 50) < 3 * row["z_error_um"]


def test_sizes_are_refined_along_tracks():
    scene, spheres = ExactScene(TWENTY, SHAPE), [(1, 1.59), (2, 1.43)] * 4
    xyz_um = scene.places(8, np.random.default_rng(4))
    frames = [scene.frame(xyz_um + np.array([0.2 * n, 0, 0]), spheres, n, electrons=300) for n in range(6)]
    localiser = Localiser(TWENTY, frames, np.ones(SHAPE))
    first, *_, last = (np.sort(localiser(frame).particles, order="particle") for frame in frames)
    assert first["particle"].tolist() == last["particle"].tolist()
    assert len(last) == 8
    assert (last["diameter_error_um"] < first["diameter_error_um"]).all()


def test_a_gpu_fits_spheres_and_outlines_as_the_cpu_does(gpu):
    scene = ExactScene(TWENTY, (96, 112))
    xyz_um, bodies = (
        scene.places(3, np.random.default_rng(5), (15, 50)),
        [(3, 1.43), (1, 1.59), Ellipsoid(5, 1.5, 30, 1.39)],
    )
    on_gpu, on_cpu = (located(scene, xyz_um, bodies, device=device) for device in ("cuda", "cpu"))
    for name in (*POSITION, "diameter_um", "is_sphere"):
        np.testing.assert_allclose(on_gpu[name], on_cpu[name], atol=0.1)


def test_a_large_declared_particle_is_told_from_a_length_in_nanometres():
    assert rig_of(0.532, 1, 1, 6.9, 1.0, (1e4, 2e4), particle=(500, 1.33)).particle.diameter_um == 500
    with pytest.raises(HoloflowError, match="nanometres"):
        rig_of(0.532, 0.4, 20, 3.45, 1.33, (3, 80), particle=(500, 1.59))
    with pytest.raises(HoloflowError, match="source_distance_um"):
        rig_of(0.532, 1, 1, 5.5, 1.0, (4000, 7000), source_distance_um=12)
