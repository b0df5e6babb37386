"""Frames so dense that a fit could explain them with the wrong particles."""

import math

import numpy as np

from ....optics import Array, Backend, Sampling
from .gauss_newton import Fit
from .operators import Operators

NOISE_GAIN = 22  # the χ² that one more particle takes from pure noise, at the best of a million places
HEAVY_DISCOUNT = 0.56
SOUND_SNR = 9  # discounted; in simulation, nine in ten particles are real in a crowded fit whose typical one has this
CONFIRMING_CHANGE = 1.4  # wholly new speckle patterns that a particle must last through
CONFIRMED_ODDS = 50  # by which that speaks for it
HOLDING_SHARE = 0.82  # where fewer last that long, the fit has lost its hold, and even those are doubtful
FIRM_SHARE = 0.87  # where this many do, the new ones are sound too


def snr_discount(sampling: Sampling, fit: Fit) -> float:
    """Return what the signal-to-noise ratios would shrink by, if every particle had only been soaking up noise."""
    return math.exp(-NOISE_GAIN * len(fit.particles) / (2 * sampling.independent_values))


def is_crowded(operators: Operators, fit: Fit) -> bool:
    """Return whether the fit has so many particles, each of so little effect, that they may be fitting speckle."""
    discount = snr_discount(operators.sampling, fit)
    if discount > HEAVY_DISCOUNT:
        return False
    snr = operators.solver.uncertainty(fit, fit.particles[operators.sampling.in_view(fit.particles.xyz_um)])[0]
    return not len(snr) or discount * float(np.median(snr)) < SOUND_SNR


class PersistenceFilter:
    """Vouches for particles in crowded frames. A false one belongs to one speckle pattern, and dies with it."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._spectrum: Array = None
        self._tracks, self._lasted = np.empty(0, np.int64), np.empty(0)

    def confirm(self, tracks: np.ndarray, confidence: np.ndarray, spectrum: Array, crowded: bool) -> np.ndarray:
        """Return the confidence in each track's particle, given how long it has lasted through crowded frames."""
        lasted = np.full(len(tracks), 0 if crowded else CONFIRMING_CHANGE, float)
        if crowded:
            _, now, before = np.intersect1d(tracks, self._tracks, assume_unique=True, return_indices=True)
            lasted[now] = self._lasted[before] + 1 - self._similarity(spectrum)
        self._spectrum, self._tracks, self._lasted = spectrum, tracks.copy(), lasted
        if not crowded:
            return confidence
        confirmed, believed = lasted >= CONFIRMING_CHANGE, confidence > 0.5
        share = (confirmed & believed).sum() / max(believed.sum(), 1)
        odds = np.where(confirmed, CONFIRMED_ODDS * (share >= HOLDING_SHARE), 1 * (share >= FIRM_SHARE))
        return odds * confidence / (odds * confidence + 1 - confidence + 1e-12)

    def _similarity(self, spectrum: Array) -> float:
        """The correlation with the last hologram at the best shift, since a pattern that only slides is not new."""
        if self._spectrum is None or self._spectrum.shape != spectrum.shape:
            return 0
        norm = self._backend.xp.linalg.norm
        correlation = self._backend.ifft(spectrum * self._spectrum.conj(), norm="forward").real
        return float(correlation.max() / (norm(spectrum) * norm(self._spectrum)))
