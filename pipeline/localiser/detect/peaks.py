"""Where to put new particles: plain peaks of the refocused residual, or the network's."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from ....models import BATCH, Runtime
from ....optics import Array, Backpropagator, Peaks, PlaneBatch, Queued, Sampling, Scatterers
from ..fit.gauss_newton import Fit
from ..fit.neighbours import SAME_FOCUS, suppress_non_maxima
from .network_inputs import NetworkInputs

# What a network sees in a frame's empty or `cleared` fit: the particles of at least some chance, and their chances.
Detect: TypeAlias = Callable[[Fit, float], tuple[Scatterers, np.ndarray]]

THRESHOLD_SNR = 4.2  # noise passes this a few dozen times in ten million voxels, and the fit removes those
LEAST_LOG_LIKELIHOOD = 8  # about one resolved spot in e⁸ holds a particle, in a dense sample
FIRST_SIZE = 0.8  # neighbouring proposals claim the same light, so each starts a little small


def plain_peaks(backpropagator: Backpropagator, fit: Fit, least_size: float, largest_size: float) -> Scatterers:
    """Return the peaks in and around the view that stand out of the noise and reach `least_size`, best first."""
    search = queue_search(backpropagator, fit.residual, fit, least_size, backpropagator.plane_batches)
    (peaks,) = backpropagator.backend.collect(search)
    return likely_peaks(backpropagator.sampling, peaks, fit.information, largest_size)


def queue_search(
    backpropagator: Backpropagator, residual: Array, fit: Fit, least_size: float, batches: list[PlaneBatch]
) -> Queued[Peaks]:
    """Start to search a residual, under the noise of `fit`, for peaks that stand out of it and reach `least_size`."""
    bars = THRESHOLD_SNR * math.sqrt(fit.information), least_size * fit.information
    return backpropagator.peaks(residual, fit.noise.weights, bars, batches)


def likely_peaks(sampling: Sampling, peaks: Peaks, information: float, largest_size: float) -> Scatterers:
    """Return those of a search's peaks that are likely particles, best first. `information` is the search's."""
    snr, size = peaks.height / (peaks.noise * math.sqrt(information)), peaks.height / (information * peaks.share)
    # A peak far higher than any particle of this sample could make there is noise, not a giant.
    credible = np.minimum(largest_size / size, 1)
    (keep,) = np.nonzero((snr > THRESHOLD_SNR) & (snr**2 * (credible - credible**2 / 2) > LEAST_LOG_LIKELIHOOD))
    keep = keep[suppress_non_maxima(sampling, peaks.xyz_um[keep], snr[keep], across=2.3, along=1.3)]
    keep = keep[np.argsort(-snr[keep])]
    return Scatterers.at(peaks.xyz_um[keep], FIRST_SIZE * (size * credible)[keep])


def network_peaks(
    backpropagator: Backpropagator, network: Runtime, inputs: NetworkInputs, least_chance: float
) -> tuple[Scatterers, np.ndarray]:
    """Return the particles to which the small network gives at least `least_chance`, and their chances."""
    backend, sampling = backpropagator.backend, backpropagator.sampling
    batches = (slice(start, start + BATCH) for start in range(0, len(inputs.maxima), BATCH))
    answers = [network(inputs.blocks(backend.xp, it), inputs.context[it], inputs.hologram) for it in batches]
    answers = np.concatenate([np.empty((0, 4)), *answers])
    chance, size = expit(answers[:, 0]), backend.download(inputs.size)
    origin_um, voxel_um = sampling.voxel_frame()
    xyz_um = origin_um + (backend.download(inputs.maxima) + answers[:, 1:])[:, ::-1] * voxel_um
    (keep,) = np.nonzero(chance > least_chance)
    keep = keep[suppress_non_maxima(sampling, xyz_um[keep], chance[keep], *SAME_FOCUS)]
    return Scatterers.at(xyz_um[keep], size[keep]), chance[keep]
