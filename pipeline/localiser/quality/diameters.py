"""A diameter and an index for each small bead, from its taper and its amplitude.

The taper gives the diameter whatever the index, but roughly. The amplitude gives it closely, if the beads share an
index. How far the two disagree over the whole frame shows whether they do, and so how much the amplitude may count.
"""

import math
from typing import NamedTuple

import numpy as np

from ....optics import Scatterers
from ..fit.amplitudes import SPECKLE_PER_CONTRAST
from ..fit.gauss_newton import Fit, Uncertainty
from ..fit.operators import SIZE_RATIOS, Operators

FEWEST_TO_COMPARE, TAPER_STEPS = 8, 64
USUAL_CONTRAST_SPREAD = 0.1  # of the index contrast, where the beads are too few to show it
MODEL_ERROR, SMALL_MODEL_ERROR = 0.035, 0.02  # of the model particle's diameter; the second at one resolution across
UNLIKE_ERROR = 0.25  # of a bead's log size over the model particle's, since a taper only approximates that
WORST_SIZE, WORST_INDEX = 0.25, 0.06  # a larger error determines nothing


class Sizes(NamedTuple):
    """The (n,) diameters and indices of beads, with their standard errors. NaN is undetermined."""

    diameter_um: np.ndarray
    diameter_error_um: np.ndarray
    refractive_index: np.ndarray
    refractive_index_error: np.ndarray


def size_beads(operators: Operators, fit: Fit, beads: Scatterers, uncertainty: Uncertainty) -> Sizes:
    """Return the sizes of the fit's beads, as a point source makes them appear."""
    particle, sampling, log_ratios = operators.particle, operators.sampling, np.log(SIZE_RATIOS)
    assert particle
    model, relative_kz = abs(operators.model.ring_form_factor), sampling.light.relative_kz(sampling.ring_k)
    weights = model * fit.noise.weights * sampling.ring_k

    def moments(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two overlaps that the fit matches: the mean kz, which rises with the diameter, and the log amplitude."""
        overlap = spectra @ weights + 1e-30
        return spectra @ (weights * relative_kz) / overlap, np.log(overlap)

    table_kz, table_log = (np.maximum.accumulate(each) for each in moments(operators.sized_spectra))
    tapers_um = beads.taper_um + np.c_[[0, 1]] * uncertainty.taper_error_um
    steps_um = np.linspace(tapers_um.min(), tapers_um.max(), TAPER_STEPS)
    tapered = moments(model * np.exp(steps_um[:, None] * relative_kz))
    own_kz, own_log = (np.interp(tapers_um, steps_um, each) for each in tapered)
    by_taper, wider = np.interp(own_kz, table_kz, log_ratios)
    taper_variance = np.maximum(wider - by_taper, 1e-3) ** 2 + (abs(by_taper) > 0.9 * log_ratios[-1])
    log_amplitude = own_log[0] + np.log(abs(beads.amplitude) + 1e-9)
    slope = np.interp(by_taper, log_ratios, np.gradient(table_log, log_ratios)).clip(1, None)

    # What the amplitude has beyond that of a model-index sphere of the taper's diameter is the log of its contrast.
    excess = log_amplitude - np.interp(by_taper, log_ratios, table_log)
    noise = uncertainty.snr**-2 + SPECKLE_PER_CONTRAST**2 * fit.variance
    clear = sampling.in_view(beads.xyz_um) & (uncertainty.snr >= min(10, uncertainty.snr.max()))
    excess -= np.median(excess[clear]) if clear.any() else 0
    contrast_variance = USUAL_CONTRAST_SPREAD**2
    if clear.sum() >= FEWEST_TO_COMPARE:
        seen = (1.48 * np.median(abs(excess[clear]))) ** 2
        expected = np.median((noise + slope**2 * taper_variance)[clear])
        contrast_variance = max(seen - expected, seen * 2 / math.sqrt(clear.sum()))
    trust = slope**2 * taper_variance / (slope**2 * taper_variance + noise + contrast_variance)
    log_ratio = by_taper + trust * excess / slope
    common = math.hypot(MODEL_ERROR, SMALL_MODEL_ERROR * (sampling.resolution_um / particle.diameter_um) ** 2)
    size_error = np.sqrt(taper_variance * (1 - trust) + common**2 + (UNLIKE_ERROR * log_ratio) ** 2)

    share = contrast_variance / (slope**2 * taper_variance + noise + contrast_variance)
    contrast = (particle.index - sampling.light.medium_index) * np.exp(share * excess)
    index_error = abs(contrast) * np.sqrt(contrast_variance * (1 - share) + (3 * common) ** 2 + 0.1**2 + log_ratio**2)
    diameter_um = np.where(size_error < WORST_SIZE, particle.diameter_um * np.exp(log_ratio), np.nan)
    known = np.where((index_error < WORST_INDEX) & (size_error < WORST_SIZE), 1, np.nan)
    return Sizes(
        diameter_um, diameter_um * size_error, known * (sampling.light.medium_index + contrast), known * index_error
    )
