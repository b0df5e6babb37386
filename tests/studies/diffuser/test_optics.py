"""The plate and the path, against analytic optics."""

import math

import numpy as np
import pytest
from scipy.special import fresnel

from holoflow.rig import HoloflowError
from holoflow.studies.diffuser.correlation import CorrelationCurve, pearson, predict_curve, shifts_for, simulate_curves
from holoflow.studies.diffuser.ground_glass import Diffuser, in_air, measure_ballistic
from holoflow.studies.diffuser.path import Layout, OpticalPath, centres_um, line_response

GROUND = Diffuser.ground(1.6, 36, 1.5, 0.532)
CLEAR = GROUND.with_ballistic(1)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9, 1])
def test_the_spectrum_shows_the_share_that_was_asked_for(share):
    plate = GROUND.with_ballistic(share).transmission(np.arange(700) * 12.0, np.arange(900) * 12.0)
    assert measure_ballistic(plate) == pytest.approx(share, abs=0.02)


def test_the_surface_has_its_roughness_and_correlation_length_wherever_it_is_sampled():
    y_um, x_um = np.arange(-300, 200) * 17.0, np.arange(-200, 400) * 17.0
    heights_um = GROUND.phase(y_um, x_um) * 0.532 / (2 * math.pi * 0.5)
    assert heights_um.std() == pytest.approx(1.6, rel=0.02)
    assert pearson(heights_um, GROUND.phase(y_um, x_um + 36)) == pytest.approx(1 / math.e, abs=0.02)
    np.testing.assert_allclose(GROUND.phase(y_um[7:9], x_um[500:]), GROUND.phase(y_um, x_um)[7:9, 500:], atol=1e-4)


def test_a_share_that_the_glass_cannot_give_is_refused():
    with pytest.raises(HoloflowError, match="too smooth"):
        Diffuser.ground(0.1, 36, 1.5, 0.532).with_ballistic(0)
    with pytest.raises(HoloflowError, match="between 0 and 1"):
        GROUND.with_ballistic(30)


def test_a_veil_keeps_the_light_and_passes_its_share_of_the_field_unchanged():
    field = (1 + 0.5 * np.exp(0.3j * np.arange(640))) * np.ones((512, 1), np.complex64)
    veiled = GROUND.with_ballistic(0.6).transmit(field, in_air(0.532, 6), 100_000)
    power = np.vdot(field, field).real
    assert np.vdot(veiled, veiled).real == pytest.approx(power, rel=1e-3)
    assert abs(np.vdot(field, veiled) / power) ** 2 == pytest.approx(0.6, abs=0.02)
    assert np.var(abs(veiled)) > np.var(abs(field))


def test_a_line_spreads_as_fresnel_says():
    aside_um, area_um2 = np.linspace(-1500, 1000, 77), 0.532 * 100_000
    expected = np.exp(1j * np.pi * aside_um**2 / area_um2) / np.sqrt(1j * area_um2)
    np.testing.assert_allclose(line_response(in_air(0.532, 5), 100_000, aside_um), expected, rtol=0.02)


def test_clear_glass_shows_the_fresnel_pattern_of_a_square():
    path = OpticalPath(Layout(object_um=1000), CLEAR, 2000, 40)
    edges = (np.array([[500], [-500]]) - centres_um(2000, 40)) * math.sqrt(2 / (0.532 * 260_000))
    sines, cosines = (each[0] - each[1] for each in fresnel(edges))
    slit = (sines**2 + cosines**2) / 2
    seen = abs(np.ones(9) @ path.transmission_matrix(3, 0)) ** 2
    np.testing.assert_allclose(seen.reshape(40, 40), np.outer(slit, slit), atol=0.15)


def test_an_object_throws_its_shadow_the_right_way_up():
    picture = np.zeros((4, 4))
    picture[0, 2] = 1
    seen = abs(picture.ravel() @ OpticalPath(Layout(), CLEAR, 3500, 4).transmission_matrix(4, 0))
    assert seen.argmax() == picture.argmax()


def test_with_no_iris_in_the_way_theory_gives_the_plates_own_width():
    wide = OpticalPath(Layout(iris_um=20_000, camera_distance_um=50_000), GROUND, 5000, 8)
    expected_um = 36 * math.sqrt(2 * math.log(2)) / GROUND.phase_rad
    assert predict_curve(wide, shifts_for(wide)).width_um == pytest.approx(expected_um, rel=0.03)


def test_the_simulated_curve_follows_theory_and_its_plateau_rises():
    layout, plateaus = Layout(iris_um=3000, sensor_um=4500), []
    for share in (0, 0.5, 0.9):
        path = OpticalPath(layout, GROUND.with_ballistic(share), layout.sensor_um, 96)
        shift_um = shifts_for(path)[::2]
        (seen, field), theory = simulate_curves(path, shift_um), predict_curve(path, shift_um)
        assert seen.width_um == pytest.approx(theory.width_um, rel=0.1)
        assert field.plateau == pytest.approx(share, abs=0.04)
        plateaus.append(seen.plateau)
    assert abs(plateaus[0]) < 0.05 < plateaus[1] < plateaus[2]


@pytest.mark.parametrize(
    ("shift_um", "caution"),
    [(np.arange(100.0), ""), (np.arange(100.0) * 20, "step finer"), (np.arange(12.0), "shift further")],
)
def test_a_curve_gives_its_width_and_plateau_or_says_why_not(shift_um, caution):
    curve = CorrelationCurve(shift_um, 0.4 + 0.6 * 0.5 ** ((shift_um / 7.3) ** 2))
    assert caution in curve.caution
    if not caution:
        assert (curve.width_um, curve.plateau, curve.caution) == (pytest.approx(14.6, rel=0.01), pytest.approx(0.4), "")
