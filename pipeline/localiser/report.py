"""Which of a fit's particles the frame supports, and how well it places them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ...optics import Sampling, Scatterers
from .fit import least_size
from .instrument import Instrument
from .objects import group_objects
from .propose import Network, network_peaks
from .refine import Fit, E

REPORTED_SNR = 5.8  # noise alone, after the fit has made the most of it, seldom passes this
REPORTED_SIZE = E('RS',1.4)  # times the least size that the fit keeps
REPORTED_CHANCE = 0.45  # of the network alone
NOISE_GAIN = 22  # the χ² that one more particle takes from pure noise, at the best of a million places
SOUND_GAIN = 44  # in simulation, nine in ten particles are real once each takes this much
ERROR_ALLOWANCE = 1.4  # neighbours share light, which a particle's own block of the fit does not know
WANDER = 0.28  # other particles' light shifts a focus by this many radians of rim phase per unit of fringe contrast

TOO_DENSE = (
    "The fit could not take the frame apart, so its particles are withheld: the sample is too dense or turbid, "
    "or the rig file does not describe it. Dilute it at least twofold, or use a thinner cell."
)
NOTHING_FOUND = "No particle stands out of the noise: the cell is empty, or its particles are too faint or too many."
POOR_MODEL = (
    "The fit explains less than half of the fringes, so particles may be missing. "
    "Unless the frame is just noisy, check the background, the wavelength, the pixel size and the depth range."
)


@dataclass(frozen=True)
class Findings:
    """Objects in and around the view, and the fitted particles that they are made of."""

    xyz_um: np.ndarray  # (n, 3)
    error_um: np.ndarray  # (n, 3)
    confidence: np.ndarray
    strength: np.ndarray
    parts: Scatterers
    owner: np.ndarray  # the object that each part belongs to
    explained: float
    note: str

    @classmethod
    def none(cls, note: str, explained: float = 0.0) -> "Findings":
        vectors, values = np.empty((0, 3)), np.empty(0)
        return cls(vectors, vectors, values, values, Scatterers.none(), np.empty(0, int), explained, note)


def judge(instrument: Instrument, empty: Fit, fit: Fit) -> Findings:
    """`fit` against `empty`, the same hologram with no particles."""
    sampling, parts = instrument.sampling, fit.particles
    explained = explained_share(empty, fit)
    if is_overfitted(sampling, empty, fit):
        return Findings.none(TOO_DENSE, explained)
    snr, error_um = instrument.refiner.uncertainty(fit, parts)
    contrast = math.sqrt(max(float(fit.hologram.var() - fit.unexplained.var()), 0))
    error_um = np.hypot(ERROR_ALLOWANCE * error_um, WANDER * contrast * instrument.refiner.units[1:])
    size = abs(parts.amplitude) / (REPORTED_SIZE * least_size(sampling, fit))
    confidence = expit(2 * (snr - REPORTED_SNR)) * expit(8 * (size - 1))
    keep = confidence > 0.5
    return _as_objects(sampling, parts[keep], error_um[keep], confidence[keep], explained)


def judge_network(instrument: Instrument, empty: Fit, network: Network) -> Findings:
    """The network's answer, with no fit."""
    parts, chance = network_peaks(instrument.backpropagator, empty, network, REPORTED_CHANCE)
    error_um = instrument.refiner.uncertainty(empty, parts)[1]
    # The network places a particle to about a tenth of a voxel, however clear it is.
    error_um = np.hypot(error_um, 0.1 * instrument.sampling.voxel_frame()[1])
    return _as_objects(instrument.sampling, parts, error_um, chance, math.nan)


def explained_share(empty: Fit, fit: Fit) -> float:
    return max(1 - fit.noise.power / empty.noise.power, 0)


def is_overfitted(sampling: Sampling, empty: Fit, fit: Fit) -> bool:
    """Whether the fit has spent so many particles, each to so little effect, that they may be fitting speckle."""
    independent_values = math.pi / 4 * math.prod(sampling.view_um) / sampling.resolution_um**2
    gain = independent_values * math.log(empty.noise.level / fit.noise.level)
    count = len(fit.particles)
    return gain < SOUND_GAIN * count and NOISE_GAIN * count > 0.2 * independent_values


def _as_objects(
    sampling: Sampling, parts: Scatterers, error_um: np.ndarray, confidence: np.ndarray, explained: float
) -> Findings:
    if not sampling.in_view(parts.xyz_um).any():
        return Findings.none(NOTHING_FOUND, explained)
    owner, size = group_objects(sampling, parts), abs(parts.amplitude)
    power = np.bincount(owner, size**2)
    xyz_um = np.column_stack([np.bincount(owner, size**2 * axis) / power for axis in parts.xyz_um.T])
    by_size = np.argsort(-size)
    brightest = by_size[np.unique(owner[by_size], return_index=True)[1]]
    note = POOR_MODEL if explained < 0.5 else ""
    return Findings(xyz_um, error_um[brightest], confidence[brightest], np.sqrt(power), parts, owner, explained, note)
