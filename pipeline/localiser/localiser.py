"""Frames in, tracked particles out. Live, replay, `locate` and the Python API all run this."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import ThreadpoolController

from ...models import weights_of
from ...optics import Array, Sampling, choose_backend
from ...rig import PARTICLE, POSITION, VELOCITY, Detections, Frame, Rig, spread_over, vectors
from ..warm_start import WarmStart
from .detect.detectors import open_detector
from .estimate.estimator import Estimator
from .estimate.static_pattern import FEWEST_FRAMES, MOST_FRAMES, static_pattern
from .fit.operators import check_size
from .model import FrameFit, SampleModel
from .preprocess.background import Background
from .preprocess.calibrated import filled_in, straighten
from .preprocess.lighting import is_dim, is_saturated, level, saturated_share, typical_frame
from .quality import notes
from .quality.depth_range import DepthWatch, range_note
from .stopwatch import Stopwatch
from .tracking import TrackedParticles

MOSTLY_FOUND = 0.5  # where less is, the fit's doubtful particles may be dirt, which is to be learnt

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
        self._backend, self._fit, self.stopwatch = choose_backend(device), fit, Stopwatch()
        self.transfers = self._backend.transfers
        rig, first = filled_in(rig), typical_frame(preview)
        check_size(rig, first.pixels.shape)
        self._background = Background(first, background, rig.calibration, self._backend)
        detector = open_detector(weights_of(rig), self._backend)
        self.device = f"{self._backend.name} with {detector.name}"
        self.estimator = Estimator(rig, first.pixels.shape, self._backend, detector, fit, self.stopwatch)
        self._tracks = TrackedParticles()
        self._last_model: SampleModel | None = None
        self._depths = DepthWatch(self._backend)
        if known:
            self._background.use(known.setup.background, known.setup.background_kind)
            self.estimator.resume(known)
            return
        if self.background_kind == "smooth" and len(preview) >= FEWEST_FRAMES:
            self._average_background(rig, preview)
        if (flat := self._background.flatten(first)) is not None and not self._background.is_saturated:
            self.estimator.estimate(flat)

    @property
    def rig(self) -> Rig:
        """The rig, with the estimates filled in."""
        return self.estimator.rig

    @property
    def background(self) -> np.ndarray:
        """What the camera would see of an empty cell."""
        return self._background.image

    @property
    def background_kind(self) -> str:
        """Where the background came from: "given", "calibration", "temporal" or "smooth"."""
        return self._background.kind

    @property
    def background_renewals(self) -> int:
        """How often the background has been replaced."""
        return self._background.renewals

    @property
    def notes(self) -> list[str]:
        """What the user should know of the estimates and of the network's runtime."""
        return self.estimator.notes

    @one_blas_thread
    def __call__(self, frame: Frame) -> Detections:
        """Return the particles of the next frame."""
        background, time = self._background, frame.number if frame.time_s is None else frame.time_s
        with self.stopwatch("normalise"):
            if background.follow_light(frame):
                self.estimator.forget()
            flat = None if background.is_unlit else background.flatten(frame)
        if flat is not None and not background.is_saturated:
            self.estimator.renew_if_due(flat)
        if flat is None or not (model := self.estimator.model):
            return self._nothing(frame, time, notes.BLANK if flat is None else notes.NOTHING_FOUND)
        model, result = self._explain(model, flat, time)
        while (
            self._fit and not (result.crowded or background.is_saturated) and self._depths.look(model.sampling, result)
        ):
            if not (wider := self.estimator.search_also(self._depths.beyond_um, flat)):
                break
            model, result = self._explain(wider, flat, time)
        with self.stopwatch("track"):
            rows = self._tracks.update(time, result.particles, model.sampling)
        with self.stopwatch("report"):
            return self._report(frame, model.sampling, result, rows)

    def _explain(self, model: SampleModel, flat: Array, time: float) -> tuple[SampleModel, FrameFit]:
        """Fit the frame. One that does not suit the bead model, as when a bubble passes, goes to the sphere model."""

        def fit(model: SampleModel) -> FrameFit:
            with self.stopwatch("normalise"):
                hologram = self._background.corrected(model.hologram(flat))
            with self.stopwatch("track"):
                shifts_um = self._tracks.shifts_um(time, model.sampling) if model is self._last_model else None
            return model.fit(hologram, flat, shifts_um)

        result = fit(model)
        if not self._background.is_saturated and (other := self.estimator.review(result)):
            model, result = other, fit(other)
        self._last_model = model
        return model, result

    def _report(self, frame: Frame, sampling: Sampling, result: FrameFit, rows: np.ndarray) -> Detections:
        """Choose the rows to report, say how far to trust them, and let the background learn from the rest."""
        background, apparent_um = self._background, vectors(result.particles, POSITION)
        in_view = sampling.in_view(apparent_um)
        rows["confidence"] *= in_view
        present = float(result.stands_for[in_view].sum())
        reported = notes.worth_reporting(sampling, present, rows["confidence"])
        fitted = reported.copy()
        reported &= self.estimator.is_within_depths(rows["z_um"], rows["z_error_um"])
        beyond_um = np.append(self._depths.beyond_um, rows["z_um"][fitted & ~reported])
        depth_note = range_note(self.rig.sample, np.append(beyond_um, rows["z_um"][fitted])) if len(beyond_um) else ""
        if self.rig.calibration:
            straighten(rows, self.rig.calibration)
        found = Detections(
            frame.number,
            frame.time_s,
            rows.compress(reported),
            explained=result.explained,
            ballistic=notes.ballistic_share(result.variance),
            saturated=saturated_share(frame.pixels),
            completeness=0.0
            if result.crowded
            else notes.completeness(sampling, present + self._depths.count, reported),
            **result.gate,
        )
        if self._fit and background.can_learn:
            background.learn(result.unexplained(None if fitted.sum() > MOSTLY_FOUND * present else fitted))
        verdict = depth_note or notes.verdict(found, result.snr, result.crowded)
        told = [notes.root_cause(verdict, frame.pixels, background.is_speckled)]
        if frame.time_s is not None:
            told.append(notes.blur_note(sampling, vectors(found.particles, VELOCITY), self.rig.camera.exposure_s))
        return replace(found, note=" ".join(filter(None, told)))

    def _nothing(self, frame: Frame, time: float, cause: str) -> Detections:
        rows = self._tracks.update(time, np.empty(0, PARTICLE), Sampling.of(self.rig, frame.pixels.shape))
        self._last_model = None
        return Detections(
            frame.number, frame.time_s, rows, 0.0, notes.root_cause(cause, frame.pixels, self._background.is_speckled)
        )

    def _average_background(self, rig: Rig, preview: Sequence[Frame]) -> None:
        """Put into the background what frames from all over the film have in common, if that is much."""
        background = self._background
        frames = spread_over(preview, MOST_FRAMES)
        lit = (it for it in frames if not is_dim(level(it.pixels), background.level) and not is_saturated(it.pixels))
        flats = [self._backend.download(flat) for frame in lit if (flat := background.flatten(frame)) is not None]
        if (pattern := static_pattern(rig, flats, self._backend, self.estimator.detector)) is not None:
            background.add_pattern(pattern)
