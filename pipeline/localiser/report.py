"""Which of a fit's particles the frame supports, and how well it places them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ...optics import Scatterers
from .fit import size_range
from .instrument import Instrument
from .neighbours import rivals
from .refine import Fit, E

REPORTED_SNR = 5.8  # noise alone, after the fit has made the most of it, passes this in about one frame in a hundred
REPORTED_SIZE = 0.5  # of a small particle of the sample
OBJECT_REACH = (E('OA',4), E('OL',3))  # in resolutions sideways and focal depths along the axis

TOO_DENSE = (
    "The fit could not take this frame apart, so its particles are withheld: the sample is too dense or turbid, "
    "or the rig file does not describe it. Dilute it at least twofold, or use a thinner cell."
)
NOTHING_FOUND = "No particle stands out of the noise: the cell is empty, or its particles are too faint or too many."
POOR_MODEL = (
    "The fit explains less than half of the fringes, so particles may be missing. "
    "Check the background, the wavelength, the pixel size and the depth range."
)


@dataclass(frozen=True)
class Findings:
    particles: Scatterers  # those outside the view too
    error_um: np.ndarray  # (n, 3)
    confidence: np.ndarray
    explained: float
    note: str


def judge(instrument: Instrument, empty: Fit, fit: Fit) -> Findings:
    sampling, particles = instrument.sampling, fit.particles
    snr, error_um = instrument.refiner.uncertainty(fit, particles)
    size = abs(particles.amplitude)
    small = size_range(sampling, particles)[0]
    confidence = expit(2 * (snr - REPORTED_SNR)) * expit(12 * (size / small - REPORTED_SIZE))
    explained = 1 - fit.noise.power / empty.noise.power
    keep = confidence > 0.5
    note = ""
    return Findings(particles[keep], error_um[keep], confidence[keep], explained, note)
