"""A diameter for each particle, from how narrow its spectrum is. Unlike its strength, that hardly needs its index."""

import numpy as np

from ....optics import sphere_spectra
from ..fit.gauss_newton import Fit
from ..fit.operators import Operators

SIZES = np.linspace(0.1, 3, 30)  # times the model particle's diameter


def diameters_um(operators: Operators, fit: Fit, taper_um: np.ndarray) -> np.ndarray:
    """The spheres that the fit would have given these tapers.

    The fit sets a taper so that model and particle overlap the model at the same mean lag.
    """
    particle, light, k = operators.particle, operators.sampling.light, operators.sampling.ring_k
    assert particle
    model, relative_kz = abs(operators.model.ring_form_factor), light.relative_kz(k)

    def mean_lag(spectra: np.ndarray) -> np.ndarray:
        overlap = spectra * model * fit.noise.weights * k
        return overlap @ relative_kz / overlap.sum(axis=1)

    sizes_um = SIZES * particle.diameter_um
    spheres = abs(sphere_spectra(light, k, sizes_um, np.full(len(SIZES), particle.index)) * light.transfer(k))
    tapered = model * np.exp(taper_um[:, None] * relative_kz)
    return np.interp(mean_lag(tapered), np.maximum.accumulate(mean_lag(spheres)), sizes_um)
