"""A stream of frames, cut into blocks that are small enough to sort by track, and a bounded sample of them all."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from ....rig import Detections
from .statistics import starts
from .steps import ROW, Steps, by_track, chosen, rows_of, track_of, within
from .stuck import is_stuck

TAIL_FRAMES = 16  # how long a track's last row waits for the next block
SAMPLE_ROWS = 400_000  # with so many, the statistical errors of the fits are far below those of any calibration


class Block(NamedTuple):
    """Some successive frames, led by the last row of each track that goes on from the block before."""

    rows: np.ndarray  # of dtype ROW, sorted by track
    track: np.ndarray  # of each row, numbered within the block
    counts: np.ndarray  # whether each row is in the region, and was not in the block before
    steps: Steps
    squared_stays: float  # what the block adds to the sum over tracks of (free rows that count)²

    @property
    def free(self) -> np.ndarray:
        """Whether each row counts and is not stuck."""
        return self.counts & ~self.rows["stuck"]


class Blocks:
    """Cuts each block's tracks into steps within a (3, 2) region, and joins them to the block before."""

    def __init__(self, region_um: np.ndarray) -> None:
        self._region_um = region_um
        self._tails, self._stays = np.empty(0, ROW), np.empty(0)
        self._frames = 0

    def cut(self, frames: Sequence[Detections]) -> Block:
        """Return the block of the next frames."""
        rows = by_track(np.concatenate([self._tails, rows_of(frames, self._frames)], dtype=ROW))
        is_new, track = rows["ordinal"] >= self._frames, track_of(rows)
        self._frames += len(frames)
        rows["stuck"] = is_stuck(rows, track)
        counts = is_new & within(rows["xyz_um"], self._region_um)

        before = np.bincount(track[~is_new], self._stays, len(starts(track)))
        after = before + np.bincount(track, counts & ~rows["stuck"])
        tails = rows.take(np.cumsum(np.bincount(track)) - 1)
        goes_on = (tails["ordinal"] >= self._frames - TAIL_FRAMES) & (tails["particle"] >= 0)
        self._tails, self._stays = tails[goes_on], after[goes_on]
        steps = Steps.between(rows, track, self._region_um)
        return Block(rows, track, counts, steps, float((after**2 - before**2).sum()))


class RandomSubset:
    """At most about `most` records of a stream, in whole groups: those whose random priority is lowest."""

    def __init__(self, most: float) -> None:
        self._most, self._threshold = most, np.inf
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []

    def __deepcopy__(self, _: object) -> Self:
        """The arrays are never changed, so a copy shares them."""
        twin = copy(self)
        twin._parts = list(self._parts)
        return twin

    def add(self, records: np.ndarray, group: np.ndarray) -> None:
        """Take in records, with the integer that names the group of each."""
        priority = _scrambled(group)
        kept = priority <= self._threshold
        self._parts.append((chosen(records, kept), priority[kept]))
        if sum(len(part) for part, _ in self._parts) > self._most:
            priority = np.concatenate([priority for _, priority in self._parts])
            self._threshold = np.partition(priority, int(self._most))[int(self._most)]
            kept = priority <= self._threshold
            self._parts = [(chosen(self.records(), kept), priority[kept])]

    def records(self) -> np.ndarray:
        """Return the records that are kept, in the order in which they came."""
        return np.concatenate([part for part, _ in self._parts], dtype=self._parts[0][0].dtype)


class TrackSample:
    """The free rows in a region. Past `SAMPLE_ROWS`, it keeps a random choice of each block's tracks."""

    def __init__(self) -> None:
        self._subset, self._tracks = RandomSubset(SAMPLE_ROWS), 0

    def add(self, block: Block) -> None:
        """Take in a block."""
        free = block.free
        self._subset.add(chosen(block.rows, free), self._tracks + block.track[free])
        self._tracks += len(block.track)

    def rows(self) -> np.ndarray:
        """Return the rows, sorted by track."""
        return by_track(self._subset.records())


def _scrambled(number: np.ndarray) -> np.ndarray:
    """Spread integers evenly over 0 to 1, by Fibonacci hashing."""
    return (number.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) / 2.0**64
