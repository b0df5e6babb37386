"""The short fit of a frame whose beads are all where the tracker expects them."""

from dataclasses import replace

import numpy as np

from ....optics import Scatterers
from .crowding import HEAVY_DISCOUNT, snr_discount
from .gauss_newton import Fit, amplitude_quantiles
from .operators import Operators
from .rounds import propose, prune

STEPS = (3, 3)  # before and after new beads are proposed
SEARCH_PERIOD = 1  # frames, in which every depth is searched once
TOLERATED_NOISE = 1.8  # times that of a full fit; the last step's residual is a little higher than a converged one
CLEAR_SNR = 20  # of a bead in the residual's noise; a fainter sample needs every round of the full fit
FULL_PERIOD = 200  # frames after which a full fit renews the noise to compare with


class SteadyFitter:
    """Fits tracked frames in four steps, under the last frame's noise, and searches a third of the depths in each."""

    def __init__(self, operators: Operators) -> None:
        self._operators = operators
        self._last: Fit | None = None
        self._full_level, self._frames = 0.0, 0

    def fit(self, empty: Fit, expected: Scatterers | None) -> tuple[Fit | None, bool]:
        """Return the short fit, if it is worth trying and better than no fit, and whether it is as good as a full one."""
        operators, last = self._operators, self._last
        if not (expected and last) or last.information < CLEAR_SNR**2 or self._frames >= FULL_PERIOD:
            return None, False
        if snr_discount(operators.sampling, last) < HEAVY_DISCOUNT:
            return None, False
        with operators.stopwatch("fit"):
            guess, moved = operators.solver.advance(replace(last, hologram=empty.hologram), expected, STEPS[0])
        if guess.noise.level >= empty.noise.level:
            return None, False
        with operators.stopwatch("peaks"):
            batches = operators.backpropagator.plane_batches[self._frames % SEARCH_PERIOD :: SEARCH_PERIOD]
            proposed = propose(operators, guess, batches, beside=moved)
        with operators.stopwatch("fit"):
            fit, moved = operators.solver.advance(replace(guess, noise=last.noise), moved + proposed, STEPS[1])
            merged, keep = prune(operators, fit, moved)
        particles = merged[keep]
        fit = replace(fit, particles=particles, amplitudes=amplitude_quantiles(operators.sampling, particles))
        newcomers = np.count_nonzero((keep & operators.sampling.in_view(merged.xyz_um))[len(expected) :])
        # Where a part of the depths holds newcomers, the rest may hold more.
        return fit, fit.noise.level < TOLERATED_NOISE * self._full_level and newcomers <= 0.02 * len(expected)

    def remember(self, fit: Fit, was_short: bool) -> None:
        """Take note of a frame's final fit."""
        self._last, self._frames = fit, self._frames + 1 if was_short else 0
        if not was_short:
            self._full_level = fit.noise.level
