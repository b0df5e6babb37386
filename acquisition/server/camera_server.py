"""Serves one source's frames: to any subscriber, and to the stages of one run at a time."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack

from ...rig import Event, HoloflowError, Rate, Record, StampedFrame, Status, at_full_scale, has_picture, thinned
from ...rig.commands import (
    Command,
    Done,
    FetchFrame,
    Note,
    Report,
    Seek,
    SetDepths,
    StartRecording,
    Step,
    Stop,
    StopRecording,
    TakeBackground,
)
from ...rig.processes import Lifeline
from ...rig.transport import (
    CAMERA_SOCKETS,
    IDLE_S,
    PATIENCE_S,
    RESEND_S,
    TICK_S,
    AddRecorder,
    Attach,
    Detach,
    Endpoints,
    FetchBackground,
    Next,
    Publisher,
    Server,
)
from .background_capture import BackgroundCapture
from .checkpoint import CameraFolder, Checkpoint
from .run_queues import RunQueues
from .sources import RecordSource


class CameraServer:
    """The source is touched only by the thread that calls `serve`. Each stage's queue has a thread of its own.

    It carries on the stream and the run whose checkpoint it finds in `folder`. A standalone camera streams all the
    time, and any other only for its run.
    """

    def __init__(self, source: RecordSource, folder: CameraFolder, opened: ExitStack, is_standalone: bool) -> None:
        self._source, self._folder, self._is_standalone, self._rate = source, folder, is_standalone, Rate()
        self._is_replay = math.isinf(source.lockstep_frames)
        self._background = BackgroundCapture(folder.background())
        checkpoint = folder.checkpoint.read() or Checkpoint(is_attached=False)
        self._run = RunQueues(checkpoint, source.lockstep_frames, folder) if checkpoint.is_attached else None
        self._position, self._failure = checkpoint.position, ""
        self._newest: StampedFrame | None = None
        self._frame = (self._position.next_frame or 1) - 1
        self._settings: Event | None = None
        endpoints = Endpoints.find(folder.path, names=CAMERA_SOCKETS)
        self._publisher = opened.enter_context(Publisher(endpoints))
        self._servers = [opened.enter_context(Server(endpoints, "control", self._control))]
        for name, handle in (("localiser", self._feed_localiser), ("recorder", self._feed_recorder)):
            self._servers.append(opened.enter_context(Server(endpoints, name, handle).in_background()))
        if is_standalone and checkpoint.is_attached:  # of a run's own camera, its supervisor says this
            self._send(Event(self._frame, "warning", "The camera process has failed, and has been restarted."))

    def serve(self, lifeline: Lifeline, on_progress: Callable[[], None]) -> None:
        """Serve until the process that started this one lets go."""
        control = self._servers[0]
        while not (lifeline.abandoned.is_set() or self._failure):
            on_progress()
            run = self._run
            if run and not run.is_closed and (run.must_stop or self._source.state == "ended"):
                run.close()
            is_wanted = run.is_ready() if run and not run.is_closed else self._is_standalone
            if is_wanted:
                self._take()
            control.serve(0 if is_wanted or (run and not run.is_closed) else TICK_S)
        if self._run:
            self._run.close()
        while (run := self._run) and time.monotonic() - run.heard_s < 2 * PATIENCE_S:
            if lifeline.abandoned.is_set() and run.is_drained and not self._is_standalone:  # its run must hear the end
                break
            on_progress()
            control.serve()
        if self._failure:
            raise HoloflowError(self._failure)

    def _take(self) -> None:
        try:
            records = self._source.take()
        except HoloflowError as error:
            self._failure, records = str(error), []
        for record in records:
            before = self._background.mean
            followed = self._background.follow(record) if isinstance(record, StampedFrame) else [record]
            if self._background.mean and self._background.mean is not before:
                self._folder.save_background(self._background.mean)
            for each in followed:
                self._send(each)

    def _send(self, record: Record) -> None:
        if isinstance(record, StampedFrame) and has_picture(record):
            self._newest, self._frame = record, record.number
            self._rate.tick()
        elif isinstance(record, Event) and record.kind == "camera":
            self._settings = record
        self._position = self._position.after(record)
        if self._run:
            self._run.put(record)
        elif self._is_standalone:
            self._save_position()
        if has_picture(record) or not isinstance(record, StampedFrame):
            self._publisher.send(record)

    def _save_position(self) -> None:
        self._folder.checkpoint.write(Checkpoint(is_attached=False, position=self._position))

    def _control(self, *request: Record) -> list[Record]:
        match request:
            case [Attach() as terms]:
                self._attach(terms)
            case [AddRecorder()]:
                self._add_recorder(self._attached())
            case [Detach()]:
                self._run = None
                self._save_position()
            case [Next(after)]:
                return [*self._attached().events.take(after, most=100), self._status()]
            case [Report()]:
                return [self._status()]
            case [FetchFrame(other_than)]:
                return [self._newest if self._newest and self._newest.number != other_than else Done()]
            case [Stop()]:
                self._attached().close()
            case [command] if isinstance(command, Command):
                self._obey(command)
            case _:
                raise HoloflowError("That is not a command")
        return [Done(self._source.settings)]

    def _attach(self, terms: Attach) -> None:
        if self._run and time.monotonic() - self._run.heard_s < RESEND_S:
            raise HoloflowError("This camera is serving another run")
        folder = None if self._is_replay else self._folder  # a replay is never restarted
        self._run = RunQueues(Checkpoint(terms=terms, position=self._position), self._source.lockstep_frames, folder)
        self._repeat_settings()

    def _add_recorder(self, run: RunQueues) -> None:
        if not run.is_recorded:
            run.add_recorder()
            self._repeat_settings()
        run.put(StartRecording())

    def _repeat_settings(self) -> None:
        if self._settings:
            self._attached().put(self._settings)

    def _obey(self, command: Command) -> None:
        run = self._run
        is_recorded = bool(run and run.is_recorded and not run.is_closed)
        match command:
            case StartRecording() | StopRecording() | Note() if not is_recorded:
                raise HoloflowError("Nothing is being recorded to: start a recording, or start the run with -o run.h5")
            case StartRecording() | StopRecording():
                self._attached().put(command)
            case SetDepths():
                raise HoloflowError("A camera has no depths: give this command to its run")
            case Note(text):
                self._send(Event(self._frame, "note", text))
            case TakeBackground(frames) if not self._is_replay:
                self._background.begin(frames)
            case Seek() | Step() if self._is_replay and is_recorded:
                raise HoloflowError("A replay that is being recorded can only be paused and played")
            case _:
                self._source.obey(command)
                if run and isinstance(command, Seek | Step):
                    run.jump()

    def _feed_localiser(self, *request: Record) -> list[Record]:
        match request:
            case [Next(after)]:
                return self._attached().localiser.take(after, IDLE_S)
            case [FetchBackground()]:
                return [self._status(), *filter(None, [self._background.mean])]
        raise HoloflowError("That is not a request for frames")

    def _feed_recorder(self, *request: Record) -> list[Record]:
        match request:
            case [Next() as acknowledgement]:
                return self._attached().feed_recorder(acknowledgement)
        raise HoloflowError("That is not a request for frames")

    def _attached(self) -> RunQueues:
        if not (run := self._run):
            raise HoloflowError("The camera is serving no run: it may have been restarted")
        run.heard_s = time.monotonic()
        return run

    def _status(self) -> Status:
        run, state = self._run or RunQueues(Checkpoint()), self._source.state
        return Status(
            state="ended" if run.is_drained else "draining" if run.is_closed or state == "ended" else state,
            captured=run.counts.captured,
            lost=run.lost,
            offered=run.counts.offered,
            frame=self._frame,
            first_epoch=run.counts.first_epoch,
            camera_hz=self._rate.hz,
            settings=self._source.settings,
            stored=run.counts.stored,
            backlog_bytes=run.recorder.bytes,
            malformed=sum(server.malformed for server in self._servers),
            failure=self._failure,
            saturated=float(at_full_scale(thinned(self._newest.pixels)).mean()) if self._newest else None,
            background_frames_left=self._background.frames_left,
        )
