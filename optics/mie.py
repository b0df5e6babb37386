"""The light that a sphere scatters, as a spectrum of plane waves."""

import math
from functools import lru_cache

import miepython
import numpy as np

from .light import Light


def sphere_spectra(light: Light, k: np.ndarray, diameter_um: np.ndarray, index: np.ndarray) -> np.ndarray:
    """F(k) in µm² for each of n spheres, as (n, *k.shape).

    Under a unit plane wave, the scattered field a distance z past a sphere's centre is
    ∫ F(k) exp(i k·r + i lag(k) z) d²k / (2π)². Polarisation is averaged out.
    """
    series = [
        _series(float(m), float(x))
        for m, x in zip(index / light.medium_index, light.wavenumber * diameter_um / 2, strict=True)
    ]
    weights = np.zeros((len(series), max(map(len, series))), complex)
    for row, terms in zip(weights, series, strict=True):
        row[: len(terms)] = terms
    kz = light.kz(k.ravel())
    amplitude = weights @ _angular_functions(kz / light.wavenumber, weights.shape[1])
    return (-2 * math.pi * amplitude / (light.wavenumber * kz)).reshape(-1, *k.shape)


def sphere_spectrum(light: Light, k: np.ndarray, diameter_um: float, index: float) -> np.ndarray:
    """`sphere_spectra` for one sphere."""
    return sphere_spectra(light, k, np.array([diameter_um]), np.array([index]))[0]


@lru_cache(maxsize=8192)
def _series(relative_index: float, size_parameter: float) -> np.ndarray:
    """The weight of each multipole in (S₁ + S₂) / 2."""
    a, b = miepython.coefficients(relative_index, size_parameter)
    order = np.arange(1, len(a) + 1)
    return (2 * order + 1) / (order * (order + 1)) * (a + b) / 2


def _angular_functions(cosine: np.ndarray, orders: int) -> np.ndarray:
    """πₙ + τₙ, as (orders, angles). They depend on no sphere, so many spheres share them."""
    rows, before, pi = [], np.zeros_like(cosine), np.ones_like(cosine)
    for n in range(1, orders + 1):
        rows.append(pi + n * cosine * pi - (n + 1) * before)
        before, pi = pi, ((2 * n + 1) * cosine * pi - (n + 1) * before) / n
    return np.array(rows)
