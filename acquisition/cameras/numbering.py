"""Frame numbers and times that go on rising, however often the camera or its process starts afresh."""

import math
import time
from typing import Any

from pydantic import BaseModel

from ...rig import Event, Gap, Record, StampedFrame
from .device import RawBuffer


class StreamPosition(BaseModel, frozen=True):
    """How far a camera's stream has come, which is all that a new driver needs to carry it on."""

    next_frame: int | None = None
    epoch: int = 0
    time_s: float | None = None  # of the last frame
    seen_s: float = 0.0  # when that frame came, on the computer's monotonic clock
    settings: dict[str, Any] = {}  # as read back

    def after(self, record: Record) -> "StreamPosition":
        """Return the position once this record has passed."""
        match record:
            case StampedFrame(number, time_s, epoch=epoch):
                changes = {"next_frame": number + 1, "epoch": epoch, "time_s": time_s, "seen_s": time.monotonic()}
            case Gap(frame, count):
                changes = {"next_frame": frame + count}
            case Event(kind="camera"):
                changes = {"settings": record.values}
            case Event(kind="background"):
                changes = {"epoch": self.epoch + 1}
            case _:
                changes = {}
        return self.model_copy(update=changes)


class Stamper:
    """Turns a camera's buffers into stamped frames, and into gaps for those that it has missed."""

    def __init__(self, position: StreamPosition) -> None:
        self.epoch, self._next = position.epoch, position.next_frame
        self._id_offset = 0  # the numbers are the camera's own until it first resets them
        self._origin_s = math.nan  # on the camera's clock
        self._last_time_s, self._last_seen_s = position.time_s, position.seen_s
        self._outage_hz: float | None = None

    @property
    def next(self) -> int:
        """The number that the next frame should have."""
        return self._next or 0

    def interrupt(self, frame_rate_hz: float) -> None:
        """Say that the camera is gone, and with it the frames that it would have taken at this rate."""
        self._outage_hz = None if self._last_time_s is None else frame_rate_hz

    def stamp(self, buffer: RawBuffer) -> list[StampedFrame | Gap | Event]:
        """Return the buffer's frame, led by a gap and an event if the camera was away or has reset its count."""
        if buffer.pixels is None:  # its own number cannot be trusted
            number = buffer.frame_id if self._next is None else self._next
            if number is None:  # nothing has a number yet
                return []
            self._next = number + 1
            return [Gap(number, 1, "incomplete")]
        assert buffer.frame_id is not None
        now_s, breaks = time.monotonic(), []
        clock_s = now_s if buffer.clock_s is None else buffer.clock_s
        if self._last_time_s is None:
            self._origin_s = clock_s
        elif self._outage_hz is not None or clock_s - self._origin_s < self._last_time_s:
            self._origin_s = clock_s - (self._last_time_s + now_s - self._last_seen_s)
        if self._outage_hz is not None or buffer.frame_id + self._id_offset < self.next:
            breaks = self._renumber(buffer.frame_id, round((now_s - self._last_seen_s) * (self._outage_hz or 0)) - 1)
        number, time_s = buffer.frame_id + self._id_offset, clock_s - self._origin_s
        self._next, self._outage_hz = number + 1, None
        self._last_time_s, self._last_seen_s = time_s, now_s
        return [*breaks, StampedFrame(number, time_s, buffer.pixels, time.time(), buffer.lines, self.epoch)]

    def _renumber(self, frame_id: int, missed: int) -> list[Gap | Event]:
        number = self.next + max(missed, 0)
        self._id_offset = number - frame_id
        event = Event(number, "numbering", f"The camera counts this frame as {frame_id}", {"offset": self._id_offset})
        return [Gap(self.next, missed, "disconnected"), event] if missed > 0 else [event]
