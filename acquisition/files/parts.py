"""A recording that was split over several files."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...rig import HoloflowError
from .formats import open_stack
from .names import endings, letters
from .stack import Stack

File = tuple[Path, str]  # with the choice of what to read in it


class Parts:
    """Only one is open at a time."""

    def __init__(self, files: Sequence[File], opened: ExitStack) -> None:
        self._held = opened.enter_context(ExitStack())
        self._current: dict[File, Stack] = {}
        self._files: list[File] = []
        self._starts: list[int] = []
        numbers: list[int] = []
        stamps, intervals, covered = [], set(), set[Path]()
        for file in files:
            if file[0].resolve() in covered:
                continue
            part, first = self._open(file), numbers[-1] + 1 if numbers else 0
            self._files.append(file)
            self._starts.append(len(numbers))
            numbers += [first + number for number in part.numbers]
            stamps.append(np.full(len(part), np.nan) if part.times_s is None else part.times_s)
            intervals.add(part.interval_s)
            covered |= part.files
        interval_s = intervals.pop() if len(intervals) == 1 else 0
        self.stack = Stack(numbers, self._read, self._name, np.concatenate(stamps), interval_s)

    @property
    def paths(self) -> list[Path]:
        return [path for path, _ in self._files]

    def require_one_series(self) -> None:
        """Frames would be numbered and tracked straight across a change of sample, or a part that is missing."""
        for before, after in pairwise(self.paths):
            if letters(before.stem) != letters(after.stem):
                raise HoloflowError(f"{before} and {after.name} are not named as parts of one recording: give one")
        steps = np.diff(endings([path.stem for path in self.paths]))
        if len(steps) and steps.min() == 1 < steps.max():
            before, after = self.paths[steps.argmax() :][:2]
            raise HoloflowError(f"A part of the recording is missing between {before} and {after.name}")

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
