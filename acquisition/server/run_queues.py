"""The camera's side of one run: what is waiting for the localiser, the recorder and the supervisor."""

import time
from dataclasses import replace

from ...rig import Continuity, Event, Gap, Record, StampedFrame, Stored, has_picture
from ...rig.transport.protocol import Attach
from ...rig.transport.sockets import TICK_S
from .acknowledged_queue import AcknowledgedQueue

WARNING_PERIOD_S = 10


class RunQueues:
    def __init__(self, terms: Attach, lockstep_frames: float) -> None:
        """The first `lockstep_frames` frames each wait until the localiser has dealt with the one before."""
        self.terms, self._lockstep_frames = terms, lockstep_frames
        self.localiser, self.recorder, self.news = AcknowledgedQueue(), AcknowledgedQueue(), AcknowledgedQueue()
        self.captured = self.lost = self.offered = self.first_epoch = 0
        self.stored: Stored | None = None
        self.heard_s = time.monotonic()
        self.must_stop = self.is_closed = False
        self._continuity = Continuity()
        self._overflow: Gap | None = None
        self._warn_at_s = self.heard_s

    @property
    def is_drained(self) -> bool:
        return self.recorder.is_drained if self.terms.recorded else self.is_closed

    def is_ready(self) -> bool:
        """Whether to take the next frame. It waits a tick for that."""
        return self.offered > self._lockstep_frames or (
            self.localiser.wait_until(lambda: not self.localiser.bytes, TICK_S)
            and self.recorder.wait_until(self._has_room, TICK_S)
        )

    def jump(self) -> None:
        """The frames that a replay passes over are not lost."""
        self._continuity = Continuity()

    def put(self, record: Record) -> None:
        for each in [] if self.is_closed else self._continuity.follow(record):
            if isinstance(each, StampedFrame):
                self.first_epoch = self.first_epoch if self.offered else each.epoch
                self.captured += 1
            elif isinstance(each, Gap):
                self.captured, self.lost = self.captured + each.count, self.lost + each.count * each.is_loss
            elif isinstance(each, Event):
                self.news.put(each)
            if self.terms.recorded:
                self._record(each)
            if has_picture(each):
                self.offered += 1
                self.localiser.put(each, alone=True)
        if self.offered == self.terms.frames:
            self.close()

    def close(self) -> None:
        self._report_overflow()
        self.is_closed = True
        self.localiser.close()
        self.recorder.close()

    def _has_room(self) -> bool:
        return self.recorder.bytes < self.terms.backlog_bytes

    def _record(self, record: Record) -> None:
        """A camera cannot wait, so with the backlog full only the frame's number is kept."""
        if isinstance(record, StampedFrame) and not self._has_room() and self.offered > self._lockstep_frames:
            if time.monotonic() >= self._warn_at_s:
                self._warn_at_s = time.monotonic() + WARNING_PERIOD_S
                self.news.put(Event(record.number, "warning", "Frames are being lost: the disk is too slow"))
            gap = self._overflow or Gap(record.number, 0, "slow disk")
            self._overflow, self.lost = replace(gap, count=gap.count + 1), self.lost + 1
        else:
            self._report_overflow()
            self.recorder.put(record)

    def _report_overflow(self) -> None:
        if self._overflow:
            self.recorder.put(self._overflow)
        self._overflow = None
