"""How bright the particles of a sample are, as multiples of the model particle."""

import math

import numpy as np

from ....optics import Sampling
from .gauss_newton import Fit

FLOOR, LOWEST_FLOOR = 0.33, 0.09
PAIR_AMPLITUDE = 1.35  # times a large particle: too bright to be one
LIKE_THE_MODEL = (0.4, 3)  # a typical amplitude outside this is not that of the particles that were estimated
BEAD_SPREAD = 0.08  # in amplitude, of beads that are sold as one size
SPECKLE_PER_CONTRAST = 0.45  # the spread of the light that falls on a bead, per unit of the hologram's contrast
ODD_SPREADS, ODD_SHARE = 2.8, 0.1  # more beads than this, so far from the typical one, are not of its kind
DAMPING_EVIDENCE, DAMPING_SWING = 4, 0.5  # in standard errors, and in powers of e at the band's rim
MISFIT_SNR = 12  # what is left of a real frame is not Gaussian noise, and has false peaks up to this


def least_amplitude(fit: Fit) -> float:
    """Return the amplitude below which a fitted particle is more likely the misfit of others.

    It starts as a fraction of the model particle, and sinks as the frame is explained.
    """
    small, middle = fit.amplitudes[:2].tolist()
    # The wider the spread, the further its faint end reaches below those that carry the light.
    faint_end = small * small / middle
    lowest = min(LOWEST_FLOOR * middle, FLOOR * faint_end)
    return min(FLOOR * min(middle, 1), max(lowest, MISFIT_SNR / math.sqrt(fit.information)))


def are_alike(sampling: Sampling, fit: Fit, mixed: bool = False) -> bool:
    """Return whether the beads in view are of one kind, as far as speckle and noise let that be seen.

    For a sample that is known to be `mixed`, only their typical amplitude must be the model particle's.
    """
    amplitude = fit.particles.amplitude[sampling.in_view(fit.particles.xyz_um)]
    amplitude = amplitude[abs(amplitude) * math.sqrt(fit.information) > MISFIT_SNR]
    if not len(amplitude):
        return True
    typical = float(fit.amplitudes[1])
    if mixed or not LIKE_THE_MODEL[0] < typical < LIKE_THE_MODEL[1]:
        return LIKE_THE_MODEL[0] < typical < LIKE_THE_MODEL[1]
    spread = math.hypot(BEAD_SPREAD, SPECKLE_PER_CONTRAST * math.sqrt(fit.variance), fit.information**-0.5)
    odd = abs(np.log(amplitude / typical)) > ODD_SPREADS * spread
    return bool(odd.sum() <= ODD_SHARE * len(odd) + (len(odd) > 1))


def are_damped(sampling: Sampling, fit: Fit) -> bool:
    """Return whether the beads look wider the deeper they lie, as they do in partly coherent light."""
    beads = fit.particles[sampling.in_view(fit.particles.xyz_um)]
    if len(beads) < 5 or not np.ptp(beads.taper_um) * np.ptp(beads.xyz_um[:, 2]):
        return False
    (slope, _), covariance = np.polyfit(
        (beads.xyz_um[:, 2] / abs(beads.xyz_um[:, 2]).max()) ** 2, beads.taper_um, 1, cov=True
    )
    return bool(slope > max(DAMPING_EVIDENCE * math.sqrt(covariance[0, 0]), DAMPING_SWING * sampling.radian_um[2]))


def large_amplitude(fit: Fit) -> float:
    """Return the amplitude of the sample's brighter beads, and at least that of the model particle."""
    return max(float(fit.amplitudes[2]), 1)
