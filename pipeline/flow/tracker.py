"""The online tracker: one frame's positions in, track numbers and velocities out."""

from dataclasses import dataclass

import numpy as np

from ...rig import HoloflowError
from .assignment import NO_PAIRS, Pairs
from .cold_start import find_flow
from .diameters import Diameters
from .flow_map import FlowMap
from .matching import DetectionIndex, is_beyond_chance, match_tracks, others
from .motion import Forecast, MotionModel
from .tracks import Tracks

EMPTY_MISS = 0.25  # an empty frame says more about the light than about any one particle
UNKNOWN_STEP_UM = 5.0  # how uncertain a prediction is before any flow is known
UNSTATED_ERROR_UM = np.array([0.2, 0.2, 2.0])
LEAST_ERROR_UM = 1e-3


@dataclass(frozen=True)
class Prediction:
    """Where the m live tracks are expected: the last frame's particles in their order, then those that it missed."""

    particle: np.ndarray  # (m,)
    xyz_um: np.ndarray  # (m, 3)
    sigma_um: np.ndarray  # (m, 3), one standard deviation
    velocity: np.ndarray  # (m, 3), in µm per unit of time; NaN until the flow is known


class Tracker:
    """Links particles from frame to frame. It learns the flow and the diffusion, so there is nothing to tune.

    Times are in seconds, or frame numbers. A time that does not increase counts as one more of the last interval.
    """

    def __init__(self) -> None:
        self._still = FlowMap.at_rest()
        self._tracks = Tracks.started(np.empty(0, np.int64), np.empty((0, 3)), np.empty((0, 3)), self._still)
        self._motion: MotionModel | None = None
        self._forecast: Forecast | None = None
        self._time = np.nan
        self._interval = 1.0
        self._unseen_time = 0.0  # since the last frame that held particles
        self._linked_share = 0.9  # of a frame's particles, lately
        self._next_particle = 0

    def predict(self, time: float) -> Prediction:
        """Return where the tracks will be at `time`. Asking changes nothing that follows."""
        tracks = self._forecast_for(time).tracks
        velocity = tracks.velocity.copy() if self._motion else np.full_like(tracks.velocity, np.nan)
        return Prediction(tracks.particle.copy(), tracks.xyz_um.copy(), np.sqrt(tracks.position_variance), velocity)

    def update(
        self,
        time: float,
        xyz_um: np.ndarray,
        error_um: np.ndarray,
        diameter_um: np.ndarray | float = np.nan,
        diameter_error_um: np.ndarray | float = np.nan,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take in a frame's positions and their standard errors, both (n, 3).

        The (n,) diameters and their errors are optional, and any may be NaN. They tell crossing particles apart.
        Returns each particle's track number, and its filtered velocity, which is NaN on a track's first frame.
        """
        xyz_um, variance = _checked(xyz_um, error_um)
        diameters = Diameters.measured(np.full(len(xyz_um), diameter_um, float), np.asarray(diameter_error_um, float))
        forecast = self._forecast_for(time)
        self._time, self._interval, self._forecast = time, forecast.interval, None
        self._unseen_time += forecast.interval
        if not len(xyz_um):
            self._tracks = forecast.tracks.missed(EMPTY_MISS)
            return np.empty(0, np.int64), np.empty((0, 3))

        index = DetectionIndex(xyz_um, variance, self._motion.diffusion * forecast.interval if self._motion else None)
        forecast, pairs = self._match(forecast, index, diameters)
        self._unseen_time = 0.0
        linked = (
            self._motion.observe(forecast, pairs, index) if self._motion else forecast.tracks.take(pairs.prediction)
        )
        linked = linked.with_diameters(linked.diameters.updated(diameters.take(pairs.detection)))
        missed = forecast.tracks.take(others(pairs.prediction, len(forecast.tracks.particle))).missed(1)
        new = others(pairs.detection, len(xyz_um))
        numbers = np.arange(self._next_particle, self._next_particle + len(new))
        self._next_particle += len(new)
        started = Tracks.started(
            numbers, xyz_um[new], variance[new], self._motion.flow if self._motion else self._still
        )
        started = started.with_diameters(diameters.take(new))
        order = np.arange(len(xyz_um) + len(missed.particle))
        order[np.append(pairs.detection, new)] = np.arange(len(xyz_um))
        self._tracks = Tracks._make(map(np.concatenate, zip(linked, started, missed, strict=True))).take(order)
        velocity = self._tracks.velocity[: len(xyz_um)].copy()
        velocity[new] = np.nan
        return self._tracks.particle[: len(xyz_um)].copy(), velocity

    def diameters(self, particle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the diameters of these live tracks, refined over all their frames, and their standard errors, in µm.

        Both are NaN for a track that was never given a diameter with an error.
        """
        live, rows = self._tracks.particle, np.arange(len(particle))
        if not np.array_equal(particle, live[: len(particle)]):  # they are not the last frame's, as it gave them
            if not np.isin(particle, live).all():
                raise HoloflowError("The tracker was asked for the diameter of a track that has ended or never began")
            order = np.argsort(live)
            rows = order[np.searchsorted(live, particle, sorter=order)]
        diameters = self._tracks.diameters.take(rows)
        return diameters.diameter_um, np.sqrt(diameters.variance)

    def _forecast_for(self, time: float) -> Forecast:
        """Predict the tracks, once for both `predict` and `update`."""
        elapsed = float(time) - float(self._time)
        interval = elapsed if 1e-9 < elapsed < np.inf else self._interval
        if self._forecast is None or self._forecast.interval != interval:
            if self._motion:
                self._forecast = self._motion.forecast(self._tracks, interval)
            else:
                uncertain = self._tracks._replace(position_variance=self._tracks.seen_variance + UNKNOWN_STEP_UM**2)
                self._forecast = Forecast(interval, uncertain, uncertain.velocity)
        return self._forecast

    def _match(self, forecast: Forecast, index: DetectionIndex, diameters: Diameters) -> tuple[Forecast, Pairs]:
        """Match by the flow known so far. If that links unusually few, look for the flow afresh."""
        births = max(0.02, 1 - self._linked_share) * len(index.xyz_um)
        pairs = NO_PAIRS
        if self._motion and len(forecast.tracks.particle):
            pairs = match_tracks(forecast.tracks, index, diameters, births)
            if not is_beyond_chance(pairs, index, births) and index.distance_over_chance(forecast.tracks.xyz_um) >= 1:
                pairs = NO_PAIRS
        recent = np.flatnonzero(self._tracks.misses < 1)
        possible = min(len(recent), len(index.xyz_um))
        if len(pairs.detection) < max(0.3, 0.7 * self._linked_share) * possible:
            last = self._tracks.take(recent)
            if steps := find_flow(last.seen_um, last.seen_variance, index, self._unseen_time):
                motion = MotionModel(steps, self._unseen_time)
                started = Tracks.started(last.particle, last.seen_um, last.seen_variance, motion.flow)
                fresh = motion.forecast(
                    started._replace(links=last.links, diameter_state=last.diameter_state), self._unseen_time
                )
                found = match_tracks(fresh.tracks, index, diameters, births)
                if len(found.detection) > 1.1 * len(pairs.detection):
                    self._motion, forecast, pairs = motion, fresh, found
        if len(pairs.detection):
            self._linked_share += 0.3 * (len(pairs.detection) / len(index.xyz_um) - self._linked_share)
        return forecast, pairs


def _checked(xyz_um: np.ndarray, error_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions and their variances, as arrays of our own."""
    xyz_um = np.array(xyz_um, float, order="C").reshape(-1, 3)
    if not np.isfinite(xyz_um).all():
        raise HoloflowError("The tracker was given a position that is not a finite number")
    error_um = np.asarray(error_um, float).reshape(-1, 3)
    error_um = np.where(np.isfinite(error_um), np.maximum(error_um, LEAST_ERROR_UM), UNSTATED_ERROR_UM)
    return xyz_um, np.broadcast_to(error_um, xyz_um.shape) ** 2
