"""Reads a recording's files as one."""

from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, Self, TypeVar

import numpy as np

from ..rig import Detections, Event, Gap, HoloflowError, Setup, StampedFrame
from .part import Part
from .series import find_series

T = TypeVar("T")
OPEN_FILES = 4  # a day's run has more files than a process may open


@dataclass(frozen=True)
class Account:
    """What became of each frame from the first to the last."""

    captured: int
    stored: int
    left_out: int  # by the user's choice
    lost: dict[str, int]  # by reason

    @property
    def unexplained(self) -> int:
        """Zero, unless one of the recording's files has been taken away."""
        return self.captured - self.stored - self.left_out - sum(self.lost.values())

    def __str__(self) -> str:
        reasons = ", ".join(f"{count} {reason}" for reason, count in self.lost.items())
        lost = f"{sum(self.lost.values())} lost ({reasons})" if reasons else "0 lost"
        rest = f" + {self.unexplained} in files that are missing" if self.unexplained else ""
        return f"{self.captured} captured = {self.stored} stored + {self.left_out} left out + {lost}{rest}"


class LazyRecords(Sequence[T]):
    """Records in the order of their frames, each read only when it is asked for."""

    def __init__(self, places: np.ndarray, read: Callable[[int, int], T]) -> None:
        """Each row of `places` is a frame number, a file, and a row of that file's index."""
        self.numbers, self._places, self._read = places[:, 0], places[:, 1:], read

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        return self._read(*self._places[position])

    def __iter__(self) -> Iterator[T]:
        return (self[position] for position in range(len(self)))

    def in_force(self, frame: int) -> int:
        """Return the position of the last record at or before this frame, or else of the first."""
        return max(bisect_right(self.numbers, frame) - 1, 0)

    def span(self, first: float, last: float) -> Iterator[T]:
        """Yield the records of the frames from `first` to `last`."""
        return (self[each] for each in range(bisect_left(self.numbers, first), bisect_right(self.numbers, last)))


class Recording:
    """A run's files, read as one. A later file than the first opens alone.

    `frames`, `left_out`, `detections`, `setups`, `gaps` and `events` are lazy sequences of what the files held when
    they were opened. `notes` says if the run has more files than these.
    """

    def __init__(self, path: str | Path, partial: bool = False) -> None:
        """A run with a damaged file, or one missing from its middle, is refused unless `partial` is set."""
        if not (path := Path(path)).is_file():
            raise HoloflowError(f"There is no recording {path}")
        series = find_series(path)
        if series.faults and not partial:
            raise HoloflowError(f"{series.faults[0]}. To use the other files, copy them with holoflow recover.")
        self.parts, self.faults, self.notes, first = series.parts, series.faults, series.notes, series.parts[0]
        self._open: deque[Part] = deque()
        self._lock = Lock()  # frames are read ahead in another thread
        self.rig, self.metadata, self.shape = first.rig, first.metadata, first.shape  # the rig has no estimates
        self.software = str(first.attributes["software"])
        self.frames: LazyRecords[StampedFrame] = self._group("frames", lambda entries: entries["pixels_count"] > 0)
        self.left_out: LazyRecords[StampedFrame] = self._group("frames", lambda entries: entries["pixels_count"] == 0)
        self.detections: LazyRecords[Detections] = self._group("particles")
        self.setups: LazyRecords[Setup] = self._group("setups")
        self.gaps: LazyRecords[Gap] = self._group("gaps")
        self.events: LazyRecords[Event] = self._group("events")

    def stamps(self, name: str) -> np.ndarray:
        """Return one field of the frames' index, such as `utc_s` or `lines`, for stored and left-out frames alike."""
        return np.concatenate([part.entries["frames"][name] for part in self.parts])

    def given_background(self, epoch: int = 0) -> np.ndarray | None:
        """Return the (rows, columns) background that this epoch was given, or None if it had to be estimated."""
        setups = (setup for setup in self.setups if (setup.epoch, setup.background_kind) == (epoch, "given"))
        return next((setup.background for setup in setups), None)

    def account(self) -> Account:
        """Count the frames that were captured, stored, left out and lost."""
        gaps, counts = list(self.gaps), Counter[str]()
        for gap in gaps:
            counts[gap.reason] += gap.count
        ends = np.concatenate([self.stamps("frame"), *([gap.frame, gap.frame + gap.count - 1] for gap in gaps)])
        left_out = len(self.left_out) + counts.pop("not recording", 0)
        return Account(int(np.ptp(ends)) + 1 if len(ends) else 0, len(self.frames), left_out, dict(counts))

    def close(self) -> None:
        """Close all of the recording's open files."""
        while self._open:
            self._open.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _group(self, name: str, wanted: Callable[[np.ndarray], Any] = lambda _: True) -> LazyRecords[Any]:
        pieces = []
        for at, part in enumerate(self.parts):
            entries = part.entries[name]
            rows = np.flatnonzero(wanted(entries) & ((entries["repeat"] == 0) | (at == 0)))
            pieces.append(np.column_stack([entries["frame"][rows], np.full(len(rows), at), rows]))
        places = np.concatenate(pieces)

        def read(at: int, row: int) -> Any:
            with self._lock:
                if (part := self.parts[at]) not in self._open:
                    self._open.append(part)
                if len(self._open) > OPEN_FILES:
                    self._open.popleft().close()
                return part.read(name, part.entries[name][row])

        return LazyRecords(places[np.argsort(places[:, 0], kind="stable")], read)
