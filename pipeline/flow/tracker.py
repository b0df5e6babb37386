"""The online tracker: one frame's positions in, track numbers and velocities out."""

from dataclasses import dataclass

import numpy as np

from ...rig import HoloflowError
from .cold_start import find_flow
from .flow_map import FlowMap, Steps
from .matching import Cloud, Pairs, assign
from .motion import Motion
from .tracks import Tracks

MOST_MISSES = 3  # that a track may bridge; one with no link yet may bridge one
EMPTY_MISS = 0.25  # an empty frame says more about the light than about any one particle
SEEN_ODDS = 5.0  # that a track seen in the last frame is seen in this one
STRAY_ODDS = 0.05  # that a new track ignores the flow, as a stuck bead does
STRAY_REACH = 0.03  # its step, in spacings of the detections that no track explains
UNSTATED_ERROR_UM = np.array([0.2, 0.2, 2.0])
LEAST_ERROR_UM = 1e-3


@dataclass(frozen=True)
class Prediction:
    """Where every live track is expected, those that are bridging a miss too."""

    particle: np.ndarray  # (m,)
    xyz_um: np.ndarray  # (m, 3)
    sigma_um: np.ndarray  # (m, 3), one standard deviation
    velocity: np.ndarray  # (m, 3), in µm per unit of time; NaN until the flow is known


class Tracker:
    """Links particles from frame to frame. It learns the flow and the diffusion, so there is nothing to tune.

    Times are in seconds, or frame numbers. A time that does not increase counts as one more of the last interval.
    """

    def __init__(self) -> None:
        self._tracks = Tracks.born(np.empty(0, np.int64), np.empty((0, 3)), np.empty((0, 3)), FlowMap.at_rest())
        self._motion: Motion | None = None
        self._time = np.nan
        self._interval = 1.0
        self._seen_ago = 0.0  # time since the last frame that held particles
        self._strangers = 1.0  # how many detections a frame start a track
        self._next_particle = 0
        self._forecast: tuple[float, Tracks, np.ndarray] | None = None

    def predict(self, time: float) -> Prediction:
        """Where the tracks will be at `time`. Asking changes nothing that follows."""
        tracks, _ = self._advanced(self._interval_to(time))
        velocity = tracks.velocity.copy() if self._motion else np.full_like(tracks.velocity, np.nan)
        return Prediction(tracks.particle.copy(), tracks.xyz_um.copy(), np.sqrt(tracks.position_variance), velocity)

    def update(self, time: float, xyz_um: np.ndarray, error_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take in a frame's positions and their standard errors, both (n, 3).

        Returns each particle's track number, and its filtered velocity, which is NaN on a track's first frame.
        """
        xyz_um, variance = _checked(xyz_um, error_um)
        interval = self._interval_to(time)
        self._seen_ago += interval
        if len(xyz_um):
            particle, velocity = self._link(xyz_um, variance, interval)
            self._seen_ago = 0.0
        else:
            particle, velocity = np.empty(0, np.int64), np.empty((0, 3))
            self._tracks = _survivors(self._advanced(interval)[0], EMPTY_MISS)
        self._time, self._interval, self._forecast = time, interval, None
        return particle, velocity

    def _interval_to(self, time: float) -> float:
        return float(time - self._time) if 1e-9 < time - self._time < np.inf else self._interval

    def _advanced(self, interval: float) -> tuple[Tracks, np.ndarray]:
        """The tracks after `interval`, worked out once for both `predict` and `update`."""
        if self._forecast is None or self._forecast[0] != interval:
            tracks, motion = self._tracks, self._motion
            if motion:
                self._forecast = interval, *tracks.advanced(interval, motion.flow, motion.diffusion, motion.unrest)
            else:  # with no flow known, a particle may be anywhere near where it was
                anywhere = tracks._replace(position_variance=tracks.seen_variance + UNKNOWN_STEP_UM**2)
                self._forecast = interval, anywhere, tracks.velocity
        return self._forecast[1:]

    def _link(self, xyz_um: np.ndarray, variance: np.ndarray, interval: float) -> tuple[np.ndarray, np.ndarray]:
        step_variance = self._motion.diffusion * interval if self._motion else 0.3**2
        cloud = Cloud(xyz_um, variance, step_variance)
        tracks, flow_velocity = self._advanced(interval)
        pairs = self._match(tracks, cloud) if self._motion else NO_PAIRS
        recent = np.flatnonzero(self._tracks.misses < 1)
        if len(pairs.detection) < 0.5 * min(len(recent), len(xyz_um)):
            last, elapsed = self._tracks.take(recent), self._seen_ago
            if steps := find_flow(last.seen_um, last.seen_variance, cloud, elapsed):
                motion = Motion(steps, elapsed)
                afloat = Tracks.born(last.particle, last.seen_um, last.seen_variance, motion.flow)
                moved, carried = afloat.advanced(elapsed, motion.flow, motion.diffusion, motion.unrest)
                self._strangers = max(self._strangers, 0.1 * len(xyz_um))
                if len((found := self._match(moved, cloud)).detection) > 1.2 * len(pairs.detection):
                    self._motion, tracks, flow_velocity, pairs, interval = motion, moved, carried, found, elapsed

        linked = tracks.take(pairs.prediction)
        found_um, found_variance = xyz_um.take(pairs.detection, 0), variance.take(pairs.detection, 0)
        if self._motion and len(found_um):
            slip = self._learn(
                self._motion, linked, found_um, found_variance, flow_velocity.take(pairs.prediction, 0), interval
            )
            linked = linked.corrected(found_um, found_variance, interval)._replace(slip=slip)

        new = _others(pairs.detection, len(xyz_um))
        numbers = np.arange(self._next_particle, self._next_particle + len(new))
        self._next_particle += len(new)
        if len(found_um):
            self._strangers += 0.3 * (max(len(new), 0.2) - self._strangers)
        born = Tracks.born(
            numbers, xyz_um[new], variance[new], self._motion.flow if self._motion else FlowMap.at_rest()
        )
        missed = _survivors(tracks.take(_others(pairs.prediction, len(tracks.particle))), 1)
        self._tracks = Tracks._make(map(np.concatenate, zip(linked, born, missed, strict=True)))

        particle, velocity = np.empty(len(xyz_um), np.int64), np.full_like(xyz_um, np.nan)
        particle[pairs.detection], particle[new], velocity[pairs.detection] = linked.particle, numbers, linked.velocity
        return particle, velocity

    def _match(self, tracks: Tracks, cloud: Cloud) -> Pairs:
        if not len(tracks.particle) or cloud.remoteness(tracks.xyz_um) >= 1:
            return NO_PAIRS
        odds = SEEN_ODDS * 0.2 ** np.floor(tracks.misses)
        pairs = assign(cloud.candidates(tracks.xyz_um, tracks.position_variance, odds, self._strangers))
        # New tracks that the flow did not place get a second chance near where they were.
        unplaced = _others(pairs.prediction, len(odds))
        strays = unplaced[(tracks.links[unplaced] == 0) & (tracks.misses[unplaced] < 1)]
        free = _others(pairs.detection, len(cloud.xyz_um))
        if not (len(strays) and len(free)):
            return pairs
        reach = tracks.seen_variance[strays] + (STRAY_REACH * cloud.spacing_um(len(free))) ** 2
        more = cloud.candidates(tracks.seen_um[strays], reach, np.full(len(strays), STRAY_ODDS), len(free))
        unclaimed = np.isin(more.detection, free, kind="table")
        more = assign(Pairs(strays[more.prediction[unclaimed]], more.detection[unclaimed], more.evidence[unclaimed]))
        return Pairs._make(map(np.concatenate, zip(pairs, more, strict=True)))

    @staticmethod
    def _learn(
        motion: Motion,
        tracks: Tracks,
        xyz_um: np.ndarray,
        variance: np.ndarray,
        flow_velocity: np.ndarray,
        interval: float,
    ) -> np.ndarray:
        steps = Steps.between(tracks.seen_um, tracks.seen_variance, xyz_um, variance, interval)
        slip = steps.velocity - flow_velocity
        slip[tracks.misses > 0] = np.nan
        single = np.flatnonzero(tracks.misses == 0)
        twice = np.flatnonzero(np.isfinite(slip[:, 0] + tracks.slip[:, 0]))
        motion.learn_unrest(xyz_um - tracks.xyz_um, tracks.position_variance + variance, interval)
        motion.learn_diffusion((slip - tracks.slip).take(twice, 0), steps.noise.take(twice, 0), interval)
        if len(single):
            motion.learn_flow(Steps(*(column.take(single, 0) for column in steps)), slip.take(single, 0), interval)
        return slip


UNKNOWN_STEP_UM = 5.0
NO_PAIRS = Pairs(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))


def _checked(xyz_um: np.ndarray, error_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions and their variances, as arrays of our own."""
    xyz_um = np.array(xyz_um, float, order="C").reshape(-1, 3)
    if not np.isfinite(xyz_um).all():
        raise HoloflowError("The tracker was given a position that is not a finite number")
    error_um = np.asarray(error_um, float).reshape(-1, 3)
    error_um = np.where(np.isfinite(error_um), np.maximum(error_um, LEAST_ERROR_UM), UNSTATED_ERROR_UM)
    return xyz_um, np.broadcast_to(error_um, xyz_um.shape) ** 2


def _survivors(tracks: Tracks, miss: float) -> Tracks:
    tracks = tracks._replace(misses=tracks.misses + miss)
    return tracks.take(np.flatnonzero(tracks.misses <= np.where(tracks.links > 0, MOST_MISSES, 1)))


def _others(rows: np.ndarray, count: int) -> np.ndarray:
    return np.flatnonzero(np.bincount(rows, minlength=count) == 0)
