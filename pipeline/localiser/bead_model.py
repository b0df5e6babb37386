"""The model for many small beads of about one kind, whose time grows with particles plus volume."""

import math
from dataclasses import replace

import numpy as np

from ...optics import Array, Scatterers
from .detect.detectors import Detector, one_look
from .detect.peaks import Detect
from .fit.amplitudes import are_alike
from .fit.crowding import CrowdingWatch
from .fit.gauss_newton import Fit, explained_share
from .fit.operators import Operators
from .fit.rounds import fit_frame
from .fit.steady import SteadyFitter
from .model import FrameFit, is_same_hologram
from .quality.candidates import REPORTED, Candidates, score_fit, score_network

GATE_FRAMES = 10  # the gate follows the sample, so it is read at most this often, and in no short fit
KEPT = 0.5  # of what sets a bead apart from the others; the rest was the speckle that lit it in that frame
SURPRISING_NOISE = 2.5  # times the usual residual; something else is then in the beam
WELL_EXPLAINED, POORLY_EXPLAINED = 0.9, 0.5
GIANT_AMPLITUDE = 3.5  # more than three beads in one focus would have
NOISE_MEMORY = 0.9


class BeadModel:
    """Finds variations on the rig's model particle. With `fit` false it gives the network's proposals alone.

    `last` is the fit that the model particle was estimated from, and `mixed` whether its beads differed.
    `depth_error_um` is common to all beads, and comes from what is unknown of the aberration.
    """

    def __init__(
        self, operators: Operators, detector: Detector, fit: bool, last: Fit | None, mixed: bool, depth_error_um: float
    ) -> None:
        self.operators, self.sampling, self.hologram = operators, operators.sampling, operators.hologram
        self._detector, self._fit, self._mixed, self._depth_error_um = detector, fit, mixed, depth_error_um
        self._usual_power = last.noise.power if last else math.inf
        self._first, self._last, self._steady = last, Candidates.none(), SteadyFitter(operators)
        self._crowding, self._gate_due, self._gate = CrowdingWatch(), 0, {}

    def fit(self, hologram: Array, flat: Array, shifts_um: np.ndarray | None) -> FrameFit:
        """Explain a hologram. `shifts_um` is how far each object of the last fit should have moved, if known."""
        operators, stopwatch = self.operators, self.operators.stopwatch
        detect = self._detector.for_frame(operators, flat)
        empty, fit, was_short = self._fit_beads(hologram, detect, shifts_um)
        with stopwatch("report" if self._fit else "network"):
            crowded, found = self._crowding.judge(operators, empty, fit), Candidates.none()
            if not self._fit:
                found = score_network(operators, empty, *one_look(self._detector, operators, flat, empty, REPORTED))
            elif not crowded:
                found = score_fit(operators, fit)
            self._last = found
            if self._gate_due <= 0 and not was_short:
                shares, self._gate_due = self._detector.gate(operators, flat, empty), GATE_FRAMES
                self._gate = {f"gate_{number}": share for number, share in enumerate(shares[:3], 1)}
        self._gate_due -= 1
        explained = explained_share(empty, fit) if self._fit else math.nan
        is_judged = self._fit and not crowded
        is_foreign = is_judged and self._is_foreign(fit, found, explained)
        has_changed = is_judged and not are_alike(self.sampling, fit, self._mixed)
        if not is_foreign:
            usual = NOISE_MEMORY * self._usual_power + (1 - NOISE_MEMORY) * fit.noise.power
            self._usual_power = min(usual, SURPRISING_NOISE * fit.noise.power)
        particles = found.particles.copy()
        particles["z_error_um"] = np.hypot(particles["z_error_um"], self._depth_error_um)

        def unexplained(kept: np.ndarray | None) -> Array:
            return (
                fit if kept is None else operators.solver.evaluate(hologram, found.parts[kept[found.owner]])
            ).unexplained

        snr = math.sqrt(empty.information)
        return FrameFit(
            particles,
            found.stands_for,
            explained,
            empty.variance,
            snr,
            unexplained,
            is_foreign,
            has_changed,
            crowded,
            self._gate,
        )

    def _fit_beads(self, hologram: Array, detect: Detect, shifts_um: np.ndarray | None) -> tuple[Fit, Fit, bool]:
        """The frame with no particles and with them, and whether the short fit was enough."""
        first, self._first, solver = self._first, None, self.operators.solver
        if self._fit and first and is_same_hologram(first.hologram, hologram):
            return solver.evaluate(hologram), first, False  # the estimate has fitted this very frame
        if not self._fit or self._crowding.is_remembered:
            empty = solver.evaluate(hologram)
            if not self._fit or self._crowding.is_like_the_last(empty):
                return empty, empty, False
        expected = None if shifts_um is None else self._expected(shifts_um)
        moved_um = np.empty(0) if shifts_um is None else np.hypot(*shifts_um[self._last.owner, :2].T)
        empty, fit, is_settled = self._steady.fit(hologram, expected, moved_um)
        was_expected = True
        if not (fit and is_settled):
            with self.operators.stopwatch("fit"):
                start = fit.particles if fit else expected
                guess = solver.evaluate(hologram, start) if start else empty
            was_expected = not start or guess.noise.level < empty.noise.level
            fit = fit_frame(self.operators, empty, guess, detect)
        self._steady.remember(fit, is_settled, was_expected)
        return empty, fit, is_settled

    def _expected(self, shifts_um: np.ndarray) -> Scatterers:
        parts = self._last.parts
        if not len(parts):
            return parts
        # Particles that really differ keep their amplitude; beads of one kind start nearer to their common one.
        size = abs(parts.amplitude)
        typical = np.median(size)
        size = size + (1 - KEPT) * (typical - size) * (abs(size - typical) < 0.4 * typical)
        amplitude = (size * np.exp(1j * KEPT * np.angle(parts.amplitude))).astype(np.complex64)
        return replace(parts, xyz_um=parts.xyz_um + shifts_um[self._last.owner].astype(np.float32), amplitude=amplitude)

    def _is_foreign(self, fit: Fit, found: Candidates, explained: float) -> bool:
        is_surprising = fit.noise.power > SURPRISING_NOISE * self._usual_power and explained < WELL_EXPLAINED
        seen = fit.particles.amplitude[self.sampling.in_view(fit.particles.xyz_um)]
        brightest = abs(seen).max(initial=0)
        if explained < POORLY_EXPLAINED:  # a large object may be fitted as a cluster of ordinary beads
            brightest = max(brightest, found.particles["strength"].max(initial=0))
        return is_surprising or (not self._mixed and brightest > GIANT_AMPLITUDE)
