"""Fit the physics, subtract, and look again."""

import math

import numpy as np

from ...optics import Sampling, Scatterers
from .instrument import Instrument
from .neighbours import likeness
from .propose import FIRST_SIZE, Network, network_peaks, plain_peaks
from .refine import Fit, E

MOST_ROUNDS = 16
STEPS = int(E('ST',4))
MISFIT_SNR = E('MS',12)
FLOOR = E('FL',0.33)  # of a small particle of the sample; what is fainter is the misfit of its neighbours
PROPOSAL_CHANCE = E('PC',0.25)
TRACE=None

def fit_frame(
    instrument: Instrument, empty: Fit, start: Scatterers | None = None, network: Network | None = None, rounds: int = MOST_ROUNDS
) -> Fit:
    """Explain the hologram of `empty`, a fit with no particles. `start` is a guess that the frame may reject."""
    fit = empty
    if start and instrument.refiner.evaluate(empty.hologram, start).noise.level < empty.noise.level:
        fit = _improve(instrument, empty, start)
    elif network:
        proposed, _ = network_peaks(instrument.backpropagator, empty, network, PROPOSAL_CHANCE)
        sizes = FIRST_SIZE * abs(proposed.amplitude).clip(0, 1)
        fit = _improve(instrument, empty, Scatterers.at(proposed.xyz_um, sizes))
    if TRACE: TRACE(fit,-1)
    for _ in range(rounds):
        proposed = plain_peaks(instrument.backpropagator, fit, least_size(instrument.sampling, fit), _large_size(instrument.sampling, fit))
        (_, worse), alike = likeness(instrument.refiner, fit, proposed, -np.arange(len(proposed)))
        proposed = proposed[np.setdiff1d(np.arange(len(proposed)), worse[alike > E('AL3',0.1)])]
        before, fit = fit, _improve(instrument, fit, fit.particles + proposed)
        if TRACE: TRACE(fit,len(proposed))
        if fit.noise.level > E('GAIN',0.95) * before.noise.level or len(proposed) <= E('FEW',.02) * len(fit.particles):
            break
    return fit


def least_size(sampling: Sampling, fit: Fit) -> float:
    """Fainter than this, a fitted particle is more likely the misfit of others.

    It starts as a fraction of the model particle, and sinks as a wide spread of sizes is explained.
    """
    small, middle = (_size_quantile(sampling, fit, share) for share in (0.1, 0.5))
    # The wider the spread, the further its faint end reaches below those that carry the light.
    return min(FLOOR * min(middle, 1), max(FLOOR * small * small / middle, MISFIT_SNR / math.sqrt(fit.information)))


def _large_size(sampling: Sampling, fit: Fit) -> float:
    return max(_size_quantile(sampling, fit, 0.9), 1)


def _size_quantile(sampling: Sampling, fit: Fit, share: float) -> float:
    sizes = abs(fit.particles.amplitude[sampling.in_view(fit.particles.xyz_um)])
    return power_quantile(sizes, share) if len(sizes) else 1


def power_quantile(sizes: np.ndarray, share: float) -> float:
    """The size below which this share of the light is scattered. Faint false particles hardly move it."""
    return float(np.quantile(sizes, share, weights=sizes**2, method="inverted_cdf"))


def _improve(instrument: Instrument, fit: Fit, particles: Scatterers) -> Fit:
    """One round. It is undone if it leaves more unexplained than before."""
    moved = instrument.refiner.refine(fit, particles, STEPS)
    trial = instrument.refiner.evaluate(fit.hologram, _prune(instrument, fit, moved))
    return trial if trial.noise.level < fit.noise.level else fit


def _prune(instrument: Instrument, fit: Fit, particles: Scatterers) -> Scatterers:
    """Merge pairs that share one particle's light, and drop what has faded or left the depth range."""
    sampling, size = instrument.sampling, abs(particles.amplitude)
    large = _large_size(sampling, fit)
    (better, worse), alike = likeness(instrument.refiner, fit, particles, size)
    merged = (alike > E('AL1',0.8)) | ((alike > E('AL2',0.25)) & (size[better] + size[worse] < E('SUM',1.35) * large))
    better, worse, alike = better[merged], worse[merged], alike[merged]
    xyz_um, amplitude = particles.xyz_um.copy(), particles.amplitude.copy()
    pull = size[worse] / (size[better] + size[worse])
    xyz_um[better] += (xyz_um[worse] - xyz_um[better]) * pull[:, None]
    amplitude[better] += amplitude[worse] * alike**0.5
    keep = (abs(amplitude) > least_size(sampling, fit)) & (abs(np.angle(amplitude)) < E('MPH',2))
    keep &= abs(xyz_um[:, 2] - sampling.planes_um.mean()) < np.ptp(sampling.planes_um) / 2 + E('ZM',1)*sampling.focus_depth_um
    keep[worse] = False
    return Scatterers(xyz_um, amplitude, particles.taper_um)[keep]
