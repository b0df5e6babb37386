"""The recorder process: every frame from the camera, and all that the localiser finds, into the recording.

It acknowledges a record only once it has dealt with it, so a restarted recorder is sent whatever the last one held.
"""

import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from ...recording import Logged, ResumableLog, StoragePolicy, from_frame
from ...rig import Detections, Gap, Record, StampedFrame, Stored, frame_number
from ...rig.processes import Heartbeat, Lifeline, StateFile, run_stage
from ...rig.transport import TICK_S, Client, Next
from .plan import RunFolder


class RecorderState(BaseModel):
    """What a recorder has acknowledged. It is saved at every frame, for the next recorder."""

    stored: Stored
    next_frame: int | None = None


class _WatchedLog(ResumableLog):
    """Each write counts as progress, since a single command may have a long buffer stored."""

    heartbeat: Heartbeat

    def write(self, record: Logged) -> None:
        super().write(record)
        self.heartbeat.progress()


class Recorder:
    """Stores each frame number of the run exactly once, as a frame or in a gap. Two threads may use it."""

    def __init__(self, run: RunFolder, log: ResumableLog) -> None:
        self._run, self._file = run, StateFile(run.folder / "recorder.json", RecorderState)
        self._changed, self._has_all_frames = threading.Condition(), False
        is_waiting = run.plan.storage.standby or not run.plan.output
        earlier = self._file.read()
        self._earlier = (earlier or RecorderState(stored=Stored(recording=not is_waiting))).stored
        self._next, self._lost = earlier and earlier.next_frame, self._earlier.lost
        self._policy = StoragePolicy(log, run.plan.storage.model_copy(update={"standby": not self._earlier.recording}))
        self._since_utc_s = self._earlier.since_utc_s
        if earlier:
            log.resume()
        if self._next is not None:
            first = self._first_recorded(self._next) if log.next_frame is None else log.next_frame
            # While recording, all is on disk before it is acknowledged. So what died with the last one was unwanted.
            log.write(Gap(first, self._next - first, "not recording" if is_waiting or log.next_frame else "restart"))
            self._policy.take(Gap(self._next, 0, "restart"))  # which tells it where the stream is
        self._save()

    def take_from_camera(self, records: Iterable[Record]) -> None:
        """Store frames, gaps and events, and obey commands."""
        with self._changed:
            for record in records:
                if isinstance(record, StampedFrame | Gap):
                    self._account_up_to(frame_number(record))
                    self._take_numbered(record)
                else:
                    self._policy.take(record)
                self._save()
            self._changed.notify_all()

    def take_result(self, record: Record) -> None:
        """Store a setup, a warning or detections. Detections wait for their frame, which a slow disk may hold up."""
        with self._changed:
            if isinstance(record, Detections):
                self._changed.wait_for(lambda: self._has_all_frames or record.frame < (self._next or 0))
            self._policy.take(record)

    def end_frames(self) -> None:
        """Log as lost whatever the camera took and never sent."""
        with self._changed:
            checkpoint = self._run.camera_folder.checkpoint.read()
            if checkpoint and checkpoint.position.next_frame:
                self._account_up_to(checkpoint.position.next_frame)
                self._save()

    def release_results(self) -> None:
        """Let detections wait no longer for frames."""
        with self._changed:
            self._has_all_frames = True
            self._changed.notify_all()

    def finish(self) -> None:
        """Account for the frames that were only buffered."""
        self._policy.finish()

    def _first_recorded(self, otherwise: int) -> int:
        checkpoint = self._run.camera_folder.checkpoint.read()
        return checkpoint.first_recorded if checkpoint and checkpoint.first_recorded is not None else otherwise

    def _account_up_to(self, number: int) -> None:
        """The camera's stream has no holes, so any before `number` held frames that died with a camera process."""
        first = self._first_recorded(number) if self._next is None else self._next
        self._take_numbered(Gap(first, number - first, "restart"))

    def _take_numbered(self, record: StampedFrame | Gap) -> None:
        new = record if self._next is None else from_frame(record, self._next)
        if isinstance(new, StampedFrame):
            self._next = new.number + 1
        elif isinstance(new, Gap):
            self._next, self._lost = new.frame + new.count, self._lost + (new.count if new.is_loss else 0)
        if new:
            self._policy.take(new)

    def _save(self) -> None:
        own, earlier = self._policy.stored, self._earlier
        self._since_utc_s = (self._since_utc_s or time.time()) if own.recording else None
        self.stored = replace(
            own,
            frames=earlier.frames + own.frames,
            left_out=earlier.left_out + own.left_out,
            lost=self._lost,
            since_utc_s=self._since_utc_s,
        )
        self._file.write(RecorderState(stored=self.stored, next_frame=self._next))


def record(lifeline: Lifeline) -> None:
    """Record the run whose folder is the first argument to the file that is the second."""
    run, abandoned, has_failed = RunFolder.of_this_stage(), lifeline.abandoned, threading.Event()
    heartbeat, storage = Heartbeat(run.heartbeat("recorder")), run.plan.storage
    log = _WatchedLog(Path(sys.argv[2]), run.present_rig(), storage.metadata, storage.file_bytes, storage.floor_bytes)
    log.heartbeat = heartbeat

    def follow_supervisor() -> None:
        with Client(run.inner, "log") as supervisor:
            for results in supervisor.follow(Next, abandoned):
                if has_failed.is_set():
                    return
                for result in results:
                    recorder.take_result(result)

    def note_progress() -> None:
        if results.done():
            results.result()
        recorder.take_from_camera([])  # it waits if the other thread hangs in a write
        heartbeat.progress()

    with log, Client(run.camera, "recorder") as camera, ThreadPoolExecutor(max_workers=1) as thread:
        recorder = Recorder(run, log)
        results = thread.submit(follow_supervisor)
        try:
            for records in camera.follow(
                lambda after: Next(after, recorder.stored, abandoned.is_set()), abandoned, note_progress
            ):
                recorder.take_from_camera(records)
                note_progress()
            recorder.end_frames()
        except BaseException:
            has_failed.set()
            raise
        finally:
            recorder.release_results()
        while wait([results], TICK_S).not_done:
            note_progress()
        results.result()
        recorder.finish()


if __name__ == "__main__":
    run_stage(record, "vital")
