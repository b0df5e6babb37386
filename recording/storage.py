"""The user's storage choices, applied to a run's records on their way into the log."""

import math
from collections import deque
from dataclasses import replace

from pydantic import BaseModel

from ..rig import Detections, Event, Gap, Record, Setup, StampedFrame, Stored, frame_number, has_picture
from ..rig.commands import StartRecording, StopRecording
from .log import FLOOR_BYTES, Log

ENTRY_BYTES = 200  # about what a frame's index entries take


class Storage(BaseModel, frozen=True, extra="forbid"):
    """What the user wants stored, and the limits on the disk and on memory."""

    every: int = 1  # keep the pixels of the frames whose numbers are multiples of this; 0 keeps none
    standby: bool = False  # wait to be told to record
    buffer_s: float = 0  # how much a recording reaches back before it was started
    file_bytes: float = 16e9
    floor_bytes: float = FLOOR_BYTES
    backlog_bytes: int = 10**9
    metadata: dict[str, str] = {}


class StoragePolicy:
    """Decides which of a run's records reach the log, and buffers recent ones while it is not recording."""

    def __init__(self, log: Log, storage: Storage) -> None:
        self._log, self._storage = log, storage
        self._next = 0  # the number of the frame to come
        self._spans: list[tuple[float, float]] = [] if storage.standby else [(-math.inf, math.inf)]  # being recorded
        self._buffer: deque[tuple[float, StampedFrame | Gap | Detections]] = deque()
        self._passed: Gap | None = None  # the frames that have dropped out of the buffer
        self._ahead: deque[Detections] = deque()  # of their frames, which a slow disk has held up
        self._time_s = 0.0
        self._stored = self._seen = self._pixel_bytes = self._particle_bytes = 0

    @property
    def _is_recording(self) -> bool:
        return bool(self._spans) and self._spans[-1][1] == math.inf

    @property
    def stored(self) -> Stored:
        """What has been stored so far, and how many more frames the disk will take."""
        frame_bytes = ENTRY_BYTES + self._particle_bytes + self._pixel_bytes / (self._storage.every or math.inf)
        room_frames = int(self._log.room_bytes / frame_bytes) if self._seen else 0
        return Stored(self._stored, self._seen - self._stored, self._is_recording, self._log.file, room_frames)

    def take(self, record: Record) -> None:
        """Store, buffer or obey the next record of the run."""
        match record:
            case StampedFrame():
                self._seen, self._next, self._pixel_bytes = self._seen + 1, record.number + 1, record.pixels.nbytes
                self._time_s = record.number if record.time_s is None else record.time_s
                every = self._storage.every
                self._keep(record if every and record.number % every == 0 else record.left_out())
            case Gap():
                self._next = record.frame + record.count
                self._keep(record)
            case Detections():
                self._particle_bytes = record.particles.nbytes
                self._ahead.append(record)
            case Setup() | Event():
                self._log.write(record)
            case StartRecording() if not self._is_recording:
                self._start()
            case StopRecording() if self._is_recording:
                self._spans[-1] = self._spans[-1][0], self._next
                self._log.write(Event(self._next, "recording", "Recording stopped"))
        while self._ahead and self._ahead[0].frame < self._next:
            self._keep(self._ahead.popleft())

    def finish(self) -> None:
        """Account for the buffered frames, which will now never be stored."""
        self._expire(before_s=math.inf)
        self._log_passed()

    def _keep(self, record: StampedFrame | Gap | Detections) -> None:
        number = frame_number(record)
        if any(start <= number < stop for start, stop in reversed(self._spans)):
            self._log.write(record)
            self._stored += has_picture(record)
        elif not self._is_recording:
            self._buffer.append((self._time_s, record))
            self._expire(self._time_s - self._storage.buffer_s)

    def _expire(self, before_s: float) -> None:
        while self._buffer and self._buffer[0][0] <= before_s:
            match self._buffer.popleft()[1]:
                case StampedFrame(number):
                    passed = self._passed or Gap(number, 0, "not recording")
                    self._passed = replace(passed, count=passed.count + 1)
                case Gap() as gap:
                    self._log_passed()
                    self._log.write(gap)

    def _log_passed(self) -> None:
        if self._passed:
            self._log.write(self._passed)
        self._passed = None

    def _start(self) -> None:
        self._log_passed()
        self._log.roll()
        held = [record for _, record in self._buffer]
        self._buffer.clear()
        firsts = (frame_number(each) for each in held if not isinstance(each, Detections))
        self._spans.append((next(firsts, self._next), math.inf))
        self._log.write(Event(self._next, "recording", "Recording started"))
        for record in held:
            self._keep(record)
