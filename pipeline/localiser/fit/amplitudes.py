"""How bright the particles of a sample are, as multiples of the model particle."""

import math

from .gauss_newton import Fit

FLOOR, LOWEST_FLOOR = 0.33, 0.09
PAIR_AMPLITUDE = 1.35  # times a large particle: too bright to be one
MISFIT_SNR = 12  # what is left of a real frame is not Gaussian noise, and has false peaks up to this


def least_amplitude(fit: Fit) -> float:
    """Fainter than this, a fitted particle is more likely the misfit of others.

    It starts as a fraction of the model particle, and sinks as the frame is explained.
    """
    small, middle = fit.sizes[:2].tolist()
    # The wider the spread, the further its faint end reaches below those that carry the light.
    faint_end = small * small / middle
    lowest = min(LOWEST_FLOOR * middle, FLOOR * faint_end)
    return min(FLOOR * min(middle, 1), max(lowest, MISFIT_SNR / math.sqrt(fit.information)))


def large_amplitude(fit: Fit) -> float:
    return max(float(fit.sizes[2]), 1)
