"""Detections as rows sorted by track, the steps between them, and means over a few steps."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ....rig import ERROR, POSITION, Detections
from ...measures import time_of
from .statistics import numbered, robust_sigma, starts

WILD = 7  # standard deviations beyond which a step is a wrong link
PROPERTIES = ("diameter_um", "diameter_error_um", "refractive_index", "is_sphere")

ROW = np.dtype(
    [
        ("particle", "i8"),
        ("frame", "i8"),
        ("ordinal", "i8"),  # counts the frames analysed
        ("time", "f8"),
        ("xyz_um", "f8", 3),
        ("variance", "f4", 3),  # 0 where no error is stated
        *((name, "f4") for name in PROPERTIES),
        ("stuck", "?"),
    ],
    align=True,
)


def rows_of(frames: Sequence[Detections], first_ordinal: int = 0) -> np.ndarray:
    """Return the frames' particles as one array of `ROW`, in the order of the frames."""
    counts = [len(found.particles) for found in frames]
    particles = np.concatenate([found.particles for found in frames], dtype=frames[0].particles.dtype)
    rows = np.zeros(len(particles), ROW)
    for name in ("particle", *PROPERTIES):
        rows[name] = particles[name]
    rows["frame"] = np.repeat([found.frame for found in frames], counts)
    rows["ordinal"] = np.repeat(first_ordinal + np.arange(len(frames)), counts)
    rows["time"] = np.repeat([time_of(found) for found in frames], counts)
    for axis, (position, error) in enumerate(zip(POSITION, ERROR, strict=True)):
        rows["xyz_um"][:, axis] = particles[position]
        rows["variance"][:, axis] = np.nan_to_num(particles[error], posinf=0) ** 2
    return chosen(rows, np.isfinite(rows["xyz_um"] @ np.ones(3)))


def chosen(rows: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return `rows[kept]`, several times sooner than NumPy's indexing of records does."""
    return rows if kept.all() else rows.take(np.flatnonzero(kept))


def by_track(rows: np.ndarray) -> np.ndarray:
    """Return the rows sorted by track, each track's in their present order."""
    return rows.take(np.argsort(rows["particle"], kind="stable"))


def track_of(rows: np.ndarray) -> np.ndarray:
    """Number the tracks of sorted rows from 0. A row with a negative `particle` is a track of its own."""
    return numbered(rows["particle"], np.cumsum(rows["particle"] < 0))


def within(xyz_um: np.ndarray, bounds_um: np.ndarray) -> np.ndarray:
    """Return whether each of (n, 3) positions lies within the (3, 2) least and most x, y and z."""
    inside = np.ones(len(xyz_um), bool)
    for column, (low, high) in zip(xyz_um.T, bounds_um, strict=True):
        inside &= (column >= low) & (column <= high)
    return inside


class Steps(NamedTuple):
    """Links from one detection to the next, sorted by track and then by time. Arrays are (n,) or (n, 3)."""

    track: np.ndarray
    run: np.ndarray  # labels stretches in which each step starts where the last one ended
    ordinal: np.ndarray  # of the frame in which it ends
    time: np.ndarray  # at the end of the step
    duration: np.ndarray
    bridges: np.ndarray  # whether the particle went unseen in a frame between
    midpoint_um: np.ndarray  # unlike either end, it does not correlate with the step's own noise
    shift_um: np.ndarray
    variance: np.ndarray  # of one end

    @classmethod
    def between(cls, rows: np.ndarray, track: np.ndarray, bounds_um: np.ndarray) -> Self:
        """Return the steps between sorted rows that are not stuck, and whose midpoints lie within the bounds."""
        time, ordinal, xyz_um, variance = (rows[name].copy() for name in ("time", "ordinal", "xyz_um", "variance"))
        midpoint_um, free = (xyz_um[1:] + xyz_um[:-1]) / 2, ~rows["stuck"]
        kept = (np.diff(track) == 0) & free[1:] & free[:-1] & (np.diff(time) > 0) & within(midpoint_um, bounds_um)
        start = np.flatnonzero(kept)
        return cls(
            track=track[start],
            run=np.cumsum(~kept)[start],
            ordinal=ordinal[start + 1],
            time=time[start + 1],
            duration=np.diff(time)[start],
            bridges=np.diff(ordinal)[start] > 1,
            midpoint_um=midpoint_um.take(start, 0),
            shift_um=np.diff(xyz_um, axis=0).take(start, 0),
            variance=((variance[1:] + variance[:-1]) / 2).take(start, 0),
        )

    @property
    def velocity(self) -> np.ndarray:
        """Each step over its duration."""
        return self.shift_um / self.duration[:, None]

    def where(self, kept: np.ndarray) -> Self:
        """Return the steps that are marked. A step that is left out ends its run."""
        if kept.all():
            return self
        broken, rows = self._replace(run=self.run + np.cumsum(~kept)), np.flatnonzero(kept)
        return self._make(column.take(rows, 0) for column in broken)

    def followed(self, lag: int) -> np.ndarray:
        """Return the steps whose run goes on for `lag` more."""
        return np.flatnonzero(self.run[lag:] == self.run[: max(len(self.run) - lag, 0)])

    def stretches(self, length: int) -> np.ndarray:
        """Number stretches of up to `length` steps of one track. Long ones have independent noise."""
        return numbered(self.track, np.arange(len(self.track)) // length)

    def thinned(self, most: int) -> Self:
        """Return about `most` steps or fewer, in stretches of a track that are picked at random."""
        if len(self.run) <= most:
            return self
        stretch = self.stretches(256)
        return self.where((np.random.default_rng(0).random(stretch[-1] + 1) < most / len(self.run))[stretch])

    def noise(self) -> np.ndarray:
        """Return the variance that diffusion and localisation give a step's velocity, on each axis."""
        now, velocity = self.followed(2), self.velocity
        if len(now) < 10:
            return velocity.var(0) + 1e-12
        return robust_sigma(velocity.take(now + 2, 0) - velocity.take(now, 0)) ** 2 / 2 + 1e-12

    def plausible(self) -> Self:
        """Return the steps less those that are probably wrong links: lone jumps, and stubs among longer runs.

        A step that bridges a miss goes too, as it spans more of the flow than its midpoint and its frame stand for.
        """
        if 0 < self.bridges.mean() < 0.5:
            return self.where(~self.bridges).plausible()
        middle, velocity = self.followed(2) + 1, self.velocity
        if len(middle) < len(self.run) / 3:
            return self
        before, own, after = (velocity.take(middle + offset, 0) for offset in (-1, 0, 1))
        median = np.full_like(velocity, np.inf)
        median[middle - 1] = median[middle + 1] = median[middle] = own.clip(
            np.minimum(before, after), np.maximum(before, after)
        )
        return self.where((abs(velocity - median) / np.sqrt(2 * self.noise())).max(1) <= WILD)


class Segments(NamedTuple):
    """Means over a few successive steps of one track, which are fewer and less noisy. Arrays are (n,) or (n, 3)."""

    first: np.ndarray  # the row of the first step
    steps: np.ndarray
    track: np.ndarray
    duration: np.ndarray
    xyz_um: np.ndarray
    velocity: np.ndarray
    variance: np.ndarray  # of the mean position
    spread_um2: np.ndarray  # the variance of the true path about that position

    @classmethod
    def of(cls, steps: Steps, length: int, *labels: np.ndarray) -> Self:
        """Join up to `length` steps of a run that share all of the (n,) labels."""
        stretch = numbered(steps.run, *labels)
        first = starts(stretch, (np.arange(len(stretch)) - starts(stretch)[stretch]) // length)
        count, duration = np.diff(first, append=len(stretch)), np.add.reduceat(steps.duration, first)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values * steps.duration[:, None], first) / duration[:, None]

        xyz_um, variance = mean(steps.midpoint_um), mean(steps.variance)
        spread_um2 = mean((steps.midpoint_um - np.repeat(xyz_um, count, axis=0)) ** 2) - variance / 2
        variance *= ((count - 0.5) / count**2)[:, None]  # the two end points count half
        velocity = mean(steps.velocity)
        return cls(first, count, steps.track[first], duration, xyz_um, velocity, variance, spread_um2.clip(0))

    def take(self, rows: np.ndarray) -> Self:
        """Return the segments in these rows."""
        return self._make(column[rows] for column in self)
