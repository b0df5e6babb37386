"""Fit the physics, subtract, and look again."""

from dataclasses import replace

import numpy as np

from ....optics import Sampling, Scatterers
from ..detect.peaks import FIRST_SIZE, Detect, plain_peaks
from .amplitudes import PAIR_AMPLITUDE, large_amplitude, least_amplitude
from .crowding import HEAVY_DISCOUNT, freedom, snr_discount
from .gauss_newton import Fit
from .message_passing import MessagePassing
from .neighbours import distinct, overlaps, twin_images
from .operators import Operators

MOST_ROUNDS = 16
FIRST_STEPS, STEPS = 2, 4
# Where bright beads are this many times the faint ones, their misfit hides those until the fit has converged further.
# So does the misfit of very many beads, and depth is slow to converge in a narrow view.
MIXED_SPREAD, MANY_STEPS = 1.5, 7
PROPOSAL_CHANCE = 0.4
LEAST_GAIN = 0.05  # a round that lowers the noise by less is the last
FEW_ADDED = 0.02  # so is one that adds only this share of the particles in view,
COMPLETE_SNR = 25  # once the noise is too low to hide any more
# Of one bead among all the others. Above these, plain peaks reach the same fit sooner.
NETWORK_SNR, DENSE_SNR = 5.8, 6.2
HOPELESS_SNR = 3.85  # with no tracks, message passing has solved no frame below 4
SAME_PEAK, SAME_PARTICLE, SPLIT_PARTICLE = 0.1, 0.8, 0.25  # overlaps


def fit_frame(
    operators: Operators,
    empty: Fit,
    guess: Fit | None = None,
    detect: Detect | None = None,
    rounds: int = MOST_ROUNDS,
) -> Fit:
    """Explain the hologram of `empty`, a fit with no particles.

    If `guess` fits the frame no better than that, the network may make the first proposal. With all its `rounds`, a
    dense frame starts by message passing.
    """
    guess = guess if guess and guess.noise.level < empty.noise.level else None
    if rounds == MOST_ROUNDS and (solved := _solve_if_dense(operators, empty, guess)):
        return solved
    if guess:
        fit = _improve(operators, guess, Scatterers.none(), FIRST_STEPS)[0]
    elif detect and _needs_network(operators.sampling, empty):
        fit = _add_network_proposals(operators, empty, detect)
    else:
        fit = empty
    return _finish(operators, fit, rounds)


def _finish(operators: Operators, fit: Fit, rounds: int) -> Fit:
    fit = _grow(operators, fit, rounds)
    if operators.sampling.z_min_um < 0 < operators.sampling.z_max_um:
        # A particle whose twin has just been pruned has yet to take up its light.
        fit, _ = _improve(operators, fit, Scatterers.none(), 2 * STEPS)
    return fit


def _solve_if_dense(operators: Operators, empty: Fit, guess: Fit | None) -> Fit | None:
    """The fit of a frame whose beads hide each other, if they are alike and not too many."""
    sampling = operators.sampling
    is_worth_it = snr_discount(sampling, guess) < HEAVY_DISCOUNT if guess else empty.information > HOPELESS_SNR**2
    if empty.information > DENSE_SNR**2 or not is_worth_it:
        return None
    beads, is_solved = MessagePassing(operators, empty, guess and guess.particles).solve()
    if not is_solved:
        return None
    with operators.stopwatch("fit"):
        fit = operators.solver.evaluate(empty.hologram, beads)
    fit, _ = _improve(operators, replace(fit, is_solved=True), Scatterers.none(), FIRST_STEPS)
    return _finish(operators, fit, MOST_ROUNDS)


def _needs_network(sampling: Sampling, empty: Fit) -> bool:
    """Whether plain peaks would mislead: among many beads, or where the view holds only a sliver of a bead's cone."""
    return empty.information < NETWORK_SNR**2 or sampling.narrowness > 1


def _grow(operators: Operators, fit: Fit, rounds: int) -> Fit:
    """Add the plain peaks of the residual, for as long as that helps."""
    for _ in range(rounds):
        before = fit
        with operators.stopwatch("peaks"):
            proposed = _propose(operators, before)
        steps = MANY_STEPS if _is_mixed(before) or before.is_solved or operators.sampling.narrowness > 1 else STEPS
        fit, added = _improve(operators, before, proposed, steps)
        in_view = operators.sampling.in_view(fit.particles.xyz_um).sum()
        complete = added <= FEW_ADDED * in_view and fit.information > COMPLETE_SNR**2
        if complete or fit.noise.level > (1 - LEAST_GAIN) * before.noise.level:
            break
    # A round's steps weigh the last round's noise, under which the prior has pulled unlike beads' sizes together.
    return _improve(operators, fit, Scatterers.none(), STEPS)[0] if _is_mixed(fit) else fit


def _is_mixed(fit: Fit) -> bool:
    return bool(fit.amplitudes[2] > MIXED_SPREAD * fit.amplitudes[0])


def _add_network_proposals(operators: Operators, fit: Fit, detect: Detect) -> Fit:
    """Add what the network sees to an empty fit."""
    with operators.stopwatch("network"):
        peaks, _ = detect(fit, PROPOSAL_CHANCE)
    proposed = Scatterers.at(peaks.xyz_um, FIRST_SIZE * abs(peaks.amplitude).clip(0, 1))
    return _improve(operators, fit, proposed, FIRST_STEPS)[0]


def _propose(operators: Operators, fit: Fit) -> Scatterers:
    """The distinct peaks of the residual."""
    # Between voxels a peak reads low, and finding nothing at all must not be a stable state.
    least = least_amplitude(fit) * (1 if len(fit.particles) else 0.6)
    left = freedom(operators.sampling, fit) if fit.is_solved else 1  # of a missing bead's peak
    peaks = plain_peaks(operators.backpropagator, fit, left * least, large_amplitude(fit))
    return distinct(operators.model, fit, replace(peaks, amplitude=peaks.amplitude / left), SAME_PEAK)


def _improve(operators: Operators, fit: Fit, proposed: Scatterers, steps: int) -> tuple[Fit, int]:
    """One round, and how many particles it added to the view. It is undone if it leaves more unexplained."""
    with operators.stopwatch("fit"):
        moved = operators.solver.refine(fit, fit.particles + proposed, steps)
        merged, keep = prune(operators, fit, moved)
        trial = replace(operators.solver.evaluate(fit.hologram, merged[keep]), is_solved=fit.is_solved)
    added = (keep & operators.sampling.in_view(merged.xyz_um))[len(fit.particles) :].sum()
    return (trial, int(added)) if trial.noise.level < fit.noise.level else (fit, 0)


def prune(operators: Operators, fit: Fit, particles: Scatterers) -> tuple[Scatterers, np.ndarray]:
    """Merge pairs that share one particle's light, and mark those that are still worth keeping."""
    sampling, size = operators.sampling, abs(particles.amplitude)
    (better, worse), alike = overlaps(operators.model, fit, particles, size)
    too_bright_for_one = size[better] + size[worse] > PAIR_AMPLITUDE * large_amplitude(fit)
    merging = alike > np.where(too_bright_for_one, SAME_PARTICLE, SPLIT_PARTICLE)
    better, worse, alike = better[merging], worse[merging], alike[merging]
    xyz_um, amplitude = particles.xyz_um.copy(), particles.amplitude.copy()
    xyz_um[better] += (xyz_um[worse] - xyz_um[better]) * (size[worse] / (size[better] + size[worse]))[:, None]
    amplitude[better] += amplitude[worse] * np.sqrt(alike)

    keep = (abs(amplitude) > least_amplitude(fit)) & (abs(np.angle(amplitude)) < 2)  # no ghosts of the wrong sign
    keep &= sampling.within_reach(xyz_um[:, 2])
    keep[worse] = False
    if sampling.z_min_um < 0 < sampling.z_max_um:
        keep[twin_images(sampling, xyz_um, amplitude)] = False
    return Scatterers(xyz_um, amplitude, particles.taper_um), keep
