"""How bright the particles of a sample are, as multiples of the model particle."""

import math

import numpy as np

from ...optics import Sampling
from .refine import Fit

FLOOR, LOWEST_FLOOR = 0.33, 0.09
PAIR_SIZE = 1.35  # times a large particle: too bright to be one
MISFIT_SNR = 12  # what is left of a real frame is not Gaussian noise, and has false peaks up to this


def least_size(sampling: Sampling, fit: Fit) -> float:
    """Fainter than this, a fitted particle is more likely the misfit of others.

    It starts as a fraction of the model particle, and sinks as the frame is explained.
    """
    small, middle = (_in_view_quantile(sampling, fit, share) for share in (0.1, 0.5))
    # The wider the spread, the further its faint end reaches below those that carry the light.
    faint_end = small * small / middle
    lowest = min(LOWEST_FLOOR * middle, FLOOR * faint_end)
    return min(FLOOR * min(middle, 1), max(lowest, MISFIT_SNR / math.sqrt(fit.information)))


def large_size(sampling: Sampling, fit: Fit) -> float:
    return max(_in_view_quantile(sampling, fit, 0.9), 1)


def power_quantile(sizes: np.ndarray, share: float) -> float:
    """The size below which this share of the light is scattered. Faint false particles hardly move it."""
    return float(np.quantile(sizes, share, weights=sizes**2, method="inverted_cdf"))


def _in_view_quantile(sampling: Sampling, fit: Fit, share: float) -> float:
    sizes = abs(fit.particles.amplitude[sampling.in_view(fit.particles.xyz_um)])
    return power_quantile(sizes, share) if len(sizes) else 1
