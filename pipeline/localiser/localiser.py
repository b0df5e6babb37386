"""Frames in, tracked particles out. Live, replay, `locate` and the Python API all run this."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import ThreadpoolController

from ...models import weights_of
from ...optics import Array, Scatterers, choose_backend
from ...rig import PARTICLE, VELOCITY, Detections, Frame, Rig, spread_over, vectors
from ..warm_start import WarmStart
from .detect.detectors import open_detector
from .estimate.rig import RigEstimate, describe_changes, estimate_rig
from .estimate.static_pattern import FEWEST_FRAMES, MOST_FRAMES, static_pattern
from .fit.crowding import PersistenceFilter, is_crowded
from .fit.gauss_newton import Fit
from .fit.operators import Operators, check_size
from .fit.rounds import fit_frame
from .preprocess.background import Normaliser
from .preprocess.calibrated import filled_in, straighten
from .preprocess.flat_field import Leftover
from .preprocess.lighting import first_lit, is_dim, is_unlit, level
from .quality import notes as trust
from .quality.candidates import Candidates, score_fit, score_network
from .stopwatch import Stopwatch
from .tracking import TrackedParticles

CLEAN_SHARE = 0.8  # where the fit explains this much, a smooth background is good enough to start from
GATE_FRAMES = 10  # the gate follows the sample, so it is read only this often
MOSTLY_FOUND = 0.5  # where less is, the fit's doubtful particles may be dirt, which is to be learnt
LIKE_THE_MODEL = (0.4, 3)  # a typical strength outside this is not that of the particles that were estimated

# The products are small, and BLAS threads that spin between them would take the cores from the transforms.
one_blas_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


class Localiser:
    """Finds and tracks the particles in a series of frames.

    It reads a few frames of `preview` for their size, for a background if none is given, and for whatever the rig
    file leaves out. `rig` then holds those estimates, and `notes` what the user should know of them. With `known`
    it starts from another localiser's estimates instead.
    """

    @one_blas_thread
    def __init__(
        self,
        rig: Rig,
        preview: Sequence[Frame],
        background: np.ndarray | None = None,
        fit: bool = True,
        device: str = "auto",
        known: WarmStart | None = None,
    ) -> None:
        self._backend = choose_backend(device)
        self.rig = self._declared = rig = filled_in(rig)
        self._fit = fit
        first = first_lit(preview)
        check_size(rig, first.pixels.shape)
        self._normalise = Normaliser(first, background, rig.calibration, self._backend)
        self.detector = open_detector(weights_of(rig), self._backend)
        self.device = f"{self._backend.name} with {self.detector.name}"
        self._gate: list[float] = []
        self.stopwatch = Stopwatch()
        self._follower, self._persistence = TrackedParticles(), PersistenceFilter(self._backend)
        self._operators: Operators | None = None
        self._frames, self._next_estimate = 0, 1

        if known:
            self._normalise.use(known.setup.background, known.setup.background_kind)
            self._adopt(RigEstimate(known.setup.rig, sure=known.sure))
            return
        flat = self._normalise(first)
        estimate = RigEstimate(rig) if flat is None else estimate_rig(rig, flat, self._backend)
        if self.background_kind == "smooth" and len(preview) >= FEWEST_FRAMES and estimate.explained < CLEAN_SHARE:
            estimate = self._try_average(preview) or estimate
        self._adopt(estimate)

    @property
    def background(self) -> np.ndarray:
        return self._normalise.background

    @property
    def background_kind(self) -> str:
        return self._normalise.kind

    @property
    def is_sure(self) -> bool:
        """Whether it has stopped estimating."""
        return self._sure

    @property
    def notes(self) -> list[str]:
        return [note for note in (self.detector.note, *describe_changes(self._declared, self.rig)) if note]

    @one_blas_thread
    def __call__(self, frame: Frame) -> Detections:
        with self.stopwatch("normalise"):
            if is_dim(self._normalise.level, level(frame.pixels)):  # the beam has come on: drop what was learnt without
                self._normalise.start_from(frame)
                self._leftover, self._next_estimate = Leftover(), self._frames
            flat = self._normalise(frame)
        if flat is not None and not self._sure and self._frames >= self._next_estimate:
            with self.stopwatch("estimate"):
                self._adopt(estimate_rig(self._declared, flat, self._backend))
        self._frames += 1
        time = frame.number if frame.time_s is None else frame.time_s
        if flat is not None and self._operators:
            return self._locate(self._operators, frame, flat, time)
        self._follower.update(time, Candidates.none())
        note = trust.root_cause(
            trust.BLANK if flat is None else trust.NOTHING_FOUND, frame.pixels, self._normalise.is_speckled
        )
        return Detections(frame.number, frame.time_s, np.empty(0, PARTICLE), 0.0, note)

    def _locate(self, operators: Operators, frame: Frame, flat: Array, time: float) -> Detections:
        sampling, levels = operators.sampling, (level(frame.pixels), self._normalise.level)
        with self.stopwatch("normalise"):
            fit = empty = operators.solver.evaluate(operators.hologram(flat) / self._leftover.gain)
        with self.stopwatch("track"):
            expected = self._follower.expected(time)
        detect = self.detector.for_frame(operators, flat)
        if self._fit:
            fit = fit_frame(operators, empty, expected, detect)
        with self.stopwatch("report" if self._fit else "network"):
            found = score_fit(operators, fit) if self._fit else score_network(operators, empty, detect)
        with self.stopwatch("track"):
            rows = self._follower.update(time, found)
        if self.rig.calibration:
            straighten(rows, self.rig.calibration)

        crowded = is_crowded(operators, fit)
        confidence = found.confidence * sampling.in_view(found.xyz_um)
        rows["confidence"] = confidence = self._persistence.confirm(
            rows["particle"], confidence, empty.residual, crowded
        )
        reported = trust.worth_reporting(sampling, found, confidence)
        explained = trust.explained_share(empty, fit) if self._fit else np.nan
        if is_unlit(*levels) and explained < 0.5:
            reported[:] = False  # the sensor's own noise is too skewed to be judged as fringes are
        detections = Detections(
            frame.number,
            frame.time_s,
            rows[reported],
            explained=explained,
            ballistic=trust.ballistic_share(empty),
            saturated=trust.saturated_share(frame.pixels),
            completeness=trust.completeness(sampling, found, reported),
        )
        if not is_dim(*levels):
            self._learn(operators, fit, found.parts[reported[found.owner]], detections)
        notes = [trust.root_cause(trust.verdict(detections, empty, crowded), frame.pixels, self._normalise.is_speckled)]
        if frame.time_s is not None:
            notes.append(trust.blur_note(sampling, vectors(detections.particles, VELOCITY), self.rig.camera.exposure_s))
        return replace(detections, note=" ".join(filter(None, notes)), **self._gate_weights(operators, flat, empty))

    def _learn(self, operators: Operators, fit: Fit, reported: Scatterers, detections: Detections) -> None:
        """Take from a frame what it says of the estimates: of the particle, and of the background."""
        strengths = detections.particles["strength"]
        if len(strengths) and not LIKE_THE_MODEL[0] < np.median(strengths) < LIKE_THE_MODEL[1]:
            self._sure = False
        if self._fit and self.background_kind != "given":  # even the calibration's may have aged
            if not detections.completeness > MOSTLY_FOUND:
                fit = operators.solver.evaluate(fit.hologram, reported)
            self._leftover.learn(fit.unexplained)

    def _gate_weights(self, operators: Operators, flat: Array, empty: Fit) -> dict[str, float]:
        if not self._gate or self._frames % GATE_FRAMES == 0:
            self._gate = self.detector.gate(operators, flat, empty)
        return {f"gate_{expert}": weight for expert, weight in zip((1, 2, 3), self._gate, strict=False)}

    def _adopt(self, estimate: RigEstimate) -> None:
        self._sure = estimate.sure
        if estimate.explained:  # a frame that showed nothing was quick to try; others are tried ever more rarely
            self._next_estimate = 4 * self._frames + 4
        if estimate.rig.particle and (not self._operators or (estimate.sure and estimate.rig != self.rig)):
            self.rig = estimate.rig
            self._operators = Operators(self.rig, self._normalise.shape, self._backend)
            self._operators.stopwatch = self.stopwatch
            self._leftover = Leftover()

    def _try_average(self, preview: Sequence[Frame]) -> RigEstimate | None:
        lit = (it for it in spread_over(preview, MOST_FRAMES) if not is_dim(level(it.pixels), self._normalise.level))
        flats = [self._backend.download(flat) for frame in lit if (flat := self._normalise(frame)) is not None]
        if not (average := static_pattern(self._declared, flats, self._backend, self.detector)):
            return None
        self._normalise.add_pattern(average[0])
        return average[1]
