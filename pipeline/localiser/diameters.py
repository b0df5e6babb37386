"""A diameter for each particle, from how narrow its spectrum is. Unlike its strength, that hardly needs its index."""

import numpy as np

from ...optics import sphere_spectra
from .instrument import Instrument
from .refine import Fit

SIZES = np.linspace(0.1, 3, 30)  # times the model particle's diameter


def diameters_um(instrument: Instrument, fit: Fit, taper_um: np.ndarray) -> np.ndarray:
    """The spheres that the fit would have given these tapers.

    The fit sets a taper so that model and particle overlap the model at the same mean lag.
    """
    particle, light, k = instrument.particle, instrument.sampling.light, instrument.sampling.ring_k
    assert particle
    model, lag = abs(instrument.model.ring_form), light.lag(k)

    def mean_lag(spectra: np.ndarray) -> np.ndarray:
        overlap = spectra * model * fit.noise.weights * k
        return overlap @ lag / overlap.sum(axis=1)

    sizes_um = SIZES * particle.diameter_um
    spheres = abs(sphere_spectra(light, k, sizes_um, np.full(len(SIZES), particle.index)) * light.transfer(k))
    tapered = model * np.exp(taper_um[:, None] * lag)
    return np.interp(mean_lag(tapered), np.maximum.accumulate(mean_lag(spheres)), sizes_um)
