"""Frame numbers and times that go on rising, however often the camera starts its own afresh."""

import math
import time

from ...rig import Event, Gap, StampedFrame
from .device import RawBuffer


class Stamper:
    def __init__(self) -> None:
        self.epoch = 0
        self._next: int | None = None
        self._id_offset = 0  # the numbers are the camera's own until it first resets them
        self._origin_s = math.nan  # on the camera's clock
        self._last_time_s = self._last_seen_s = 0.0
        self._outage_hz: float | None = None

    @property
    def next(self) -> int:
        return self._next or 0

    def interrupt(self, frame_rate_hz: float) -> None:
        """The camera is gone, and with it the frames that it would have taken at this rate."""
        self._outage_hz = None if math.isnan(self._origin_s) else frame_rate_hz

    def stamp(self, picture: RawBuffer) -> list[StampedFrame | Gap | Event]:
        if picture.pixels is None:  # its own number cannot be trusted
            number = picture.frame_id if self._next is None else self._next
            self._next = number + 1
            return [Gap(number, 1, "incomplete")]
        now_s, breaks = time.monotonic(), []
        clock_s = now_s if picture.clock_s is None else picture.clock_s
        if math.isnan(self._origin_s):
            self._origin_s = clock_s
        elif self._outage_hz is not None or clock_s - self._origin_s < self._last_time_s:
            self._origin_s = clock_s - (self._last_time_s + now_s - self._last_seen_s)
        if self._outage_hz is not None or picture.frame_id + self._id_offset < self.next:
            breaks = self._renumber(picture.frame_id, round((now_s - self._last_seen_s) * (self._outage_hz or 0)) - 1)
        number = picture.frame_id + self._id_offset
        self._next, self._outage_hz = number + 1, None
        self._last_time_s, self._last_seen_s = clock_s - self._origin_s, now_s
        return [
            *breaks,
            StampedFrame(number, self._last_time_s, picture.pixels, time.time(), picture.lines, self.epoch),
        ]

    def _renumber(self, frame_id: int, missed: int) -> list[Gap | Event]:
        number = self.next + max(missed, 0)
        self._id_offset = number - frame_id
        event = Event(number, "numbering", f"The camera counts this frame as {frame_id}", {"offset": self._id_offset})
        return [Gap(self.next, missed, "disconnected"), event] if missed > 0 else [event]
