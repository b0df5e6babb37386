"""The simulator against analytic diffraction and Mie theory."""

import math

import miepython
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import j1

from holoflow.optics import Light, sphere_spectrum
from holoflow.simulation import Sensor, Simulator, Spheres, score
from tests.support.samples import PUBLISHED

RIG = PUBLISHED.varied(magnification=1, pixel_pitch_um=0.05, z_max_um=120)  # pixels too small to blur
LIGHT = Light.of(RIG)


def distances_um(rig, shape, xyz_um):
    y, x = np.indices(shape) * rig.pixel_um
    return np.hypot(x - xyz_um[0], y - xyz_um[1])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(diameter_um=st.floats(0.1, 8), index=st.floats(1.0, 2.0).filter(lambda n: abs(n - 1.33) > 0.005))
def test_the_forward_wave_obeys_the_optical_theorem(diameter_um, index):
    efficiency = miepython.efficiencies_mx(index / 1.33, LIGHT.wavenumber * diameter_um / 2)[0]
    forward = sphere_spectrum(LIGHT, np.zeros(1), diameter_um, index)[0]
    assert -2 * forward.real == pytest.approx(efficiency * math.pi * diameter_um**2 / 4, rel=1e-3)


def test_a_faint_sphere_has_the_rayleigh_gans_spectrum():
    k, radius_um, contrast = np.linspace(0.01, 2, 20), 1.0, 0.001
    q = np.hypot(k, LIGHT.relative_kz(k)) * radius_um
    volume_um3 = 4 * math.pi * radius_um**3 * (np.sin(q) - q * np.cos(q)) / q**3
    expected = 1j * LIGHT.wavenumber * contrast / 1.33 * volume_um3
    np.testing.assert_allclose(sphere_spectrum(LIGHT, k, 2 * radius_um, 1.33 + contrast), expected, rtol=0.03)


def test_a_point_in_focus_is_an_airy_disc():
    rig, shape, centre_um = RIG.varied(numerical_aperture=0.2, z_max_um=300), (160, 240), (5.03, 3.61, 0.0)
    scattered = Simulator(rig, shape).field(Spheres(np.array([centre_um]), 0.05, 1.59)) - 1
    v = Light.of(rig).pupil_k * distances_um(rig, shape, centre_um)
    np.testing.assert_allclose(abs(scattered) / abs(scattered).max(), abs(2 * j1(v) / v), atol=0.02)


def test_a_distant_sphere_sends_the_spherical_wave_of_mie_theory():
    rig, shape, centre_um = RIG.varied(numerical_aperture=0.6, pixel_pitch_um=0.1), (200, 300), (14.2, 9.1, 100.0)
    scattered = Simulator(rig, shape).field(Spheres(np.array([centre_um]), 2.0, 1.45)) - 1
    range_um = np.hypot(distances_um(rig, shape, centre_um), centre_um[2])
    cosines = np.linspace(0.98, 1, 200)
    s1, s2 = miepython.S1_S2(1.45 / 1.33, LIGHT.wavenumber, cosines, norm="wiscombe")
    amplitude = np.interp(centre_um[2] / range_um, cosines, np.conj(s1 + s2) / 2)  # its time runs the other way
    wave = 1j * amplitude * np.exp(1j * LIGHT.wavenumber * (range_um - centre_um[2])) / (LIGHT.wavenumber * range_um)
    assert np.linalg.norm(scattered - wave) < 0.06 * np.linalg.norm(wave)


def test_a_sphere_is_lit_by_the_one_before_it():
    rig = PUBLISHED.varied(z_max_um=60)
    simulator, xyz_um = Simulator(rig, (128, 128)), np.array([[11, 11, 30.0], [11, 11, 41]])

    def beyond_single_scattering(index):
        both, first, second = (
            simulator.field(Spheres(xyz, 1.0, index)) - 1 for xyz in (xyz_um, xyz_um[:1], xyz_um[1:])
        )
        return np.linalg.norm(both - first - second) / np.linalg.norm(first)

    assert beyond_single_scattering(1.59) > 0.05
    assert beyond_single_scattering(1.335) < 0.01


def test_a_smear_is_the_mean_of_the_places_passed():
    simulator, centre_um, smear_um = Simulator(PUBLISHED.varied(z_max_um=60), (96, 128)), [9, 8, 40], [1.5, -1, 2]
    smeared = simulator.field(Spheres(np.array([centre_um]), 1.0, 1.59, np.array([smear_um])))
    places = centre_um + np.linspace(-0.48, 0.48, 25)[:, None] * smear_um
    mean = np.mean([simulator.field(Spheres(place[None], 1.0, 1.59)) for place in places], axis=0)
    assert np.linalg.norm(smeared - mean) < 0.03 * np.linalg.norm(mean - 1)


def test_the_sensor_has_shot_noise_and_saturates():
    sensor = Sensor()
    counts = sensor.expose(np.ones((200, 200)), np.random.default_rng(0)).astype(float)
    assert counts.std() / counts.mean() == pytest.approx(sensor.electrons**-0.5, rel=0.03)
    assert (sensor.expose(np.full((4, 4), 10.0), np.random.default_rng(0)) == 4095 * 16).all()


def test_a_score_pairs_one_to_one():
    true_um = np.array([[0, 0, 0], [10, 0, 0], [20, 0, 0.0]])
    result = score(np.array([[0, 0, 5], [0.5, 0, 0], [10, 0, 7.0]]), true_um)
    assert (result.hits, result.false, result.missed, result.jaccard) == (1, 2, 2, 0.2)
    assert score(true_um[:0], true_um).missed == 3
