"""Approximate message passing, for frames so dense that no single bead stands out of the others' light.

Each candidate is subtracted in proportion to its chance of being real, so a wrong guess does little harm and can be
withdrawn. The Onsager term gives back to the residual what the candidates have taken from their own noise. Each then
sees itself in Gaussian noise that falls with every sweep, and Bayes's rule gives its next chance.
(Donoho, Maleki and Montanari, PNAS 106, 18914, 2009.)
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ....optics import Array, Scatterers, applied, cuda_graph, fade, inverse
from .amplitudes import BEAD_SPREAD
from .gauss_newton import DAMPING, LARGEST_STEP, POSITION, Fit
from .neighbours import suppress_non_maxima
from .operators import Operators

CANDIDATE_SNR, CANDIDATE_SIZE = 3.2, 0.6  # a lower peak has a chance of under 1%
LEAST_LOG_ODDS, LEAST_SIZE = -5, 0.3
ONE_FOCUS = (2, 1)  # in resolutions and focal depths
SPECKLE_SPREAD = 0.3  # in a bead's amplitude and in its phase, per unit of the hologram's contrast
LOW_RINGS = (1, 6)  # are faded out: all beads look alike there, and would all answer to one error
TRACK_SPREAD = 1.5  # how far a tracked bead may be from its prediction, in radians at the band's rim
# The sweeps are exact only for an ideal random code. `benchmarks.density constants` shows what these three do.
RATE, OPTIMISM, ONSAGER = 0.6, 6, 1.15
LARGEST_ONSAGER = 0.8
MOST_SWEEPS, PATIENCE, LEAST_GAIN = 80, 4, 0.02
SURE_SNR = 12  # a frame that gets this far is solved, and the ordinary fit finishes it sooner
SOLVED_SNR, SOLVED_DOUBT = 9, 0.1  # one that stalls earlier, but past this, is solved if few beads are in doubt
PLAIN_SNR = 14  # of a bead among all the others; above this the network misses next to none
CLEARING_SWEEPS, CLEARING_GAIN = 4, 1.2  # with less gain in information, the noise was not that of like beads


class Posterior(NamedTuple):
    """What one sweep makes of n candidates."""

    log_odds: np.ndarray
    size: np.ndarray  # the amplitude that the frame alone gives each
    amplitude: np.ndarray  # and that it has if it is real
    step: np.ndarray  # (4, n), in phase, x, y and z
    freedom: np.ndarray  # how many of those four the frame decides, and not the prior
    information: np.ndarray


@dataclass(frozen=True)
class SoftBeads:
    """Possible beads. The amplitude of each is its expectation, which counts its chance."""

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


def cleared(operators: Operators, empty: Fit) -> Fit:
    """Return a fit of the light that a few sweeps expect, whose residual is the noise that each candidate then sees.

    It is `empty` itself where that is not needed, or gains little.
    """
    if empty.information > PLAIN_SNR**2:
        return empty
    sweeps = MessagePassing(operators, empty)
    for _ in range(CLEARING_SWEEPS):
        sweeps.sweep()
        if sweeps.information > (2 * PLAIN_SNR) ** 2:
            break
    information = float(operators.model.ring_information(sweeps.noise.weights).sum())
    fit = replace(empty, particles=sweeps.candidates.beads, residual=sweeps.residual, noise=sweeps.noise)
    return replace(fit, information=information) if information > CLEARING_GAIN * empty.information else empty


class MessagePassing:
    """The sweeps over one hologram of like beads. `expected` beads, from earlier frames, are likelier than others.

    `residual` has the Onsager term, and `noise` and `information` are its own, as in a `Fit`.
    """

    def __init__(self, operators: Operators, empty: Fit, expected: Scatterers | None = None) -> None:
        self._operators, self._hologram, self.backend = operators, empty.hologram, operators.backend
        sampling, expected = operators.sampling, expected or Scatterers.none()
        self._spread = math.hypot(BEAD_SPREAD, SPECKLE_SPREAD * math.sqrt(empty.variance))
        # Were the frame's noise all other beads, each would have a share of its independent values.
        volume_um3 = math.prod(sampling.view_um) * (sampling.z_max_um - sampling.z_min_um + sampling.focus_depth_um)
        self._per_um3 = OPTIMISM * sampling.independent_values / empty.information / volume_um3
        self._outside, self._rate, self._onsager = 1.0, RATE, np.zeros(len(sampling.ring_k))
        self.candidates = SoftBeads(expected, np.ones(len(expected)), expected.xyz_um)
        self.residual, self.noise = empty.residual, empty.noise
        self._subtract()
        self.information = float(operators.model.ring_information(self.weights).sum())

    @property
    def weights(self) -> np.ndarray:
        """What whitens `residual`, for each ring."""
        return self.noise.weights * (1 - fade(np.arange(len(self.noise.weights)), *LOW_RINGS))

    def solve(self) -> tuple[Scatterers, bool]:
        """Sweep for as long as that helps. Returns the likely beads, and whether they can be believed."""
        history, best = [self.information], self.candidates
        while len(history) <= MOST_SWEEPS and self.information < SURE_SNR**2:
            self.sweep()
            best = self.candidates if self.information > max(history) else best
            history.append(self.information)
            if len(history) > PATIENCE and max(history[-PATIENCE:]) < (1 + LEAST_GAIN) * max(history[:-PATIENCE]):
                break
        chance = best.chance[self._operators.sampling.in_view(best.beads.xyz_um)]
        doubt = np.minimum(chance, 1 - chance).sum() / max(chance.sum(), 1)  # the expected share false or missed
        likely = best.beads[best.chance > 0.5]
        likely = Scatterers.at(likely.xyz_um, np.exp(1j * np.angle(likely.amplitude)))
        return likely, bool(max(history) > SOLVED_SNR**2 and doubt < SOLVED_DOUBT)

    def sweep(self) -> None:
        """Add the residual's peaks to the candidates, weigh them all, and subtract them anew."""
        operators, sampling = self._operators, self._operators.sampling
        with operators.stopwatch("peaks"):
            candidates = self._with_peaks()
        if not (beads := candidates.beads):
            return
        with operators.stopwatch("fit"):
            posterior = self._posterior(candidates)
            chance, information, variance = expit(posterior.log_odds), posterior.information, self._spread**2
            blur = np.exp(-posterior.freedom / (2 * information))  # the mean over the places at which a bead may be
            expectation, rate = chance * posterior.amplitude * blur, self._rate
            size = abs(beads.amplitude) + rate * (expectation - abs(beads.amplitude))
            amplitude = size * np.exp(1j * (np.angle(beads.amplitude) + rate * posterior.step[0]))
            moved = Scatterers.at(beads.xyz_um + rate * posterior.step[POSITION].T, amplitude)
            kept = (posterior.log_odds > LEAST_LOG_ODDS) & (posterior.size > LEAST_SIZE)
            kept &= sampling.within_reach(moved.xyz_um[:, 2])
            self.candidates = SoftBeads(moved, chance, candidates.predicted_um).where(kept)

            # How many of the frame's values the candidates follow, by being there and by moving.
            spread = chance * ((1 - chance) * posterior.amplitude**2 + variance / (1 + information * variance))
            by_size, by_moving = information * blur * spread, expectation * posterior.amplitude * posterior.freedom
            self._update_onsager(by_size[kept].sum(), by_moving[kept].sum())
            self._update_outside(chance * information, sampling.in_view(moved.xyz_um))
            level = self.noise.level
            self._subtract()
        self.information = float(operators.model.ring_information(self.weights).sum())
        self._rate = 0.7 * rate if self.noise.level > 1.01 * level else min(1.03 * rate, RATE)  # it may oscillate

    def _with_peaks(self) -> SoftBeads:
        backpropagator, information = self._operators.backpropagator, self.information
        bars = CANDIDATE_SNR * math.sqrt(information), CANDIDATE_SIZE * information
        (peaks,) = self.backend.collect(
            backpropagator.peaks(self.residual, self.weights, bars, backpropagator.plane_batches)
        )
        joined, snr = self.candidates.joined(peaks.xyz_um), peaks.height / peaks.noise
        merit = np.append(snr.max(initial=0) + 1 + abs(self.candidates.beads.amplitude), snr)
        return joined.where(suppress_non_maxima(backpropagator.sampling, joined.beads.xyz_um, merit, *ONE_FOCUS))

    def _posterior(self, candidates: SoftBeads) -> Posterior:
        """By Laplace's approximation about each candidate's best phase and place, with its amplitude summed over."""
        sampling, beads, variance = self._operators.sampling, candidates.beads, self._spread**2
        overlap, blocks = self._operators.solver.overlaps(self.residual, self.weights, beads)
        phase, information = np.angle(beads.amplitude), blocks[0, 0] + 1e-3
        overlap, shrunk = overlap * np.exp(-1j * phase), 1 + information * variance
        size = abs(beads.amplitude) + overlap[0].real / information
        amplitude = (1 + information * size * variance) / shrunk

        precision = np.diag([1 / variance, *(DAMPING * self.information / sampling.radian_um**2)]).astype(np.float32)
        curvature = blocks * (amplitude * size).clip(0.25, None) + precision[..., None]
        covariance, gradient = inverse(curvature), overlap.imag * amplitude
        gradient[0] -= phase / variance
        step = applied(covariance, gradient)
        step /= np.sqrt((step * applied(blocks, step)).sum(axis=0) / information).clip(1, None)
        step /= (abs(step[POSITION]) / (LARGEST_STEP[POSITION] * sampling.radian_um)[:, None]).max(axis=0).clip(1, None)
        size += (step * (overlap.imag - size / 2 * applied(blocks, step))).sum(axis=0) / information

        xyz_um, spread_um = beads.xyz_um + step[POSITION].T, TRACK_SPREAD * sampling.radian_um
        tracked = np.exp(-(((xyz_um - candidates.predicted_um) / spread_um) ** 2).sum(axis=1) / 2) / spread_um.prod()
        anywhere = self._per_um3 * np.where(sampling.in_view(xyz_um), 1, self._outside) * (2 * math.pi) ** 1.5
        evidence = information * (information * variance * size**2 + 2 * size - 1) / shrunk
        evidence -= (phase + step[0]) ** 2 / variance + np.log(shrunk * variance) + np.linalg.slogdet(curvature.T)[1]
        amplitude, freedom = (1 + information * size * variance) / shrunk, (covariance * blocks).sum(axis=(0, 1))
        return Posterior(np.log(anywhere + tracked) + evidence / 2, size, amplitude, step, freedom, information)

    def _update_onsager(self, by_size: float, by_moving: float) -> None:
        """Its factor is the share of each ring's values that the candidates follow. Moving shows most in steep rays."""
        sampling, signal = self._operators.sampling, self._operators.model.ring_information(self.weights)
        signal, k = signal / signal.sum(), sampling.ring_k
        followed = signal * (by_size + by_moving * (1 + k**2 / (signal @ k**2)) / 2)
        onsager = (ONSAGER * followed / (sampling.independent_values * k / k.sum())).clip(0, LARGEST_ONSAGER)
        self._onsager += (self._rate if self._onsager.any() else 1) * (onsager - self._onsager)

    def _update_outside(self, light: np.ndarray, in_view: np.ndarray) -> None:
        """A channel may be no wider than the view, so the density around it is learnt."""
        expected = self._operators.backpropagator.outside_share * light[in_view].sum()
        self._outside = float(np.clip(light[~in_view].sum() / (expected + 1e-9), 0.003, 1))

    def _subtract(self) -> None:
        solver = self._operators.solver
        fresh = solver.evaluate(self._hologram, self.candidates.beads).residual
        self.residual, power = self._with_onsager(fresh, self.residual, self._onsager)
        self.noise = solver.residuals.noise(self.backend.download(power))

    @cuda_graph
    def _with_onsager(self, fresh: Array, last: Array, onsager: Array) -> tuple[Array, Array]:
        residuals = self._operators.solver.residuals
        residual = fresh + residuals.spread(onsager) * last
        return residual, residuals.ring_power(residual)
