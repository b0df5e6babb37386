"""Each track's diameter, refined over its frames by a Kalman filter on a constant."""

from typing import NamedTuple, Self

import numpy as np

# Successive frames see a particle through the same optics, model and neighbours. Half of a frame's error is taken to be
# common to all, so averaging gains a factor of two at most.
SYSTEMATIC_SHARE = 0.25  # of the variance
GATE = 9  # a squared innovation of more variances than this means that the track or the frame is wrong
FREE_CHI2 = 4  # diameters that agree to two standard errors cost a link nothing
MOST_PENALTY = np.log(100)  # about one fit in a hundred settles on a wrong diameter
LEAST_ERROR_UM = 1e-6


class Diameters(NamedTuple):
    """The diameters of n particles, as arrays of (n,) in µm and µm². All three are NaN where there is none."""

    diameter_um: np.ndarray
    random_variance: np.ndarray  # what the variance would be if the frames were independent
    frame_variance: np.ndarray  # of a single frame's diameter

    @classmethod
    def measured(cls, diameter_um: np.ndarray, error_um: np.ndarray) -> Self:
        """Take in one frame's diameters. One that has no error cannot be weighed, and counts as unknown."""
        is_known = np.isfinite(diameter_um + error_um)
        variance = np.where(is_known, np.maximum(error_um, LEAST_ERROR_UM) ** 2, np.nan)
        return cls(np.where(is_known, diameter_um, np.nan), variance, variance)

    @property
    def variance(self) -> np.ndarray:
        """The variance of each diameter, its systematic part included."""
        return (1 - SYSTEMATIC_SHARE) * self.random_variance + SYSTEMATIC_SHARE * self.frame_variance

    def take(self, rows: np.ndarray) -> Self:
        """Return the diameters in these rows."""
        return self._make(column[rows] for column in self)

    def penalty(self, measured: Self) -> np.ndarray:
        """Return the log odds against each being the same particle as the one in the same row of `measured`."""
        chi2 = (measured.diameter_um - self.diameter_um) ** 2 / (self.variance + measured.variance)
        return np.fmax(np.minimum((chi2 - FREE_CHI2) / 2, MOST_PENALTY), 0)

    def updated(self, measured: Self) -> Self:
        """Return the diameters after one more frame. An outlier widens the error, and the next frame settles it."""
        innovation_um = measured.diameter_um - self.diameter_um
        excess = np.maximum(innovation_um**2 - GATE * (self.variance + measured.variance), 0)
        prior_variance, variance = self.random_variance + excess / GATE, measured.variance + excess
        gain = prior_variance / (prior_variance + variance)
        frame_variance = self.frame_variance + gain * (measured.variance - self.frame_variance)
        both = self.diameter_um + gain * innovation_um, gain * variance, frame_variance
        return self._make(np.where(np.isnan(gain), np.fmax(self, measured), both))
