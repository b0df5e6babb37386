"""A recording that was split over several files."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import accumulate
from pathlib import Path

import numpy as np

from .clock import RATES_AGREE
from .formats import open_stack
from .stack import Stack, check_length

File = tuple[Path, str]  # with the choice of what to read in it


class Parts:
    """Stacks that are joined end to end, as `stack`. Only one is open at a time."""

    def __init__(self, files: Sequence[File], opened: ExitStack) -> None:
        self._held = opened.enter_context(ExitStack())
        self._current: dict[File, Stack] = {}
        self._files: list[File] = []
        parts: list[Stack] = []  # only what is known of them; they are closed
        covered = set[Path]()  # any file of an OME set opens all of it
        for file in files:
            if file[0].resolve() not in covered:
                self._files.append(file)
                parts.append(part := self._open(file))
                covered |= {path.resolve() for path in part.files} if len(part.files) > 1 else set()
        self._starts = [0, *accumulate(map(len, parts))]
        check_length(self._starts[-1])
        firsts = accumulate((part.numbers[-1] + 1 if len(part) else 0 for part in parts), initial=0)
        intervals_s = [part.interval_s for part in parts]
        self.stack = Stack(
            [first + number for first, part in zip(firsts, parts, strict=False) for number in part.numbers],
            self._read,
            self._name,
            _joined_stamps(parts),
            intervals_s[0] if np.allclose(intervals_s, intervals_s[0], rtol=RATES_AGREE, atol=0) else 0,
            frozenset().union(*(part.files for part in parts)),
            tuple(dict.fromkeys(note for part in parts for note in part.notes)),
            all(part.is_video for part in parts),
        )

    @property
    def paths(self) -> list[Path]:
        """The files, in the order of their frames."""
        return [path for path, _ in self._files]

    def _open(self, file: File) -> Stack:
        if file not in self._current:
            self._current.clear()
            self._held.close()
            self._current[file] = open_stack(*file, self._held)
        return self._current[file]

    def _locate(self, position: int) -> tuple[Stack, int]:
        at = bisect_right(self._starts, position) - 1
        return self._open(self._files[at]), position - self._starts[at]

    def _read(self, position: int) -> np.ndarray:
        part, within = self._locate(position)
        return part.read(within)

    def _name(self, position: int) -> str:
        part, within = self._locate(position)
        return part.name(within)


def _joined_stamps(parts: Sequence[Stack]) -> np.ndarray | None:
    """Join the parts' stamps, if all have them. A part whose clock starts over follows the last by one frame."""
    joined: list[np.ndarray] = []
    for part in parts:
        if (stamps_s := part.times_s) is None:
            return None
        if joined and len(last_s := joined[-1]) > 1 and stamps_s[0] <= last_s[-1]:
            stamps_s = stamps_s - stamps_s[0] + last_s[-1] + np.median(np.diff(last_s))
        joined.append(stamps_s)
    return np.concatenate(joined)
