"""Plays frames that were taken earlier, as a camera would give them."""

import math
import time
from bisect import bisect_left
from contextlib import ExitStack
from typing import Any

from ...rig import Frame, HoloflowError, Record, Rig, StampedFrame, has_picture
from ...rig.commands import Command, Pause, Play, Seek, Step
from ...rig.transport import TICK_S
from ..files import open_inputs
from .playlist import Playlist, require_times

LONGEST_PAUSE_S = 5  # of the recorded time between two frames, so that a break in a recording is not sat through


class Player:
    """A `RecordSource` that plays files, and waits for the localiser at every frame."""

    lockstep_frames = math.inf

    def __init__(self, playlist: Playlist, rig: Rig) -> None:
        self._opened = ExitStack()
        self._sequence = self._opened.enter_context(open_inputs(playlist.path, rig)).film
        self._range, self._loop, self._speed = playlist.positions(self._sequence), playlist.loop, playlist.speed
        self._is_paused = playlist.paused
        self._shown = self._range.start - 1
        self._show_at_once(self._range.start)

    @property
    def state(self) -> str:
        """Either "streaming", "paused" or "ended"."""
        return "paused" if self._is_paused else "ended" if self._next not in self._range else "streaming"

    @property
    def settings(self) -> dict[str, Any]:
        """The range of frame numbers, the speed, and whether it loops."""
        first, last = (int(self._sequence.numbers[self._range[end]]) for end in (0, -1))
        return {"first": first, "last": last, "speed": self._speed, "loop": self._loop}

    def take(self) -> list[Record]:
        """Return the next frame and what was logged before it, if it is due within a tick."""
        if self._is_paused and self._last is not None:
            time.sleep(TICK_S)
            return []
        records = self._upcoming = self._upcoming or self._read()
        times_s = (each.time_s for each in records if isinstance(each, Frame) and has_picture(each))
        time_s = next(times_s, self._last[0] if self._last else None) or 0.0  # a damaged frame takes no time
        due_s = time.monotonic()
        if self._speed and self._last:
            due_s = self._last[1] + min(time_s - self._last[0], LONGEST_PAUSE_S) / self._speed
        early_s = due_s - time.monotonic()
        time.sleep(min(max(early_s, 0), TICK_S))
        if early_s > TICK_S:
            return []
        self._shown, self._next, self._upcoming = self._next, self._next + 1, []
        self._last = time_s, max(due_s, time.monotonic() - TICK_S)  # a slow localiser is not made up for later
        if self._next == self._range.stop and self._loop and not self._is_paused:
            self._show_at_once(self._range.start)
        return records

    def obey(self, command: Command) -> None:
        """Play, pause, step or seek."""
        match command:
            case Play(speed):
                require_times(self._sequence, speed)
                self._is_paused, self._speed = False, speed
                if self._next == self._range.stop and self._loop:
                    self._show_at_once(self._range.start)
            case Pause():
                self._is_paused = True
            case Step(frames):
                self._is_paused = True
                self._show_at_once((self._next if self._last is None else self._shown) + frames)
            case Seek(frame):
                self._show_at_once(bisect_left(self._sequence.numbers, frame))
            case _:
                raise HoloflowError("A replay has no camera to set")

    def close(self) -> None:
        """Close the files."""
        self._opened.close()

    def _show_at_once(self, position: int) -> None:
        self._next = min(max(position, self._range.start), self._range.stop - 1)
        self._upcoming: list[Record] = []
        self._last: tuple[float, float] | None = None  # the recorded time of the frame before, and when it was due

    def _read(self) -> list[Record]:
        """What was logged before a frame comes along only where the replay runs on to it."""
        runs_on = self._next == self._shown + 1 and (self._next > self._range.start or not self._next)
        records = self._sequence.records(self._next) if runs_on else self._sequence.frame_or_gap(self._next)
        return [StampedFrame.of(each) if isinstance(each, Frame) else each for each in records]
