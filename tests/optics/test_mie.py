"""The Mie series against miepython."""

import miepython
import numpy as np
import pytest

from holoflow.optics import Light, sphere_spectrum
from holoflow.rig import PUBLISHED_RIG

LIGHT = Light.of(PUBLISHED_RIG)


@pytest.mark.parametrize("diameter_um", [0.1, 1, 7, 60])
@pytest.mark.parametrize("index", [1.0, 1.34, 1.59, 1.4 + 0.003j, 1.8 + 1j])
def test_the_form_factor_of_clear_hollow_and_absorbing_spheres(diameter_um, index):
    k = np.linspace(0, LIGHT.band_k, 300)
    size, kz = LIGHT.wavenumber * diameter_um / 2, np.sqrt(LIGHT.wavenumber**2 - k**2)
    # miepython's waves turn the other way in time.
    amplitudes = miepython.S1_S2(np.conj(index / LIGHT.medium_index), size, kz / LIGHT.wavenumber, norm="wiscombe")
    expected = -np.pi * np.conj(sum(amplitudes)) / (LIGHT.wavenumber * kz)
    np.testing.assert_allclose(sphere_spectrum(LIGHT, k, diameter_um, index), expected, atol=1e-4 * abs(expected).max())
