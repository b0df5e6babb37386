"""The latest frames' particles, for trails and for the flow, in bounded memory."""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from ..pipeline.measures import time_of, was_counted
from ..rig import PARTICLE, POSITION, VELOCITY, Detections, vectors

KEPT_FRAMES = 100
TRAIL_FRAMES = 16
TRAIL_STEPS = 6000  # in all; a crowded frame gets trails that are as long, in fewer steps
FLOW_ROWS = 20_000
TREND_POINTS = 600
SURVEY_ROWS = 40_000
# Between looks at where the fluid is, which another thread takes. The pause doubles while they agree.
SURVEY_S, LONGEST_SURVEY_S = 3.0, 24.0
VOLUMES_AGREE = 0.02


def speeds(particles: np.ndarray) -> np.ndarray:
    """Return each particle's speed, which is NaN on a track's first frame."""
    return np.linalg.norm(vectors(particles, VELOCITY), axis=1)


def _survey(frames: list[Detections], view_um: np.ndarray) -> tuple[float, np.ndarray]:
    from ..pipeline.flow.products import survey_frames  # slow to import, and only the flow pane needs it

    return survey_frames(frames, view_um)


class History:
    """Keeps the latest frames. Counts, speeds and concentration leave out stuck beads, as `holoflow analyze` does."""

    def __init__(self) -> None:
        self._frames: deque[np.ndarray] = deque(maxlen=KEPT_FRAMES)
        self._counted: deque[Detections] = deque(maxlen=KEPT_FRAMES)  # those that were not skipped
        self._number, self._time = -1, 0.0
        self._stuck, self._volume_ul, self._surveyed_s, self._surveyed = np.empty(0, int), np.nan, -np.inf, -1
        self._pause_s = SURVEY_S
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._survey: Future[tuple[float, np.ndarray]] | None = None
        self._trend: list[tuple[float, float, float]] = []
        self._added, self._stride = 0, 1  # the trend has a point for every stride-th frame

    def add(self, found: Detections) -> None:
        """Take in the next frame."""
        if found.frame <= self._number:  # a replay has gone back
            self._frames.clear()
            self._counted.clear()
            self._trend, self._added, self._stride = [], 0, 1
        self._number, self._time = found.frame, time_of(found)
        self._frames.append(found.particles)
        if not was_counted(found, len(self._counted[-1].particles) if self._counted else 0):
            return
        self._counted.append(found)
        if self._added % self._stride == 0:
            self._trend.append(self._present())
        self._added += 1
        if len(self._trend) >= TREND_POINTS:
            self._trend, self._stride = self._trend[::2], 2 * self._stride

    def trend(self) -> np.ndarray:
        """Return rows of time, count and mean speed, from the first frame on. They thin out as the run goes on."""
        return np.array([*self._trend, self._present()])

    def trails_um(self) -> np.ndarray:
        """Return where each particle of the newest frame has been, newest first, as (n, points, 3)."""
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
        """Return one particle's rows, oldest first."""
        rows = [frame[at] for frame in self._frames for at in np.flatnonzero(frame["particle"] == particle)]
        return np.array(rows, PARTICLE)

    def motion(self) -> tuple[np.ndarray, np.ndarray]:
        """Return free particles' positions and velocities, each (n, 3), from enough frames for a steady mean."""
        frames = [found.particles for found in self._latest(FLOW_ROWS)] or [self._frames[-1]]
        rows = np.concatenate(
            [np.column_stack([vectors(each, POSITION + VELOCITY), each["particle"]]) for each in frames]
        )
        rows = rows[~np.isin(rows[:, 6], self._stuck), :6]
        rows = rows[np.isfinite(rows).all(axis=1)]
        return rows[:, :3], rows[:, 3:]

    def volume_ul(self, view_um: np.ndarray) -> float:
        """Return the wetted volume within a (3, 2) view. It and the stuck beads are found afresh now and then."""
        if self._survey and self._survey.done():
            (volume_ul, stuck), self._survey = self._survey.result(), None
            agrees = abs(volume_ul - self._volume_ul) < VOLUMES_AGREE * volume_ul and np.array_equal(stuck, self._stuck)
            self._pause_s = min(2 * self._pause_s, LONGEST_SURVEY_S) if agrees else SURVEY_S
            self._volume_ul, self._stuck = volume_ul, stuck
        is_due = self._surveyed != self._number and time.monotonic() - self._surveyed_s > self._pause_s
        if self._counted and is_due and not self._survey:
            self._survey = self._thread.submit(_survey, self._latest(SURVEY_ROWS), view_um)
            self._surveyed, self._surveyed_s = self._number, time.monotonic()
        return self._volume_ul

    def _latest(self, rows: int) -> list[Detections]:
        most = max((len(found.particles) for found in self._counted), default=0)
        return list(self._counted)[-max(1, rows // max(most, 1)) :]

    def _present(self) -> tuple[float, float, float]:
        if not self._counted:
            return self._time, np.nan, np.nan
        found = self._counted[-1]
        speed = speeds(found.particles)[~np.isin(found.particles["particle"], self._stuck)]
        known = speed[np.isfinite(speed)]
        return time_of(found), len(speed), known.mean() if len(known) else np.nan
