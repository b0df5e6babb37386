"""The short fit of a frame whose beads are all where the tracker expects them."""

from dataclasses import replace
from itertools import compress

import numpy as np

from ....optics import PlaneBatch, Scatterers
from .crowding import HEAVY_DISCOUNT, snr_discount
from .gauss_newton import Fit, amplitude_quantiles
from .operators import Operators
from .rounds import propose, prune

STEPS = (3, 2)  # before and after new beads are proposed
# Momentum overshoots a lone bead's place. Over so few steps, its usual value would leave 5% of the bead's move undone.
MOMENTUM = 0.15
RENEWED_SHARE = 0.11  # of its cone's radius; planes are searched again once their beads have travelled this far,
LONGEST_PERIOD = 4  # or after this many frames
TOLERATED_NOISE = 1.8  # times that of a full fit; the last step's residual is a little higher than a converged one
CLEAR_SNR = 20  # of a bead in the residual's noise; a fainter sample needs every round of the full fit
FULL_PERIOD = 200  # frames after which a full fit renews the noise to compare with


class SteadyFitter:
    """Fits tracked frames in five steps, under the last frame's noise, and searches the depths that beads may enter."""

    def __init__(self, operators: Operators) -> None:
        self._operators = operators
        self._last: Fit | None = None
        self._full_level, self._frames = 0.0, 0
        # A batch of planes is searched when this reaches 1. It starts unevenly, so that frames take even times.
        self._staleness = np.arange(len(operators.backpropagator.plane_batches)) / LONGEST_PERIOD % 1

    def fit(self, empty: Fit, expected: Scatterers | None, moved_um: np.ndarray) -> tuple[Fit | None, bool]:
        """Return the short fit, if it is better than no fit, and whether it is as good as a full one.

        `moved_um` is how far each expected bead has moved sideways since the last frame.
        """
        operators, last = self._operators, self._last
        if not (expected and last) or last.information < CLEAR_SNR**2 or self._frames >= FULL_PERIOD:
            return None, False
        if snr_discount(operators.sampling, last) < HEAVY_DISCOUNT:
            return None, False
        with operators.stopwatch("fit"):
            guess, moved = operators.solver.advance(
                replace(last, hologram=empty.hologram), expected, STEPS[0], MOMENTUM
            )
        if guess.noise.level >= empty.noise.level:
            return None, False
        with operators.stopwatch("peaks"):
            batches = self._due_batches(expected.xyz_um[:, 2], moved_um)
            proposed = propose(operators, guess, batches, beside=moved) if batches else Scatterers.none()
        with operators.stopwatch("fit"):
            fit, moved = operators.solver.advance(
                replace(guess, noise=last.noise), moved + proposed, STEPS[1], MOMENTUM
            )
            merged, keep = prune(operators, fit, moved)
        particles = merged[keep]
        fit = replace(fit, particles=particles, amplitudes=amplitude_quantiles(operators.sampling, particles))
        lost = np.count_nonzero((~keep & operators.sampling.in_view(merged.xyz_um))[: len(expected)])
        self._staleness += lost > 0.02 * len(expected)
        newcomers = np.count_nonzero((keep & operators.sampling.in_view(merged.xyz_um))[len(expected) :])
        # Where a part of the depths holds newcomers, the rest may hold more.
        return fit, bool(fit.noise.level < TOLERATED_NOISE * self._full_level and newcomers <= 0.02 * len(expected))

    def _due_batches(self, z_um: np.ndarray, moved_um: np.ndarray) -> list[PlaneBatch]:
        sampling, batches = self._operators.sampling, self._operators.backpropagator.plane_batches
        middles_um = np.array([sampling.planes_um[each.planes].mean() for each in batches])
        nearest = abs(z_um[:, None] - middles_um).argmin(axis=1)
        travel_um = np.bincount(nearest, moved_um, len(batches)) / np.bincount(nearest, None, len(batches)).clip(
            1, None
        )
        allowed_um = RENEWED_SHARE * sampling.slope * abs(middles_um) + sampling.resolution_um
        self._staleness += np.maximum(travel_um / allowed_um, 1 / LONGEST_PERIOD)
        due = self._staleness >= 1
        self._staleness %= 1
        return list(compress(batches, due))

    def remember(self, fit: Fit, was_short: bool) -> None:
        """Take note of a frame's final fit."""
        self._last, self._frames = fit, self._frames + 1 if was_short else 0
        if not was_short:
            self._full_level = fit.noise.level
