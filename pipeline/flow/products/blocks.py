"""From a block of frames to the steps that its particles took, with stuck beads left out."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ....rig import ERROR, POSITION, Detections, vectors
from ...measures import time_of
from .sums import starts

TAIL_FRAMES = 16  # how long a track's last row waits for the next block
STUCK_ROWS = 8  # a free bead seldom stays put for so long
JITTER_ROWS = 32  # enough to tell jitter from diffusion without trusting the stated errors

ROW = np.dtype(
    [
        ("particle", "i8"),
        ("ordinal", "i8"),  # counts the frames analysed
        ("time", "f8"),
        ("xyz_um", "f8", 3),
        ("variance", "f8", 3),
        ("stuck", "?"),
        ("counted", "f8"),  # on a track's last row: how many of its rows have counted towards the concentration
    ]
)


class Steps(NamedTuple):
    """Sorted by track and then by time."""

    track: np.ndarray  # numbered within the block
    run: np.ndarray  # labels stretches in which each step starts where the last one ended
    ordinal: np.ndarray
    time: np.ndarray  # at the end of the step
    duration: np.ndarray
    bridges: np.ndarray  # whether the particle went unseen in a frame between
    midpoint_um: np.ndarray  # unlike either end, it does not correlate with the step's own noise
    shift_um: np.ndarray
    depth_variance: np.ndarray  # of the midpoint

    def where(self, kept: np.ndarray) -> Self:
        broken = self._replace(run=self.run + np.cumsum(~kept))
        return self._make(column[kept] for column in broken)

    def followed(self, lag: int) -> np.ndarray:
        """The steps whose run goes on for `lag` more."""
        return np.flatnonzero(self.run[lag:] == self.run[: max(len(self.run) - lag, 0)])


class Block(NamedTuple):
    steps: Steps
    free_times: np.ndarray  # of each detection that is in the region and not stuck
    squared_stays: float  # what the block adds to the sum over tracks of (such detections)²
    stuck: np.ndarray  # the rows of stuck beads in the region


class Blocks:
    """Cuts each block's tracks into steps, and joins them to the block before."""

    def __init__(self, region_um: np.ndarray) -> None:
        self._region_um = region_um
        self._tails = np.empty(0, ROW)
        self._frames = 0

    def cut(self, frames: Sequence[Detections]) -> Block:
        rows = np.concatenate([self._tails, _rows(frames, self._frames)])
        rows = rows[np.argsort(rows["particle"], kind="stable")]
        fresh = rows["ordinal"] >= self._frames
        self._frames += len(frames)

        joined = np.zeros(len(rows), bool)  # to the row before
        joined[1:] = (np.diff(rows["particle"]) == 0) & (rows["particle"][1:] >= 0)
        track = np.cumsum(~joined) - 1
        rows["stuck"] = _stuck(rows, track, joined)[track]
        seen = fresh & self._holds(rows["xyz_um"])
        free = seen & ~rows["stuck"]

        before = np.bincount(track, rows["counted"])
        after = before + np.bincount(track, free)
        tails = rows[starts(track) + np.bincount(track) - 1]
        tails["counted"] = after
        self._tails = tails[tails["ordinal"] >= self._frames - TAIL_FRAMES]

        steps = _steps(rows, track, np.flatnonzero(joined & ~rows["stuck"]))
        steps = steps.where((steps.duration > 0) & self._holds(steps.midpoint_um))
        return Block(steps, rows["time"][free], float((after**2 - before**2).sum()), rows[seen & rows["stuck"]])

    def _holds(self, xyz_um: np.ndarray) -> np.ndarray:
        return ((xyz_um < self._region_um[:, 0]) | (xyz_um > self._region_um[:, 1])).sum(1) == 0


def _rows(frames: Sequence[Detections], first_ordinal: int) -> np.ndarray:
    particles = np.concatenate([found.particles for found in frames])
    counts = [len(found.particles) for found in frames]
    rows = np.zeros(len(particles), ROW)
    rows["particle"] = particles["particle"]
    rows["ordinal"] = np.repeat(first_ordinal + np.arange(len(frames)), counts)
    rows["time"] = np.repeat([time_of(found) for found in frames], counts)
    rows["xyz_um"] = vectors(particles, POSITION)
    rows["variance"] = np.nan_to_num(vectors(particles, ERROR), posinf=0) ** 2
    return rows[np.isfinite(rows["xyz_um"]).all(1)]


def _steps(rows: np.ndarray, track: np.ndarray, end: np.ndarray) -> Steps:
    time, xyz_um, depth_variance = rows["time"], rows["xyz_um"], rows["variance"][:, 2]
    return Steps(
        track=track[end],
        run=track[end],
        ordinal=rows["ordinal"][end],
        time=time[end],
        duration=time[end] - time[end - 1],
        bridges=rows["ordinal"][end] - rows["ordinal"][end - 1] > 1,
        midpoint_um=(xyz_um[end] + xyz_um[end - 1]) / 2,
        shift_um=xyz_um[end] - xyz_um[end - 1],
        depth_variance=(depth_variance[end] + depth_variance[end - 1]) / 4,
    )


def _stuck(rows: np.ndarray, track: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """Whether each track only jitters sideways.

    A short track must also stay within twice its stated errors, and spread far less than other tracks do.
    """
    count = np.bincount(track)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(track, values) / count

    sideways_um = rows["xyz_um"][:, :2]
    spread_um2 = sum(mean((each - mean(each)[track]) ** 2) for each in sideways_um.T)
    step_um2 = mean(joined * (np.diff(sideways_um, axis=0, prepend=0) ** 2).sum(1))
    # Jitter spreads by half a squared step however long it goes on; diffusion by a sixth of one for every step.
    jitters = spread_um2 <= (0.7 + 3 / count) * step_um2
    precise = spread_um2 <= 4 * mean(rows["variance"][:, :2].sum(1))
    stands_out = spread_um2 <= 0.1 * count * np.quantile(np.append(spread_um2 / count, 0), 0.9)
    was_stuck = mean(rows["stuck"]) > 0
    stays = (precise & stands_out) | was_stuck | (count >= JITTER_ROWS)
    return np.where(count >= STUCK_ROWS, jitters & stays, was_stuck)
