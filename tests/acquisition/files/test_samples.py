"""Rigs and films that differ from the reference one."""

from itertools import islice

import numpy as np
import pytest
from scipy.special import j1

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.optics import Sampling, sphere_spectrum
from holoflow.pipeline import FrameWarning, locate
from holoflow.pipeline.localiser import Localiser
from holoflow.pipeline.localiser.estimate.mean_particle import MeanParticle, nearest_sphere
from holoflow.pipeline.localiser.fit import operators
from holoflow.rig import POSITION, Frame, HoloflowError, Rig, vectors
from holoflow.simulation import Sensor, Simulator, Spheres

pytestmark = pytest.mark.filterwarnings("ignore::holoflow.pipeline.FrameWarning")


def lensless(z_min_um, z_max_um, **particle):
    return Rig.from_tables(
        {
            "optics": {"wavelength_um": 0.532, "numerical_aperture": 1, "magnification": 1},
            "camera": {"pixel_pitch_um": 3.45},
            "sample": {"medium_index": 1, "z_min_um": z_min_um, "z_max_um": z_max_um},
            "particle": particle or None,
        }
    )


def errors_um(intensity, rig, true_um):
    found = locate(Sensor().expose(intensity, np.random.default_rng(0)), rig, np.ones(intensity.shape))
    assert len(found) == len(true_um)
    return abs(found.sort_values("x_um")[list(POSITION)].to_numpy() - true_um).max(axis=0)


def far_field_of_discs(rig, shape, xyz_um, diameter_um):
    """Opaque discs in the Fraunhofer approximation, which shares no code with the model."""
    wavelength_um, field = rig.optics.wavelength_um, np.ones(shape, complex)
    y_um, x_um = np.indices(shape) * rig.pixel_um
    for x, y, z in xyz_um:
        radius_um = np.hypot(x_um - x, y_um - y)
        airy = np.pi * diameter_um * radius_um / (wavelength_um * z)
        wave = np.exp(2j * np.pi * (np.hypot(radius_um, z) - z) / wavelength_um)
        field += 1j * np.pi * diameter_um**2 / (4 * wavelength_um * z) * 2 * j1(airy) / airy * wave
    return abs(field) ** 2


DISCS_UM = np.array([[150.0, 200, 8_200], [310, 450, 9_000], [500, 240, 9_800]])


@pytest.mark.parametrize("most_voxels", [10**7, 200_000], ids=["whole band", "narrowed to fit"])
def test_a_lensless_rig_finds_opaque_discs_in_air(monkeypatch, most_voxels):
    monkeypatch.setattr(operators, "MOST_VOXELS", most_voxels)
    rig = lensless(8_000, 10_000, diameter_um=20, index=1.5)
    assert (errors_um(far_field_of_discs(rig, (192, 200), DISCS_UM, 20), rig, DISCS_UM) < [0.3, 0.3, 50]).all()


def test_a_droplet_in_air_is_not_taken_for_a_weak_lens():
    sampling = Sampling.of(lensless(2_000, 8_000), (256, 256))
    light, k = sampling.light, sampling.ring_k
    droplet = MeanParticle(sampling, sphere_spectrum(light, k, 30, 1.33) * light.transfer(k), k, count=12)
    assert nearest_sphere(droplet, None, 0.0, spots=(7, 10)).particle.index > 1.2


def test_the_limits_lie_above_a_lensless_rig_and_are_checked_first():
    operators.check_size(lensless(20_000, 200_000, diameter_um=50, index=1.33), (2048, 2448))
    operators.check_size(lensless(20_000, 200_000), (2048, 2448))
    for rig, cause in [(lensless(0, 5e6), "micrometres"), (lensless(0, 6e4, diameter_um=2, index=1.5), "voxels")]:
        with pytest.raises(HoloflowError, match=cause):
            operators.check_size(rig, (2048, 2448))


@pytest.mark.parametrize("depths_um", [(-45, -35, -25, -15), (-40, 20, -15, 35)])
def test_particles_are_found_on_either_side_of_the_focal_plane(small_rig, depths_um):
    sample = small_rig.sample.model_copy(update={"z_min_um": -50, "z_max_um": max(depths_um) + 5})
    rig = small_rig.model_copy(update={"sample": sample})
    true_um = np.column_stack([[8, 17, 26, 35], [10, 24, 9, 22], depths_um]).astype(float)
    intensity = Simulator(rig, (96, 128)).intensity(Spheres(true_um, 1.0, 1.59))
    assert (errors_um(intensity, rig, true_um) < [0.05, 0.05, 0.3]).all()


@pytest.fixture(scope="module")
def uneven_film(small_rig):
    film = np.array([frame.pixels for frame in islice(SimulatedCamera(small_rig).frames(), 3)])
    return film * np.linspace(0.3, 1, film.shape[-1])


def test_a_first_frame_of_dark_noise_changes_nothing(uneven_film, small_rig):
    noise = np.random.default_rng(0).poisson(3, uneven_film.shape[1:]) * 16.0
    expected = locate(uneven_film, small_rig)
    found = locate([noise, *uneven_film], small_rig)
    np.testing.assert_allclose(found[list(POSITION)], expected[list(POSITION)], atol=0.01)

    live = Localiser(small_rig, [Frame(0, None, noise)])  # which cannot look ahead
    live(Frame(0, None, noise))
    found_um = vectors(live(Frame(1, None, uneven_film[0])).particles, POSITION)
    np.testing.assert_allclose(found_um, expected.loc[expected["frame"] == 0, list(POSITION)], atol=0.05)


def test_a_damaged_frame_is_told_and_the_rest_goes_on(tmp_path, uneven_film, small_rig):
    for number, picture in enumerate([uneven_film[0], *uneven_film]):
        np.save(tmp_path / f"{number}.npy", picture)
    (tmp_path / "0.npy").write_bytes(b"")
    with pytest.warns(FrameWarning, match="0.npy: it is empty. It counts as lost"):
        assert list(locate(tmp_path, small_rig)["frame"].unique()) == [1, 2, 3]
