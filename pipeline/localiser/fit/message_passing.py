"""Approximate message passing, for frames so dense that no single bead stands out of the others' light.

Each candidate is subtracted in proportion to its chance of being real, so a wrong guess does little harm and can be
withdrawn. The Onsager term gives back to the residual what the candidates have taken from their own noise. Each then
sees itself in Gaussian noise that falls with every sweep, and Bayes's rule gives its next chance.
(Donoho, Maleki and Montanari, PNAS 106, 18914, 2009.)
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from ....optics import Scatterers
from .amplitudes import BEAD_SPREAD
from .gauss_newton import POSITION, Fit
from .neighbours import suppress_non_maxima
from .operators import Operators
from .soft_beads import BeadPrior, Posterior, SoftBeads, posterior

CANDIDATE_SNR, CANDIDATE_SIZE = 3.2, 0.6  # a lower peak has a chance of under 1%
LEAST_LOG_ODDS, LEAST_SIZE = -5, 0.3
ONE_FOCUS = (2, 1)  # in resolutions and focal depths
SPECKLE_SPREAD = 0.3  # in a bead's amplitude and in its phase, per unit of the hologram's contrast
# The theory is for a random code. In a hologram the sweeps must be damped, and get further with more beads expected
# and a larger Onsager term than it gives. `python -m benchmarks.density constants` shows what each of these does.
RATE, OPTIMISM, ONSAGER = 0.5, 7, 1.1
OUTSIDE_RATE = 0.6  # of that rate; beads outside the view crowd its edge, and answer to the same few rays
LARGEST_ONSAGER = 0.8  # past 1 the term would grow by itself
LEAST_TRUST, LEAST_OUTSIDE = 0.1, 0.003
MOST_SWEEPS, PATIENCE, LEAST_GAIN = 120, 8, 0.01
SURE_SNR = 12  # of a bead among all the others; a frame that gets this far is solved, and the ordinary fit finishes it
SOLVED_SNR, SOLVED_DOUBT = 8, 0.03  # one that stalls earlier is solved if it is past this, with so few beads in doubt
PLAIN_SNR = 14  # above this the network misses next to none
CLEARING_SWEEPS, CLEARING_GAIN = 4, 1.2  # with less gain in information, the noise was not that of like beads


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
    fit = replace(empty, particles=sweeps.candidates.beads, residual=sweeps.residual, noise=sweeps.noise)
    return (
        replace(fit, information=sweeps.information)
        if sweeps.information > CLEARING_GAIN * empty.information
        else empty
    )


class MessagePassing:
    """The sweeps over one hologram of like beads. `expected` beads, from earlier frames, are likelier than others.

    `residual` has the Onsager term, and `noise` and `information` are its own, as in a `Fit`. A zone of the view that
    is noisier than the mean is trusted less. Trusting the quiet ones more makes the sweeps oscillate.
    """

    def __init__(self, operators: Operators, empty: Fit, expected: Scatterers | None = None) -> None:
        self._operators, self._hologram, self.backend = operators, empty.hologram, operators.backend
        sampling, expected = operators.sampling, expected or Scatterers.none()
        # Were the frame's noise all other beads, each would have a share of its independent values.
        volume_um3 = math.prod(sampling.view_um) * (sampling.z_max_um - sampling.z_min_um + sampling.focus_depth_um)
        per_um3 = OPTIMISM * sampling.independent_values / empty.information / volume_um3
        self._prior = BeadPrior(math.hypot(BEAD_SPREAD, SPECKLE_SPREAD * math.sqrt(empty.variance)), per_um3, 1)
        self.candidates = SoftBeads(expected, np.ones(len(expected)), expected.xyz_um)
        self._rate = RATE / 2 if expected else RATE  # what tracks leave is all at the edge where beads flow in
        self.residual = self._onsager = 0 * empty.residual
        self._trust = np.ones(operators.zones.shape, np.float32)
        self._subtract(np.zeros(len(sampling.ring_k)), self._trust, renewed=1)

    def solve(self) -> tuple[Scatterers, bool]:
        """Sweep for as long as that helps. Returns the likely beads, and whether they can be believed."""
        history, best = [self.information], self.candidates
        while len(history) == 1 or (len(history) <= MOST_SWEEPS and self.information < SURE_SNR**2):
            self.sweep()
            best = self.candidates if self.information > max(history[1:], default=0) else best
            history.append(self.information)
            if len(history) > PATIENCE and max(history[-PATIENCE:]) < (1 + LEAST_GAIN) * max(history[:-PATIENCE]):
                break
        chance = best.chance[self._operators.sampling.in_view(best.beads.xyz_um)]
        doubt = np.minimum(chance, 1 - chance).sum() / max(chance.sum(), 1)  # the expected share false or missed
        likely, information = best.where(best.chance > 0.5), max(history[1:])
        is_solved = information > SURE_SNR**2 or (information > SOLVED_SNR**2 and doubt < SOLVED_DOUBT)
        return Scatterers.at(likely.beads.xyz_um, likely.beads.amplitude / likely.chance), bool(is_solved)

    def sweep(self) -> None:
        """Add the residual's peaks to the candidates, weigh them all, and subtract them anew."""
        operators, level = self._operators, self.noise.level
        with operators.stopwatch("peaks"):
            candidates = self._with_peaks()
        if not candidates.beads:
            return
        with operators.stopwatch("fit"):
            trusted = operators.zones.scaled(self.residual, self._trust)
            overlap, blocks = operators.solver.overlaps(trusted, self.noise.weights, candidates.beads)
            down, across = operators.zones.footprints(candidates.beads.xyz_um)
            trust = ((down @ self._trust) * across).sum(axis=1)
            by_size, by_moving = self._update(
                candidates, posterior(operators.sampling, self._prior, candidates, overlap, blocks * trust)
            )
            in_zones = (down.T * ((by_size + by_moving) / trust)) @ across * self._trust
            self._subtract(self._in_rings(by_size.sum(), by_moving.sum()), in_zones / (in_zones.mean() + 1e-9), 0.5)
        self._rate = 0.7 * self._rate if self.noise.level > 1.01 * level else min(1.05 * self._rate, RATE)

    def _with_peaks(self) -> SoftBeads:
        backpropagator, information = self._operators.backpropagator, self.information
        bars = CANDIDATE_SNR * math.sqrt(information), CANDIDATE_SIZE * information
        search = backpropagator.peaks(self.residual, self.noise.weights, bars, backpropagator.plane_batches)
        (peaks,) = self.backend.collect(search)
        joined, snr = self.candidates.joined(peaks.xyz_um), peaks.height / peaks.noise
        merit = np.append(snr.max(initial=0) + 1 + abs(self.candidates.beads.amplitude), snr)
        return joined.where(suppress_non_maxima(backpropagator.sampling, joined.beads.xyz_um, merit, *ONE_FOCUS))

    def _update(self, candidates: SoftBeads, new: Posterior) -> tuple[np.ndarray, np.ndarray]:
        """Move the candidates. Returns how many of the frame's values each follows, by its size and by its place."""
        sampling, beads, chance = self._operators.sampling, candidates.beads, expit(new.log_odds)
        in_view, variance = sampling.in_view(beads.xyz_um), self._prior.spread**2
        blur = np.exp(-new.freedom / (2 * new.information))  # the mean over the places at which a bead may be
        expectation, rate = chance * new.amplitude * blur, self._rate * np.where(in_view, 1, OUTSIDE_RATE)
        size, step = abs(beads.amplitude) + rate * (expectation - abs(beads.amplitude)), rate * new.step
        moved = Scatterers.at(
            beads.xyz_um + step[POSITION].T, size * np.exp(1j * (np.angle(beads.amplitude) + step[0]))
        )
        kept = (new.log_odds > LEAST_LOG_ODDS) & (new.size > LEAST_SIZE) & sampling.within_reach(moved.xyz_um[:, 2])
        self.candidates = SoftBeads(moved, chance, candidates.predicted_um).where(kept)

        # A channel may be no wider than the view, so the density around it is learnt.
        light = chance * new.information
        outside = light[~in_view].sum() / (self._operators.backpropagator.outside_share * light[in_view].sum() + 1e-9)
        self._prior = self._prior._replace(outside=float(np.clip(outside, LEAST_OUTSIDE, 1)))
        spread = chance * ((1 - chance) * new.amplitude**2 + variance / (1 + new.information * variance))
        return kept * new.information * blur * spread, kept * expectation * new.amplitude * new.freedom

    def _in_rings(self, by_size: float, by_moving: float) -> np.ndarray:
        """The share of each ring's values that the candidates follow. Moving shows most in the steep rays."""
        sampling, signal = self._operators.sampling, self._operators.model.ring_information(self.noise.weights)
        signal, k = signal / signal.sum(), sampling.ring_k
        followed = signal * (by_size + by_moving * (1 + k**2 / (signal @ k**2)) / 2)
        return (ONSAGER * followed / (sampling.independent_values * k / k.sum())).clip(0, LARGEST_ONSAGER)

    def _subtract(self, in_rings: np.ndarray, in_zones: np.ndarray, renewed: float) -> None:
        """The Onsager factor is the product of the first two. This share of the zones' trust is `renewed`."""
        operators, residuals = self._operators, self._operators.solver.residuals
        in_zones = in_zones.clip(0, LARGEST_ONSAGER / (np.average(in_rings, weights=operators.sampling.ring_k) + 1e-9))
        response = operators.zones.scaled(self.residual, in_zones) * residuals.spread(self.backend.upload(in_rings))
        # The term is damped just as the candidates are, since it is their own response to the last residual.
        self._onsager = self._onsager + self._rate * (response - self._onsager)
        self.residual = operators.solver.evaluate(self._hologram, self.candidates.beads).residual + self._onsager
        power = residuals.ring_power(self.residual)
        self.noise = residuals.noise(self.backend.download(power))
        self.information = float(operators.model.ring_information(self.noise.weights).sum())
        whitened = self.residual * residuals.spread(self.backend.upload(np.sqrt(self.noise.weights)))
        power = self.backend.download(operators.zones.power(whitened)) + 1e-30
        self._trust *= ((power.mean() / power).clip(LEAST_TRUST, 1) / self._trust) ** renewed
