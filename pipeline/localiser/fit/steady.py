"""The short fit of a frame whose beads are all where the tracker expects them."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from ....optics import Array, Peaks, PlaneBatch, Scatterers
from ..detect.peaks import likely_peaks, queue_search
from .amplitudes import large_amplitude, least_amplitude
from .crowding import HEAVY_DISCOUNT, snr_discount
from .gauss_newton import Fit
from .neighbours import close_pairs, distinct
from .operators import Operators
from .rounds import prune

RATES = (0.9, 0.9), (1, 0.9, 0.7)  # of the steps before and after new beads are proposed
# Momentum overshoots a lone bead's place. Over so few steps, its usual value would leave 5% of the bead's move undone.
MOMENTUM = 0.15
# A faint peak that is seen through more than a sliver of its cone is mostly the misfit of unfinished steps. Faint
# slivers are proposed all the same, since they take up the light of beads beyond the search's reach.
SLIVER, NEW_SIZE = 0.2, 1.6  # a share of the cone, and a multiple of the least amplitude that a fit keeps
SAME_STREAK = 0.02  # a short fit has too few steps to part two proposals that share even this much
BESIDE = (2, 1)  # in resolutions and focal depths; a peak so near a bead is the misfit of its unfinished steps
FEW_CHANGED = 0.02  # of the beads; where more are lost from the view or appear in it, the short search is not enough
RENEWED_SHARE = 0.11  # of its cone's radius; planes are searched again once their beads have travelled this far,
LONGEST_PERIOD = 4  # or after this many frames
TOLERATED_NOISE = 2.2  # times that of a full fit; a short one leaves 1.2 to 1.9 times as much, most in a vortex
CLEAR_SNR = 20  # of a bead in the residual's noise; a fainter sample needs every round of the full fit
FULL_PERIOD = 200  # frames after which a full fit renews the noise to compare with


class ShortFit(NamedTuple):
    """What became of a tracked frame."""

    empty: Fit  # the frame with no particles
    fit: Fit | None = None  # unless it was not tried, or was no better than that
    is_settled: bool = False  # whether it is as good as a full fit


class SteadyFitter:
    """Fits tracked frames in a few steps, under the last frame's noise, and searches the depths that beads may enter.

    A GPU is waited for twice: before new beads are proposed, and at the end.
    """

    def __init__(self, operators: Operators) -> None:
        self._operators = operators
        self._last: Fit | None = None
        self._halfway: Fit | None = None  # the last frame's first steps, whose noise the search expects again
        self._full_level, self._frames, self._is_following = 0.0, 0, True
        planes_um, batches = operators.sampling.planes_um, operators.backpropagator.plane_batches
        self._middles_um = np.array([planes_um[each.planes].mean() for each in batches])
        # A batch of planes is searched when this reaches 1. It starts unevenly, so that frames take even times.
        self._staleness = np.arange(len(batches)) / LONGEST_PERIOD % 1

    def fit(self, hologram: Array, expected: Scatterers | None, moved_um: np.ndarray) -> ShortFit:
        """Fit a hologram briefly, if the last frame allows it.

        `moved_um` is how far each expected bead has moved sideways since the last frame.
        """
        operators, last, solver = self._operators, self._last, self._operators.solver
        with operators.stopwatch("fit"):
            if not (expected and last and self._is_due(last)):
                return ShortFit(solver.evaluate(hologram))
            queued = solver.queue_evaluation(hologram)
            steps, residual = solver.queue_steps(hologram, last, expected, RATES[0], MOMENTUM)
        with operators.stopwatch("peaks"):
            batches = self._due_batches(expected.xyz_um[:, 2], moved_um)
            like = self._halfway or last
            search = queue_search(operators.backpropagator, residual, like, least_amplitude(like), batches)
            empty, guess, peaks = operators.backend.collect(queued, steps, search)
            if guess.noise.level >= empty.noise.level:
                return ShortFit(empty)
            proposed, self._halfway = self._newcomers(peaks, like, guess), guess
        with operators.stopwatch("fit"):
            steps, _ = solver.queue_steps(hologram, last, guess.particles + proposed, RATES[1], MOMENTUM)
            (fit,) = operators.backend.collect(steps)
            merged, keep = prune(operators, fit, fit.particles)
        in_view, few = operators.sampling.in_view(merged.xyz_um), FEW_CHANGED * len(expected)
        self._staleness += np.count_nonzero((~keep & in_view)[: len(expected)]) > few
        # Where a part of the depths holds newcomers, the rest may hold more.
        is_settled = np.count_nonzero((keep & in_view)[len(expected) :]) <= few
        is_settled &= fit.noise.level < TOLERATED_NOISE * self._full_level
        return ShortFit(empty, fit.keeping(operators.sampling, merged, keep), bool(is_settled))

    def _is_due(self, last: Fit) -> bool:
        is_clear = last.information >= CLEAR_SNR**2 and snr_discount(self._operators.sampling, last) >= HEAVY_DISCOUNT
        return is_clear and self._is_following and self._frames < FULL_PERIOD

    def _newcomers(self, peaks: Peaks, like: Fit, guess: Fit) -> Scatterers:
        """The peaks were found under the noise of `like`, and are judged under that of `guess`."""
        sampling, beads = self._operators.sampling, guess.particles
        is_bright = peaks.height > NEW_SIZE * least_amplitude(like) * like.information * peaks.share
        peaks = peaks.where(is_bright | (peaks.share < SLIVER))
        peaks = peaks._replace(height=peaks.height * (guess.information / like.information))
        found = likely_peaks(sampling, peaks, guess.information, large_amplitude(guess))
        xyz_um = np.concatenate([beads.xyz_um, found.xyz_um])
        better, worse = close_pairs(sampling, xyz_um, -np.arange(len(xyz_um)), *BESIDE)
        is_apart = np.ones(len(xyz_um), bool)
        is_apart[worse[better < len(beads)]] = False
        return distinct(self._operators.model, guess, found[is_apart[len(beads) :]], SAME_STREAK)

    def _due_batches(self, z_um: np.ndarray, moved_um: np.ndarray) -> list[PlaneBatch]:
        sampling, middles_um = self._operators.sampling, self._middles_um
        batches = self._operators.backpropagator.plane_batches
        nearest = np.searchsorted((middles_um[1:] + middles_um[:-1]) / 2, z_um)
        counts = np.bincount(nearest, None, len(batches))
        travel_um = np.bincount(nearest, moved_um, len(batches)) / counts.clip(1, None)
        allowed_um = RENEWED_SHARE * sampling.slope * abs(middles_um) + sampling.resolution_um
        self._staleness += np.maximum(travel_um / allowed_um, 1 / LONGEST_PERIOD)
        due = self._staleness >= 1
        self._staleness %= 1
        return list(compress(batches, due))

    def remember(self, fit: Fit, was_short: bool, was_expected: bool) -> None:
        """Take note of a frame's final fit, and of whether the beads were anywhere near where they were expected."""
        self._last, self._frames, self._is_following = fit, self._frames + 1 if was_short else 0, was_expected
        if not was_short:
            self._full_level, self._halfway = fit.noise.level, None
