"""The latest frames' particles, for trails and for the flow, in bounded memory."""

from collections import deque

import numpy as np

from ..pipeline.measures import time_of
from ..rig import PARTICLE, POSITION, VELOCITY, Detections, vectors

KEPT_FRAMES = 100
TRAIL_FRAMES = 16
TRAIL_STEPS = 6000  # in all; a crowded frame gets trails that are as long, in fewer steps
FLOW_ROWS = 20_000
TREND_POINTS = 600


def speeds(particles: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors(particles, VELOCITY), axis=1)


class History:
    def __init__(self) -> None:
        self._frames: deque[np.ndarray] = deque(maxlen=KEPT_FRAMES)
        self._number, self._time = -1, 0.0
        self._trend: list[tuple[float, int, float]] = []
        self._added, self._stride = 0, 1  # the trend has a point for every stride-th frame

    def add(self, found: Detections) -> None:
        if found.frame <= self._number:  # a replay has gone back
            self._frames.clear()
            self._trend, self._added, self._stride = [], 0, 1
        self._number, self._time = found.frame, time_of(found)
        self._frames.append(found.particles)
        if self._added % self._stride == 0:
            self._trend.append(self._present())
        self._added += 1
        if len(self._trend) >= TREND_POINTS:
            self._trend, self._stride = self._trend[::2], 2 * self._stride

    def trend(self) -> np.ndarray:
        """Rows of time, count and mean speed, from the first frame to the newest. They thin out as the run goes on."""
        return np.array([*self._trend, self._present()])

    def trails_um(self) -> np.ndarray:
        """Where each particle of the newest frame has been, newest first, as (n, points, 3)."""
        newest, reach = self._frames[-1], min(TRAIL_FRAMES, len(self._frames) - 1)
        steps = min(reach, max(2, TRAIL_STEPS // max(len(newest), 1)))
        points = [vectors(newest, POSITION)]
        for age in np.linspace(0, reach, steps + 1).round().astype(int)[1:]:
            earlier = self._frames[-1 - age]
            _, here, there = np.intersect1d(newest["particle"], earlier["particle"], return_indices=True)
            points.append(points[-1].copy())  # a track that was not seen then stays where it was seen next
            points[-1][here] = vectors(earlier, POSITION)[there]
        return np.stack(points, axis=1)

    def track(self, particle: int) -> np.ndarray:
        """One particle's rows, oldest first."""
        rows = [frame[at] for frame in self._frames for at in np.flatnonzero(frame["particle"] == particle)]
        return np.array(rows, PARTICLE)

    def motion(self) -> tuple[np.ndarray, np.ndarray]:
        """Positions and velocities, each (n, 3), from as many of the latest frames as make a steady mean."""
        frames = list(self._frames)[-max(1, FLOW_ROWS // max(len(self._frames[-1]), 1)) :]
        rows = np.concatenate([vectors(frame, POSITION + VELOCITY) for frame in frames])
        rows = rows[np.isfinite(rows).all(axis=1)]
        return rows[:, :3], rows[:, 3:]

    def _present(self) -> tuple[float, int, float]:
        known = (speed := speeds(self._frames[-1]))[np.isfinite(speed)]
        return self._time, len(speed), known.mean() if len(known) else np.nan
