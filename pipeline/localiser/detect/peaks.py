"""Where to put new particles: plain peaks of the refocused residual, or the network's."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from ....models import BATCH, Runtime
from ....optics import Backpropagator, PlaneBatch, Scatterers
from ..fit.gauss_newton import Fit
from ..fit.neighbours import SAME_FOCUS, suppress_non_maxima
from .network_inputs import gather_network_inputs

# What a network sees in what a fit leaves of a frame: the particles of at least some chance, and their chances.
Detect: TypeAlias = Callable[[Fit, float], tuple[Scatterers, np.ndarray]]

THRESHOLD_SNR = 4.2  # noise passes this a few dozen times in ten million voxels, and the fit removes those
LEAST_LOG_LIKELIHOOD = 8  # about one resolved spot in e⁸ holds a particle, in a dense sample
LEAST_SHARE = 0.06  # seen through less of its cone, a particle is a long streak with many maxima
FIRST_SIZE = 0.8  # neighbouring proposals claim the same light, so each starts a little small


def plain_peaks(
    backpropagator: Backpropagator,
    fit: Fit,
    least_size: float,
    largest_size: float,
    batches: list[PlaneBatch] | None = None,
) -> Scatterers:
    """Return the peaks in and around the view that stand out of the noise and reach `least_size`, best first."""
    backend, sampling = backpropagator.backend, backpropagator.sampling
    matched = backpropagator.matched(fit.residual, fit.noise.weights)

    def in_batch(planes: PlaneBatch) -> np.ndarray:
        noise_y, noise_x = (np.sqrt(share.clip(0.1, None) * fit.information**0.5) for share in planes.noise_share)
        signal_y, signal_x = planes.signal_share
        # Whatever passes both tests below passes this one, which takes a single comparison for each voxel.
        bars = max(
            (THRESHOLD_SNR * noise_y, noise_x),
            (least_size * fit.information * signal_y.clip(LEAST_SHARE, None), signal_x.clip(LEAST_SHARE, None)),
            key=lambda bars: bars[0].mean() * bars[1].mean(),
        )
        voxels, overlap = backpropagator.high_voxels(matched, planes, *bars)
        z, y, x = np.unravel_index(voxels, (len(signal_y), *planes.shape))
        noise, share = noise_y[z, y] * noise_x[z, x], signal_y[z, y] * signal_x[z, x]
        depth_um = sampling.planes_um[planes.planes][z]
        table = np.column_stack([planes.along_um[1][x], planes.along_um[0][y], depth_um, overlap, noise, share])
        return table[share > LEAST_SHARE]

    table = np.concatenate(list(backend.map(in_batch, (batches or backpropagator.plane_batches)[::-1])))
    overlap, noise, share = table[:, 3:].T
    snr, size = overlap / noise, overlap / (fit.information * share)
    # A peak far higher than any particle of this sample could make there is noise, not a giant.
    credible = np.minimum(largest_size / size, 1)
    likely = snr**2 * (credible - credible**2 / 2) > LEAST_LOG_LIKELIHOOD
    (keep,) = np.nonzero((snr > THRESHOLD_SNR) & (size > least_size) & likely)
    keep = keep[suppress_non_maxima(sampling, table[keep, :3], snr[keep], across=2.3, along=1.3)]
    keep = keep[np.argsort(-snr[keep])]
    return Scatterers.at(table[keep, :3], FIRST_SIZE * (size * credible)[keep])


def network_peaks(
    backpropagator: Backpropagator, network: Runtime, fit: Fit, least_chance: float
) -> tuple[Scatterers, np.ndarray]:
    """Return the particles to which the small network gives at least `least_chance`, and their chances."""
    backend, sampling = backpropagator.backend, backpropagator.sampling
    evidence = gather_network_inputs(backpropagator, fit)
    batches = (slice(start, start + BATCH) for start in range(0, len(evidence.maxima), BATCH))
    answers = [network(evidence.blocks(backend.xp, it), evidence.context[it], evidence.hologram) for it in batches]
    answers = np.concatenate([np.empty((0, 4)), *answers])
    chance, size = expit(answers[:, 0]), backend.download(evidence.size)
    origin_um, voxel_um = sampling.voxel_frame()
    xyz_um = origin_um + (backend.download(evidence.maxima) + answers[:, 1:])[:, ::-1] * voxel_um
    (keep,) = np.nonzero(chance > least_chance)
    keep = keep[suppress_non_maxima(sampling, xyz_um[keep], chance[keep], *SAME_FOCUS)]
    return Scatterers.at(xyz_um[keep], size[keep]), chance[keep]
