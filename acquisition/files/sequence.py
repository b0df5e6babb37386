"""Frames that were taken earlier, wherever they are kept."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from ...recording import Recording, is_recording, map_ahead
from ...rig import Event, Frame, Gap, HoloflowError, Record, Rig, StampedFrame, frame_number, printable
from .clock import choose_times
from .folder import open_files, open_path, split_choice
from .pixels import grey, is_contrast
from .repeats import without_repeats
from .stack import Stack, Unreadable, array_stack

Name = str | os.PathLike[str]
FrameSource = Name | np.ndarray | Sequence[np.ndarray] | Sequence[Name]

FRAMES_AHEAD = 2
MOST_TRIED = 300  # a film that starts with so many damaged frames is refused; one key frame can take 250 with it


class FrameSequence(Sequence[Frame]):
    """Grey frames, each read only when it is asked for. Only a recording's can differ in size.

    Asking for a damaged frame raises `Unreadable`. `records` gives it as a gap.
    """

    def __init__(self, source: FrameSource, opened: ExitStack, rig: Rig | None = None) -> None:
        """The rig, or else a recording's own, gives times to frames that have no stamps."""
        self.recording: Recording | None = None
        if isinstance(source, str | os.PathLike) and is_recording(Path(source)):
            self.recording = Recording(Path(source))
            opened.enter_context(self.recording)
            rig = rig or self.recording.rig
        rate_hz = rig.camera.frame_rate_hz if rig else None
        self._stack = _recorded(self.recording) if self.recording else _open(source, rate_hz, opened)
        self.numbers, self.files = self._stack.numbers, self._stack.files
        self._lock = Lock()  # decoders keep their place, and frames are read ahead in another thread
        self._thread = ThreadPoolExecutor(1)
        opened.callback(self._thread.shutdown, cancel_futures=True)  # before the files close
        if not len(self):
            raise HoloflowError(f"{source if isinstance(source, str | os.PathLike) else 'The input'} holds no frames")
        self._timing = choose_times(self._stack, rate_hz)
        self._notes = [*self._stack.notes, *self._timing.notes]
        first = self._first_readable()
        self.shape, self.first_epoch = first.pixels.shape, StampedFrame.of(first).epoch
        self.has_times = first.time_s is not None
        self._is_contrast = not self.recording and is_contrast(first.pixels)
        if self._is_contrast:
            self._notes.append("The frames are about 0 on average, so they are taken as frame / background - 1")

    @property
    def epochs(self) -> np.ndarray:
        """The epoch of each frame. It rises where a recording's background was renewed."""
        run = self.recording
        return run.stamps("epoch")[run.stamps("pixels_count") > 0] if run else np.zeros(len(self), int)

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Frame]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, position: Any) -> Any:
        position = range(len(self))[position]
        if isinstance(position, range):
            return [self[each] for each in position]
        frame = self._read(position)
        if frame.pixels.shape != self.shape and not self.recording:
            found, first = (" x ".join(map(str, each[::-1])) for each in (frame.pixels.shape, self.shape))
            raise HoloflowError(f"Frames differ in size: {self._stack.name(position)} is {found}, the first {first}")
        return replace(frame, pixels=frame.pixels + 1) if self._is_contrast else frame

    def records(self, position: int) -> list[Record]:
        """Return the frame, led by what a recording logged since the one before. The last is followed by the rest."""
        number = int(self.numbers[position])
        notes = [] if position else [Event(number, "input", printable(note)) for note in self._notes]
        before = self._logged(self.numbers[position - 1] + 1 if position else -math.inf, number)
        after = self._logged(number + 1, math.inf) if position == len(self) - 1 else []
        return [*notes, *before, *self.frame_or_gap(position), *after]

    def read_ahead(self, positions: Iterable[int]) -> Iterator[list[Record]]:
        """Yield the `records` of these positions, and decode the next few meanwhile."""
        return map_ahead(self._thread, self.records, positions, FRAMES_AHEAD)

    def frame_or_gap(self, position: int) -> list[Record]:
        """Return the frame alone, or its gap and the cause if it is damaged."""
        try:
            return [self[position]]
        except Unreadable as error:
            number = int(self.numbers[position])
            return [Event(number, "input", printable(f"{error}. It counts as lost.")), Gap(number, 1, "damaged")]

    def of_epoch(self, epoch: int) -> Sequence[Frame]:
        """Return the frames that share one background, to make estimates from."""
        if not self.recording:
            return _Preview(self, range(len(self)))
        return _Preview(self, np.flatnonzero(self.epochs == epoch).tolist())

    def _read(self, position: int) -> Frame:
        with self._lock:
            number, stored, name = int(self.numbers[position]), self._stack.read(position), self._stack.name(position)
        stamps_s, rate_hz, origin, _ = self._timing
        if isinstance(stored, Frame):
            frame = stored
        else:
            frame = Frame(number, None if stamps_s is None else float(stamps_s[position]), stored)
        time_s = (number - origin) / rate_hz if frame.time_s is None and rate_hz else frame.time_s
        return replace(frame, time_s=time_s, pixels=grey(frame.pixels, name))

    def _first_readable(self) -> Frame:
        for position in range(min(len(self), MOST_TRIED)):
            with suppress(Unreadable):
                return self._read(position)
        return self._read(0)  # for its cause

    def _logged(self, first: float, last: float) -> list[Event | Gap | StampedFrame]:
        groups = [self.recording.events, self.recording.gaps, self.recording.left_out] if self.recording else []
        found: list[Event | Gap | StampedFrame] = [each for group in groups for each in group.span(first, last)]
        return sorted(found, key=frame_number)


class _Preview(Sequence[Frame]):
    """Some of a film's frames. A neighbour stands in for one that is damaged."""

    def __init__(self, film: FrameSequence, positions: Sequence[int]) -> None:
        self._film, self._positions = film, positions

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, at: Any) -> Any:
        at = range(len(self))[at]
        if isinstance(at, range):
            return [self[each] for each in at]
        for near in chain(range(at, len(self)), reversed(range(at))):
            with suppress(Unreadable):
                return self._film[self._positions[near]]
        return self._film[self._positions[at]]  # for its cause


def _open(source: Any, frame_rate_hz: float | None, opened: ExitStack) -> Stack:
    if isinstance(source, str | os.PathLike):
        return without_repeats(open_path(*split_choice(source), frame_rate_hz, opened))
    if isinstance(source, list | tuple) and source and all(isinstance(each, str | os.PathLike) for each in source):
        return without_repeats(open_files([split_choice(each) for each in source], frame_rate_hz, opened))
    if isinstance(source, np.ndarray):
        return array_stack(source)
    if hasattr(source, "__len__") and hasattr(source, "__getitem__") and not isinstance(source, Mapping):
        return Stack(range(len(source)), lambda position: np.asarray(source[position]))
    kinds = "a path, an array, a list of paths or a list of arrays"
    raise HoloflowError(f"Frames must be {kinds}, not {type(source).__name__}")


def _recorded(recording: Recording) -> Stack:
    def read(position: int) -> Any:
        try:
            return recording.frames[position]
        except HoloflowError as error:
            raise Unreadable(str(error)) from None

    files = frozenset(part.path for part in recording.parts)
    return Stack(recording.frames.numbers, read, files=files, notes=tuple(recording.notes))  # pyright: ignore[reportArgumentType]
