"""The light that a sphere scatters, as a spectrum of plane waves, by Lorenz-Mie theory."""

import math
from functools import reduce

import numpy as np
from numpy.polynomial import chebyshev

from .backend.kernels import compiled
from .light import Light

SMALL_SIZE = 16  # the size parameter below which all spheres share one table


class FormFactors:
    """Gives the form factors F(k) of spheres, in µm², at fixed sideways wavenumbers k.

    Under a unit plane wave, the scattered field a distance z past a sphere's centre is
    ∫ F(k) exp(i k·r + i (kz - K) z) d²k / (2π)², where F = -π (S₁ + S₂) / (K kz). Polarisation is averaged out.
    """

    def __init__(self, light: Light, k: np.ndarray, dtype: type = np.float64) -> None:
        self._light, self._dtype, self._angle = light, dtype, np.arccos(light.kz(k) / light.wavenumber)
        self._scale = -2 * math.pi / (light.wavenumber * light.kz(k))
        self._tables: dict[int, list[np.ndarray]] = {}

    def __call__(self, diameter_um: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Return (n, len(k)) form factors. An index with a positive imaginary part absorbs."""
        size = np.asarray(self._light.wavenumber * diameter_um / 2, float)
        relative_index = np.asarray(index / self._light.medium_index, complex)
        forms = np.empty((len(size), len(self._angle)), np.result_type(self._dtype, np.complex64))
        octave = np.ceil(np.log2(size.clip(SMALL_SIZE, None))).astype(int)  # spheres of like size share a table
        for each in np.unique(octave).tolist():
            rows, tables = octave == each, self._tables_for(each)
            weights = np.zeros((2, rows.sum(), len(tables[0])), self._dtype)
            _multipole_weights(relative_index[rows], size[rows], weights)
            np.real(forms)[rows], np.imag(forms)[rows] = reduce(np.matmul, tables, weights)
        return forms

    def _tables_for(self, octave: int) -> list[np.ndarray]:
        """The matrices whose product takes multipole weights to form factors."""
        if octave not in self._tables:
            orders, widest = _orders(2.0**octave), self._angle.max()
            # A multipole of order n swings with n times the angle, so a narrow cone needs few angles.
            nodes = chebyshev.chebpts1(math.ceil(0.6 * orders * widest) + 14)
            if len(nodes) < len(self._angle) / 2:
                basis, wanted = (
                    chebyshev.chebvander(at, len(nodes) - 1).T for at in (nodes, 2 * self._angle / widest - 1)
                )
                tables = [_angular_functions(np.cos(widest * (nodes + 1) / 2), orders), np.linalg.solve(basis, wanted)]
            else:
                tables = [_angular_functions(np.cos(self._angle), orders)]
            tables[-1] *= self._scale
            self._tables[octave] = [table.astype(self._dtype) for table in tables]
        return self._tables[octave]


def sphere_spectra(light: Light, k: np.ndarray, diameter_um: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Return the form factors of n spheres, as (n, *k.shape)."""
    return FormFactors(light, k.ravel())(diameter_um, index).reshape(-1, *k.shape)


def sphere_spectrum(light: Light, k: np.ndarray, diameter_um: float, index: complex) -> np.ndarray:
    """Return the form factor of one sphere, in the shape of k."""
    return sphere_spectra(light, k, np.array([diameter_um]), np.array([index]))[0]


@compiled
def _orders(size: float) -> int:
    """Wiscombe's count of the multipoles that matter."""
    return int(size + 4.05 * size ** (1 / 3) + 2)


@compiled
def _multipole_weights(relative_index: np.ndarray, sizes: np.ndarray, weights: np.ndarray) -> None:
    """Fill `weights` with the real and imaginary parts of (2n + 1) / (n (n + 1)) · (aₙ + bₙ) / 2."""
    for row in range(len(sizes)):
        m, x = relative_index[row], sizes[row]
        orders, per_inner, per_m = _orders(x), 1 / (m * x), 1 / m
        # The logarithmic derivative of ψₙ(mx) is stable only downwards.
        derivatives, derivative = np.empty(orders + 1, np.complex128), 0j
        for n in range(max(orders, _orders(abs(m * x))) + 15, 0, -1):
            if n <= orders:
                derivatives[n] = derivative
            derivative = n * per_inner - _quotient(1 + 0j, derivative + n * per_inner)
        before, xi = complex(math.cos(x), math.sin(x)), complex(math.sin(x), -math.cos(x))  # ξₙ = ψₙ - i χₙ
        for n in range(1, orders + 1):
            before, xi = xi, (2 * n - 1) / x * xi - before
            electric, magnetic = derivatives[n] * per_m + n / x, derivatives[n] * m + n / x
            a = _quotient(electric * xi.real - before.real, electric * xi - before)
            b = _quotient(magnetic * xi.real - before.real, magnetic * xi - before)
            weight = (n + 0.5) / (n * (n + 1)) * (a + b)
            weights[0, row, n - 1], weights[1, row, n - 1] = weight.real, weight.imag


@compiled
def _quotient(top: complex, bottom: complex) -> complex:
    """Complex division without its guards against overflow, which take most of its time."""
    return top * bottom.conjugate() * (1 / (bottom.real**2 + bottom.imag**2))


@compiled
def _angular_functions(cosines: np.ndarray, orders: int) -> np.ndarray:
    """πₙ + τₙ, as (orders, angles). They depend on no sphere, so many spheres share them."""
    rows, before, pi = np.empty((orders, len(cosines))), np.zeros(len(cosines)), np.ones(len(cosines))
    for n in range(1, orders + 1):
        for at in range(len(cosines)):
            rows[n - 1, at] = pi[at] * (1 + n * cosines[at]) - (n + 1) * before[at]
            before[at], pi[at] = pi[at], ((2 * n + 1) * cosines[at] * pi[at] - (n + 1) * before[at]) / n
    return rows
