"""The latest frames' particles, for trails and for the flow, in bounded memory."""

from collections import deque

import numpy as np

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
        self._number = -1
        self.trend: deque[tuple[float, int, float]] = deque(maxlen=TREND_POINTS)  # time, count and mean speed

    def add(self, found: Detections) -> None:
        if found.frame <= self._number:  # a replay has gone back
            self._frames.clear()
            self.trend.clear()
        self._number, particles = found.frame, found.particles
        self._frames.append(particles)
        known = (speed := speeds(particles))[np.isfinite(speed)]
        time = found.frame if found.time_s is None else found.time_s
        self.trend.append((time, len(particles), known.mean() if len(known) else np.nan))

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
