"""What the tracker learns about the sample as it goes: the flow, and how far particles stray from it."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from .assignment import Pairs
from .flow_map import Displacements, FlowMap
from .kernels import compiled
from .matching import DetectionIndex, thinned
from .tracks import Tracks

MEMORY_STEPS = 4096
MEMORY_FRAMES = 16
REFIT_FRAMES = 16  # how often a steady flow is fitted again
FIRST_STEP_UM = 0.15  # a Brownian step, until the data give a better one
LEAST_STEP_UM = 1e-3
LATERAL = np.array([1.0, 1.0, 0.0])


class Forecast(NamedTuple):
    """The tracks as predicted for the next frame."""

    interval: float
    tracks: Tracks  # after that interval
    flow_velocity: np.ndarray  # what the flow alone gives each over the step


class MotionModel:
    """The flow map and the two process noises of the Kalman filter, all learnt from the links."""

    def __init__(self, steps: Displacements, interval: float) -> None:
        """Start from the steps of one pair of frames."""
        least = FIRST_STEP_UM**2 / interval
        self.flow = FlowMap(steps._replace(noise=steps.noise + least / interval))
        # One step cannot tell diffusion from a particle's own velocity, so each gets half of the unexplained rest.
        rest = np.median(self.flow.near(steps.midpoint_um, steps.midpoint_um).variance, axis=0)
        self.diffusion = least + rest * interval / 2  # the variance that position gains in unit time
        self._process_noise = np.zeros(3)  # and velocity
        self._history: deque[Displacements] = deque(maxlen=MEMORY_FRAMES)
        self._frames_unfitted = self._steady_frames = 0

    def forecast(self, tracks: Tracks, interval: float) -> Forecast:
        """Predict the tracks after `interval`."""
        return Forecast(interval, *tracks.predicted(interval, self.flow, self.diffusion, self._process_noise))

    def observe(self, forecast: Forecast, pairs: Pairs, index: DetectionIndex) -> Tracks:
        """Learn from one frame's links, and return the linked tracks brought up to date."""
        tracks, interval = forecast.tracks.take(pairs.prediction), forecast.interval
        xyz_um, variance = index.xyz_um.take(pairs.detection, 0), index.variance.take(pairs.detection, 0)
        steps = Displacements.between(tracks.seen_um, tracks.seen_variance, xyz_um, variance, interval)
        slip = steps.velocity - forecast.flow_velocity.take(pairs.prediction, 0)
        slip[tracks.misses > 0] = np.nan  # a step that bridges a miss took longer than `interval`

        # From one step to the next, slip changes by two Brownian steps and three localisation errors.
        # Beads that do not move at all say nothing about those that do.
        noise = steps.noise + self.diffusion / interval
        resting = (steps.velocity**2 + tracks.velocity**2) @ LATERAL < 3 * steps.noise @ LATERAL
        excess = _excess(np.where(resting[:, None], np.nan, slip - tracks.slip), 2 * noise + steps.noise) * interval / 2
        self.diffusion = np.maximum(
            self.diffusion + excess, np.maximum(self.diffusion / 4, LEAST_STEP_UM**2 / interval)
        )
        # Whatever else makes predictions miss is put down to changes of velocity.
        excess = _excess(xyz_um - tracks.xyz_um, 1.1 * (tracks.position_variance + variance))
        self._process_noise = np.maximum(self._process_noise + excess / (3 * interval**3), 0)
        self._learn_flow(steps._replace(noise=noise), slip)
        return tracks.updated(xyz_um, variance, interval)._replace(slip=slip)

    def _learn_flow(self, steps: Displacements, slip: np.ndarray) -> None:
        # A stuck bead would stand for the flow around it, frame after frame.
        noise = steps.noise @ LATERAL
        stuck = (steps.velocity**2 @ LATERAL < 4 * noise) & (slip**2 @ LATERAL > 12 * noise)
        rows = np.flatnonzero(np.isfinite(slip[:, 0]) & ~stuck)
        if not len(rows) or np.isnan(slip[:, 0]).mean() > 0.5:  # after a stray frame, the few single steps are wrong
            return
        some = thinned(rows, 256)
        if _has_changed(steps.velocity, steps.noise, slip, some):
            self._history.clear()
            self._steady_frames = 0
        self._history.append(steps.take(rows))
        self._frames_unfitted += 1
        self._steady_frames += 1
        if self._frames_unfitted >= min(REFIT_FRAMES, self._steady_frames / 2):
            frames = max(1, round(MEMORY_STEPS / len(rows)))
            self.flow = FlowMap(
                Displacements._make(map(np.concatenate, zip(*list(self._history)[-frames:], strict=True)))
            )
            self._frames_unfitted = 0


@compiled
def _excess(miss: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """By how much the variance on each axis should rise: a step of Fisher scoring, shorter on few samples."""
    excess = np.zeros(3)
    for axis in range(3):
        score = information = count = 0.0
        for n in range(len(miss)):
            if not math.isnan(miss[n, axis]):
                weight = 1 / variance[n, axis]
                score += (min(miss[n, axis] ** 2 * weight, 9.0) - 1) * weight
                information += weight**2
                count += 1
        if count:
            excess[axis] = score / information * count / (count + 20)
    return excess


@compiled
def _has_changed(velocity: np.ndarray, noise: np.ndarray, slip: np.ndarray, rows: np.ndarray) -> bool:
    """Whether the particles in these rows slip together, along an axis or along their streamlines."""
    limit, streamwise, streamwise_weight = 16 + 0.1 * len(rows), 0.0, 0.0
    for axis in range(3):
        total = total_weight = 0.0
        for n in rows:
            weight, most = 1 / noise[n, axis], 3 * math.sqrt(noise[n, axis])
            clipped, expected = max(-most, min(slip[n, axis], most)), velocity[n, axis] - slip[n, axis]
            total += weight * clipped
            total_weight += weight
            if expected**2 * weight > 4:
                streamwise += weight * expected * clipped
                streamwise_weight += weight * expected**2
        if total**2 > limit * total_weight:
            return True
    return streamwise**2 > limit * streamwise_weight
