"""The camera's side of one run: what is waiting for the localiser, the recorder and the supervisor."""

import time
from dataclasses import replace

from ...rig import Continuity, Event, Gap, Record, StampedFrame, frame_number, has_picture
from ...rig.transport import IDLE_S, TICK_S, AcknowledgedQueue, Next
from .checkpoint import CameraFolder, Checkpoint

WARNING_PERIOD_S = 10


class RunQueues:
    """Counts a run's frames and queues them. With a `folder`, it saves its counts there at every record."""

    def __init__(self, counts: Checkpoint, lockstep_frames: float = 0, folder: CameraFolder | None = None) -> None:
        self.counts, self._lockstep_frames, self._folder = counts, lockstep_frames, folder
        self.localiser, self.recorder, self.events = AcknowledgedQueue(), AcknowledgedQueue(), AcknowledgedQueue()
        self.heard_s = time.monotonic()
        self.must_stop = self.is_closed = False
        self._continuity = Continuity()
        self._continuity.next = counts.position.next_frame
        self._overflow: Gap | None = None
        self._warn_at_s = self.heard_s
        self._save()

    @property
    def is_recorded(self) -> bool:
        """Whether frames are held for a recorder."""
        return self.counts.terms.recorded

    @property
    def is_drained(self) -> bool:
        """Whether the run has stopped, and its recorder has taken everything."""
        return self.recorder.is_drained if self.is_recorded else self.is_closed

    @property
    def lost(self) -> int:
        """The count of lost frames. Those that the recorder has logged include any that died with a stage."""
        with self.recorder.lock:
            logged = self.counts.stored.lost if self.counts.stored else 0
            waiting = self.recorder.lost + (self._overflow.count if self._overflow else 0)
            return self.counts.lost_unrecorded + logged + waiting

    def is_ready(self) -> bool:
        """Return whether to take the next frame, after waiting up to a tick for that."""
        return self.counts.offered > self._lockstep_frames or (
            self.localiser.wait_until(lambda: not self.localiser.bytes, TICK_S)
            and self.recorder.wait_until(self._has_room, TICK_S)
        )

    def add_recorder(self) -> None:
        """Hold all frames from now on for a recorder."""
        self.counts.terms = replace(self.counts.terms, recorded=True)
        if self._continuity.next is not None:
            self.put(Gap(self._continuity.next, 0, "not recording"))  # which tells it where the stream is

    def jump(self) -> None:
        """Say that a replay has moved, so that the frames it passed over do not count as lost."""
        self._continuity = Continuity()

    def put(self, record: Record) -> None:
        """Queue a record for the stages that need it."""
        with self.recorder.lock, self.localiser.lock:  # neither gets a frame that the checkpoint does not count
            for each in [] if self.is_closed else self._continuity.follow(record):
                self._count(each)
                if self.is_recorded:
                    self._record(each)
                if has_picture(each):
                    self.counts.offered += 1
                    self.localiser.put(each, alone=True)
                if isinstance(each, Event):
                    self.events.put(each)
            self._save()

    def feed_recorder(self, request: Next) -> list[Record]:
        """Take the recorder's acknowledgement and its figures, and return what it is to store next."""
        with self.recorder.lock:
            self.counts.stored, self.must_stop = request.stored, self.must_stop or request.stop
            return self.recorder.take(request.after, IDLE_S)

    def close(self) -> None:
        """Take no more frames."""
        self._report_overflow()
        self.is_closed = True
        self.localiser.close()
        self.recorder.close()

    def _count(self, record: Record) -> None:
        counts = self.counts
        if isinstance(record, StampedFrame):
            counts.first_epoch = counts.first_epoch if counts.offered else record.epoch
            counts.captured += 1
        elif isinstance(record, Gap):
            counts.captured += record.count
            counts.lost_unrecorded += record.count if record.is_loss and not self.is_recorded else 0
        if isinstance(record, StampedFrame | Gap) and self.is_recorded and counts.first_recorded is None:
            counts.first_recorded = frame_number(record)
        counts.position = counts.position.after(record)

    def _save(self) -> None:
        if self._folder:
            self._folder.checkpoint.write(self.counts)
        if self.counts.offered == self.counts.terms.frames:
            self.close()

    def _has_room(self) -> bool:
        return self.recorder.bytes < self.counts.terms.backlog_bytes

    def _record(self, record: Record) -> None:
        """A camera cannot wait, so with the backlog full only the frame's number is kept."""
        if isinstance(record, StampedFrame) and not self._has_room() and self.counts.offered > self._lockstep_frames:
            if time.monotonic() >= self._warn_at_s:
                self._warn_at_s = time.monotonic() + WARNING_PERIOD_S
                self.events.put(Event(record.number, "warning", "Frames are being lost: the disk is too slow"))
            gap = self._overflow or Gap(record.number, 0, "slow disk")
            self._overflow = replace(gap, count=gap.count + 1)
        else:
            self._report_overflow()
            self.recorder.put(record)

    def _report_overflow(self) -> None:
        if self._overflow:
            self.recorder.put(self._overflow)
        self._overflow = None
