"""Fit the physics, subtract, and look again."""

import numpy as np

from ...optics import Sampling, Scatterers
from .crowding import is_crowded, snr_discount
from .instrument import Instrument
from .neighbours import likeness, twin_images
from .propose import FIRST_SIZE, Look, plain_peaks
from .refine import Fit
from .sizes import PAIR_SIZE, large_size, least_size

MOST_ROUNDS = 16
FIRST_STEPS, STEPS = 2, 4
PROPOSAL_CHANCE = 0.4
LEAST_GAIN = 0.05  # a round that lowers the noise by less is the last
FEW_ADDED = 0.02  # so is one that adds only this share of the particles in view,
CLEAR_SNR = 25  # once the noise is too low to hide any more
HOPEFUL_SNR = 11  # a fit that jams in more noise than this never comes free
MOST_SHAKES, PATIENCE = 24, 3
FORGOTTEN, FORGETTING_LUCK = 0.25, 0.2  # a share of the particles, and the spread added to each one's size
SAME_PEAK, SAME_PARTICLE, SPLIT_PARTICLE = 0.1, 0.8, 0.25  # likenesses


def fit_frame(
    instrument: Instrument,
    empty: Fit,
    start: Scatterers | None = None,
    look: Look | None = None,
    rounds: int = MOST_ROUNDS,
) -> Fit:
    """Explain the hologram of `empty`, a fit with no particles.

    `start` is only a guess. If it does not fit the frame, the network makes the first proposal.
    """
    with instrument.stopwatch("fit"):
        guess = instrument.refiner.evaluate(empty.hologram, start) if start else empty
    if guess.noise.level < empty.noise.level:
        fit = _grow(instrument, _improve(instrument, guess, Scatterers.none(), FIRST_STEPS)[0], rounds)
    elif look:
        fit = _grow(instrument, first := _ask(instrument, empty, look), rounds)
        if rounds == MOST_ROUNDS and fit.information > HOPEFUL_SNR**2 and is_crowded(instrument, fit):
            fit = _shake(instrument, first, look)
    else:
        fit = _grow(instrument, empty, rounds)
    if instrument.sampling.z_min_um < 0 < instrument.sampling.z_max_um:
        # A particle whose twin has just been pruned has yet to take up its light.
        fit, _ = _improve(instrument, fit, Scatterers.none(), 2 * STEPS)
    return fit


def forget(instrument: Instrument, fit: Fit, rng: np.random.Generator) -> Fit:
    """The fit without some of its particles, mostly faint ones. Real ones can be found again, and false ones not."""
    merit = abs(fit.particles.amplitude) / fit.sizes[1] + rng.normal(0, FORGETTING_LUCK, len(fit.particles))
    kept = fit.particles[np.argsort(merit)[round(FORGOTTEN * len(merit)) :]]
    with instrument.stopwatch("fit"):
        return instrument.refiner.evaluate(fit.hologram, instrument.refiner.refine(fit, kept, FIRST_STEPS))


def _grow(instrument: Instrument, fit: Fit, rounds: int) -> Fit:
    """Add the plain peaks of the residual, for as long as that helps."""
    for _ in range(rounds):
        before = fit
        with instrument.stopwatch("peaks"):
            proposed = _propose(instrument, before)
        fit, added = _improve(instrument, before, proposed, STEPS)
        in_view = instrument.sampling.in_view(fit.particles.xyz_um).sum()
        complete = added <= FEW_ADDED * in_view and fit.information > CLEAR_SNR**2
        if complete or fit.noise.level > (1 - LEAST_GAIN) * before.noise.level:
            break
    return fit


def _ask(instrument: Instrument, fit: Fit, look: Look) -> Fit:
    """Add what the network sees in the residual."""
    with instrument.stopwatch("network"):
        peaks, _ = look(fit, PROPOSAL_CHANCE)
    proposed = Scatterers.at(peaks.xyz_um, FIRST_SIZE * abs(peaks.amplitude).clip(0, 1))
    return _improve(instrument, fit, proposed, FIRST_STEPS)[0]


def _shake(instrument: Instrument, fit: Fit, look: Look) -> Fit:
    """A dense fit jams when false particles take the light of real ones. Forgetting as it goes, it gets further."""
    rng, costs = np.random.default_rng(0), []
    while len(costs) < MOST_SHAKES and fit.information < CLEAR_SNR**2:
        fit = _grow(instrument, _ask(instrument, forget(instrument, fit, rng), look), rounds=1)
        # The noise, with what so many particles could have soaked up of it put back.
        costs.append(fit.noise.level / snr_discount(instrument.sampling, fit) ** 2)
        if len(costs) > PATIENCE and costs[-1] > (1 - LEAST_GAIN) * costs[-1 - PATIENCE]:
            break
    return _grow(instrument, fit, MOST_ROUNDS)


def _propose(instrument: Instrument, fit: Fit) -> Scatterers:
    # Between voxels a peak reads low, and finding nothing at all must not be a stable state.
    least = least_size(fit) * (1 if len(fit.particles) else 0.6)
    peaks = plain_peaks(instrument.backpropagator, fit, least, large_size(fit))
    (_, worse), alike = likeness(instrument.refiner, fit, peaks, merit=-np.arange(len(peaks)))
    return peaks[np.setdiff1d(np.arange(len(peaks)), worse[alike > SAME_PEAK])]


def _improve(instrument: Instrument, fit: Fit, proposed: Scatterers, steps: int) -> tuple[Fit, int]:
    """One round, and how many particles it added to the view. It is undone if it leaves more unexplained."""
    with instrument.stopwatch("fit"):
        moved = instrument.refiner.refine(fit, fit.particles + proposed, steps)
        merged, keep = _prune(instrument, fit, moved)
        trial = instrument.refiner.evaluate(fit.hologram, merged[keep])
    added = (keep & instrument.sampling.in_view(merged.xyz_um))[len(fit.particles) :].sum()
    return (trial, int(added)) if trial.noise.level < fit.noise.level else (fit, 0)


def _prune(instrument: Instrument, fit: Fit, particles: Scatterers) -> tuple[Scatterers, np.ndarray]:
    """Merge pairs that share one particle's light, and mark those that are still worth keeping."""
    sampling, size = instrument.sampling, abs(particles.amplitude)
    (better, worse), alike = likeness(instrument.refiner, fit, particles, size)
    too_bright_for_one = size[better] + size[worse] > PAIR_SIZE * large_size(fit)
    merging = alike > np.where(too_bright_for_one, SAME_PARTICLE, SPLIT_PARTICLE)
    better, worse, alike = better[merging], worse[merging], alike[merging]
    xyz_um, amplitude = particles.xyz_um.copy(), particles.amplitude.copy()
    xyz_um[better] += (xyz_um[worse] - xyz_um[better]) * (size[worse] / (size[better] + size[worse]))[:, None]
    amplitude[better] += amplitude[worse] * np.sqrt(alike)

    keep = (abs(amplitude) > least_size(fit)) & (abs(np.angle(amplitude)) < 2)  # no ghosts of the wrong sign
    keep &= _within_reach(sampling, xyz_um[:, 2])
    keep[worse] = False
    if sampling.z_min_um < 0 < sampling.z_max_um:
        keep[twin_images(sampling, xyz_um, amplitude)] = False
    return Scatterers(xyz_um, amplitude, particles.taper_um), keep


def _within_reach(sampling: Sampling, z_um: np.ndarray) -> np.ndarray:
    """A little outside the sample's depths is believable, but not among the twin images across the focal plane."""
    across_um = 2 * sampling.resolution_um
    least_um = max(sampling.z_min_um - sampling.focus_depth_um, -across_um if sampling.z_min_um >= 0 else -np.inf)
    most_um = min(sampling.z_max_um + sampling.focus_depth_um, across_um if sampling.z_max_um <= 0 else np.inf)
    return (z_um > least_um) & (z_um < most_um)
