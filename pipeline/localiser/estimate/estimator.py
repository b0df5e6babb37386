"""Holds the estimates and the model that goes with them, and renews both when the frames stop suiting them."""

import math
from dataclasses import replace

import numpy as np

from ....optics import Array, Backend, Sampling
from ....rig import Rig
from ...warm_start import WarmStart
from ..bead_model import BeadModel
from ..detect.detectors import Detector
from ..fit.operators import Operators, is_searchable
from ..model import FrameFit, SampleModel
from ..spheres.model import SphereModel
from ..stopwatch import Stopwatch
from .rig import RigEstimate, describe_changes
from .sample import MANY, estimate_sample, with_depths

UNSUITED_FRAMES = 3  # in a row, before the estimate is made again
DEPTH_MARGIN = 0.3  # around the depths at which objects were seen, since those were only some
MOST_WIDENING, FEW_PLANES = 4, 150
FIRST_WAIT, LONGEST_WAIT = 4, 1024  # frames between estimates; the wait doubles while they do not help
DEFOCUS_PER_ABERRATION = 0.8  # the phase of defocus at the band's rim that best mimics one radian of ρ⁴ there


class Estimator:
    """`current` is the estimate in use, and `model` its model, or None while no particle is known without a fit."""

    def __init__(
        self, rig: Rig, shape: tuple[int, ...], backend: Backend, detector: Detector, fit: bool, stopwatch: Stopwatch
    ) -> None:
        self._declared, self._shape, self._backend, self._fit, self._stopwatch = rig, shape, backend, fit, stopwatch
        self.detector, self.current = detector, RigEstimate(rig)
        self.model: SampleModel | None = None
        self._spheres: SphereModel | None = None
        self._searched, self._reported = rig, None  # they differ from the rig's once objects are seen beyond its depths
        self._due, self._wait, self._unsuited = 0, FIRST_WAIT, 0  # in frames

    @property
    def rig(self) -> Rig:
        """The rig of the estimate, with the depths that are reported. More may be searched."""
        return self.current.rig.model_copy(update={"sample": self._reported}) if self._reported else self.current.rig

    def is_within_depths(self, z_um: np.ndarray, error_um: np.ndarray) -> np.ndarray:
        """Return which of these true depths are among those that are reported."""
        if not (sample := self._reported):
            return np.ones(len(z_um), bool)
        return (z_um > sample.z_min_um - 3 * error_um) & (z_um < sample.z_max_um + 3 * error_um)

    def search_also(self, z_um: np.ndarray, flat: Array) -> SampleModel | None:
        """Fit objects at these depths too, so that none is mistaken for one within the rig's. Returns the new model.

        It is None if that would take too long.
        """
        now = self.current.rig.sample
        low_um, high_um = (
            min(now.z_min_um, *(z_um - DEPTH_MARGIN * abs(z_um))),
            max(now.z_max_um, *(z_um + DEPTH_MARGIN * abs(z_um))),
        )
        if high_um >= (self._declared.optics.source_distance_um or math.inf):
            return None
        wider = with_depths(self._declared, float(low_um), float(high_um))
        planes = [len(Sampling.of(each, self._shape).planes_um) for each in (self.rig, wider)]
        if planes[1] > max(MOST_WIDENING * planes[0], FEW_PLANES) or not is_searchable(wider, self._shape):
            return None
        self._reported, self._searched = self.rig.sample, wider
        self.forget()
        self.estimate(flat)
        return self.model

    @property
    def notes(self) -> list[str]:
        """What the user should know of the estimates and of the network's runtime."""
        return [
            note
            for note in (self.detector.note, *describe_changes(self._declared, replace(self.current, rig=self.rig)))
            if note
        ]

    def resume(self, known: WarmStart) -> None:
        """Start from another localiser's estimates."""
        setup = known.setup
        self._adopt(
            RigEstimate(setup.rig, sure=known.sure, model=setup.model, aberration_error_rad=setup.aberration_error_rad)
        )

    def use(self, detector: Detector) -> None:
        """Go on with another detector, and forget the fit that the last one helped to make."""
        self.detector = detector
        self._adopt(replace(self.current, fit=None))

    def estimate(self, flat: Array) -> None:
        """Estimate from a flat-fielded frame, and keep what is in use if the frame shows nothing for sure."""
        with self._stopwatch("estimate"):
            estimate = estimate_sample(self._searched, flat, self._backend, self.detector, self._fit)
            if estimate.sure or not self.model:
                self._adopt(estimate)
        self._due, self._wait, self._unsuited = self._wait, min(2 * self._wait, LONGEST_WAIT), 0

    def forget(self) -> None:
        """Drop the estimate, since the background that it was made against has gone. The next frame gives another."""
        self.current, self.model, self._due, self._wait = RigEstimate(self._searched), None, 0, FIRST_WAIT

    def renew_if_due(self, flat: Array) -> None:
        """Estimate again if the last frames call for it, and the last try is long enough ago."""
        if (not self.model or self._unsuited >= UNSUITED_FRAMES) and self._due <= 0:
            self.estimate(flat)
        self._due -= 1

    def review(self, result: FrameFit) -> SampleModel | None:
        """Take note of how a frame went. Returns the sphere model if that should fit the frame instead."""
        count = int((result.particles["confidence"] > 0.5).sum())
        is_news = not self.current.sure and (count > 0 or result.explained > 0.2)
        has_fallen = result.explained < 0.5 * self.current.explained and result.variance > 0.5 * self.current.variance
        has_grown = self.current.model == "spheres" and count > 2 * max(MANY, self.current.count)
        self._unsuited = (
            self._unsuited + 1 if is_news or has_fallen or has_grown or result.is_foreign or result.has_changed else 0
        )
        if not self._unsuited and self._due < -self._wait:
            self._wait = FIRST_WAIT
        if not result.is_foreign or count > 2 * MANY:
            return None
        if not self._spheres:
            self._spheres = SphereModel(
                self._declared.model_copy(update={"sample": self.current.rig.sample}), self._shape, self._backend
            )
        self._spheres.stopwatch = self._stopwatch
        return self._spheres

    def _adopt(self, estimate: RigEstimate) -> None:
        self.current, self._spheres, rig = estimate, estimate.spheres, estimate.rig
        if estimate.model == "spheres" and self._fit:
            self.model = self._spheres = self._spheres or SphereModel(rig, self._shape, self._backend)
            self._spheres.stopwatch = self._stopwatch
        elif rig.particle:
            operators = (
                estimate.operators if estimate.operators and estimate.operators.is_for(rig, self._shape) else None
            )
            fit = estimate.fit
            operators = operators or Operators(rig, self._shape, self._backend)
            operators.stopwatch = self._stopwatch
            error_um = _depth_error_um(operators.sampling, estimate.aberration_error_rad)
            self.model = BeadModel(operators, self.detector, self._fit, fit, estimate.mixed, error_um)


def _depth_error_um(sampling: Sampling, aberration_rad: float) -> float:
    rim_rad = aberration_rad * (sampling.band_k / sampling.light.pupil_k) ** 4
    return DEFOCUS_PER_ABERRATION * rim_rad * sampling.focus_depth_um / (2 * math.pi)
