"""Possible beads, and what Bayes's rule makes of each in Gaussian noise."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....optics import Sampling, Scatterers, applied, inverse
from .gauss_newton import DAMPING, LARGEST_STEP, POSITION

TRACK_SPREAD = 1.5  # how far a tracked bead may be from its prediction, in radians at the band's rim


@dataclass(frozen=True)
class SoftBeads:
    """Candidates whose amplitude is their expectation, which counts their chance of being real."""

    beads: Scatterers
    chance: np.ndarray
    predicted_um: np.ndarray  # (n, 3): where the tracker expects each; infinite if it does not

    def where(self, mask: np.ndarray) -> "SoftBeads":
        """Return the candidates for which the mask is true."""
        return SoftBeads(self.beads[mask], self.chance[mask], self.predicted_um[mask])

    def joined(self, xyz_um: np.ndarray) -> "SoftBeads":
        """Return these, and new candidates that are not subtracted yet."""
        predicted_um = np.concatenate([self.predicted_um, np.full(xyz_um.shape, np.inf)])
        return SoftBeads(self.beads + Scatterers.at(xyz_um, 0), np.append(self.chance, 0 * xyz_um[:, 0]), predicted_um)


class BeadPrior(NamedTuple):
    """What is believed of beads before the frame is seen. Their amplitude is about 1, and their phase about 0."""

    spread: float  # of both
    per_um3: float  # in view
    outside: float  # the density around the view, over that


class Posterior(NamedTuple):
    """What a frame says of n candidates."""

    log_odds: np.ndarray
    size: np.ndarray  # the amplitude that the frame alone gives each
    amplitude: np.ndarray  # and that it has if it is real
    step: np.ndarray  # (4, n), to its best phase, x, y and z
    freedom: np.ndarray  # how many of those four the frame decides, and not the prior
    information: np.ndarray  # its squared signal-to-noise ratio, at unit amplitude


def posterior(
    sampling: Sampling, prior: BeadPrior, candidates: SoftBeads, overlap: np.ndarray, blocks: np.ndarray
) -> Posterior:
    """Weigh each candidate by Laplace's approximation about its best phase and place, with its amplitude summed over.

    `overlap` and `blocks` are those of `GaussNewton.overlaps`, for a residual from which the candidates are subtracted.
    """
    beads, variance = candidates.beads, prior.spread**2
    phase, information = np.angle(beads.amplitude), blocks[0, 0] + 1e-3
    overlap, shrunk = overlap * np.exp(-1j * phase), 1 + information * variance
    size = abs(beads.amplitude) + np.real(overlap[0]) / information
    amplitude, slope = (1 + information * size * variance) / shrunk, np.imag(overlap)

    precision = np.diag([1 / variance, *(DAMPING * information.max() / sampling.radian_um**2)]).astype(np.float32)
    curvature = blocks * (amplitude * size).clip(0.25, None) + precision[..., None]
    covariance, gradient = inverse(curvature), slope * amplitude
    gradient[0] -= phase / variance
    step = applied(covariance, gradient)
    # The quadratic form holds only while the rays that are seen turn by about a radian.
    step /= np.sqrt(((step * applied(blocks, step)).sum(axis=0) / information).clip(1, None))
    step /= (abs(step[POSITION]) / (LARGEST_STEP[POSITION] * sampling.radian_um)[:, None]).max(axis=0).clip(1, None)
    size += (step * (slope - size / 2 * applied(blocks, step))).sum(axis=0) / information

    xyz_um, spread_um = beads.xyz_um + step[POSITION].T, TRACK_SPREAD * sampling.radian_um
    tracked = np.exp(-(((xyz_um - candidates.predicted_um) / spread_um) ** 2).sum(axis=1) / 2) / spread_um.prod()
    anywhere = prior.per_um3 * np.where(sampling.in_view(xyz_um), 1, prior.outside) * (2 * math.pi) ** 1.5
    evidence = information * (information * variance * size**2 + 2 * size - 1) / shrunk
    evidence -= (phase + step[0]) ** 2 / variance + np.log(shrunk * variance) + np.linalg.slogdet(curvature.T)[1]
    amplitude, freedom = (1 + information * size * variance) / shrunk, (covariance * blocks).sum(axis=(0, 1))
    return Posterior(np.log(anywhere + tracked) + evidence / 2, size, amplitude, step, freedom, information)
