"""Frames so dense that a fit could explain them with the wrong particles."""

import math

import numpy as np

from ....optics import Sampling
from .gauss_newton import Fit
from .operators import Operators

NOISE_GAIN = 22  # the χ² that one more particle takes from pure noise, at the best of a million places
HEAVY_DISCOUNT, LIGHT_DISCOUNT = 0.56, 0.8
SOUND_SNR = 9  # discounted; in simulation, nine in ten particles are real in a crowded fit whose typical one has this
SPECKLE_SNR = 4.2  # discounted; it is the threshold of the search, so such particles are no more than its luck
LEAST_FREEDOM = 0.3  # the priors, and the slivers through which outside beads are seen, bind the rest
THINNER, LONGEST_WAIT = 1.05, 32  # a rise in information, and a number of frames, after which a fit is tried again


def snr_discount(sampling: Sampling, fit: Fit) -> float:
    """Return what the signal-to-noise ratios would shrink by, if every particle had only been soaking up noise."""
    return math.exp(-NOISE_GAIN * len(fit.particles) / (2 * sampling.independent_values))


def freedom(sampling: Sampling, fit: Fit) -> float:
    """Return the share of noise, or of a missing bead's light, that the fit's six unknowns a bead leave unabsorbed."""
    return max(1 - 6 * len(fit.particles) / sampling.independent_values, LEAST_FREEDOM)


def is_crowded(operators: Operators, fit: Fit) -> bool:
    """Return whether the fit has so many particles, each of so little effect, that they may be fitting speckle."""
    discount = snr_discount(operators.sampling, fit)
    if fit.is_solved or discount > LIGHT_DISCOUNT:
        return False
    snr = operators.solver.uncertainty(fit, fit.particles[operators.sampling.in_view(fit.particles.xyz_um)])[0]
    return not len(snr) or discount * float(np.median(snr)) < (SOUND_SNR if discount < HEAVY_DISCOUNT else SPECKLE_SNR)


class CrowdingWatch:
    """Remembers a crowded frame, so that others as dense are withheld at once, and only now and then fitted."""

    def __init__(self) -> None:
        self._information, self._wait, self._due = 0.0, 1, 0

    @property
    def is_remembered(self) -> bool:
        """Whether the next frame may be withheld without a fit."""
        return self._due > 0

    def is_like_the_last(self, empty: Fit) -> bool:
        """Return whether a frame's beads stand out about as little as those of the crowded one."""
        return self.is_remembered and empty.information < THINNER * self._information

    def judge(self, operators: Operators, empty: Fit, fit: Fit) -> bool:
        """Return whether to withhold a frame. `fit` is `empty` itself if none was made."""
        if fit is empty and self.is_like_the_last(empty):
            self._due -= 1
            return True
        crowded = is_crowded(operators, fit)
        self._wait = min(2 * self._wait, LONGEST_WAIT) if crowded else 1
        self._information, self._due = empty.information, self._wait if crowded else 0
        return crowded
