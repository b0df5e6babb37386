"""Serves one source's frames: to any subscriber, and to the stages of one run at a time."""

import math
import time
from contextlib import ExitStack
from typing import Any, Protocol

from ...rig import Event, HoloflowError, Rate, Record, StampedFrame, Status, has_picture
from ...rig.commands import Command, Done, Note, Report, Seek, StartRecording, Step, Stop, StopRecording, TakeBackground
from ...rig.transport.endpoints import Endpoints
from ...rig.transport.lifeline import Lifeline
from ...rig.transport.protocol import Attach, Detach, FetchBackground, Next
from ...rig.transport.sockets import PATIENCE_S, RESEND_S, TICK_S, Publisher, Server
from .background_capture import BackgroundCapture
from .run_queues import RunQueues

IDLE_S = 0.1  # how long a request for a frame is held before it gets an empty reply


class RecordSource(Protocol):
    """A camera's driver, or a player."""

    @property
    def lockstep_frames(self) -> float: ...

    @property
    def state(self) -> Any: ...

    @property
    def settings(self) -> dict[str, Any]: ...

    def take(self) -> list[Record]: ...

    def obey(self, command: Command) -> None: ...

    def close(self) -> None: ...


class CameraServer:
    """The source is touched only by the thread that calls `serve`. Each stage's feed has a thread of its own."""

    def __init__(self, source: RecordSource, site: Endpoints, opened: ExitStack) -> None:
        self._source, self._backdrop, self._rate = source, BackgroundCapture(), Rate()
        self._run: RunQueues | None = None
        self._frame, self._failure = 0, ""
        self._settings: Event | None = None
        self._publisher = opened.enter_context(Publisher(site))
        self._servers = [opened.enter_context(Server(site, "control", self._control))]
        for name, handle in (("localiser", self._feed_localiser), ("recorder", self._feed_recorder)):
            self._servers.append(opened.enter_context(Server(site, name, handle).in_background()))

    def serve(self, lifeline: Lifeline, is_supervised: bool) -> None:
        """Until told to stop. Alone it streams all the time, and under a supervisor only for its run."""
        control = self._servers[0]
        while not (lifeline.stopping.is_set() or self._failure):
            run = self._run
            if run and not run.is_closed and (run.must_stop or self._source.state == "ended"):
                run.close()
            is_wanted = run.is_ready() if run and not run.is_closed else not is_supervised
            if is_wanted:
                self._take()
            control.serve(0 if is_wanted or (run and not run.is_closed) else TICK_S)
        if self._run:
            self._run.close()
        while (run := self._run) and time.monotonic() - run.heard_s < 2 * PATIENCE_S:
            if lifeline.abandoned.is_set() and run.is_drained:
                break
            control.serve()
        if self._failure:
            raise HoloflowError(self._failure)

    def _take(self) -> None:
        try:
            records = self._source.take()
        except HoloflowError as error:
            self._failure, records = str(error), []
        for record in records:
            for each in self._backdrop.follow(record) if isinstance(record, StampedFrame) else [record]:
                self._send(each)

    def _send(self, record: Record) -> None:
        if isinstance(record, StampedFrame) and has_picture(record):
            self._frame = record.number
            self._rate.tick()
        elif isinstance(record, Event) and record.kind == "camera":
            self._settings = record
        if self._run:
            self._run.put(record)
        if has_picture(record) or not isinstance(record, StampedFrame):
            self._publisher.send(record)

    def _control(self, *request: Record) -> list[Record]:
        match request:
            case [Attach() as terms]:
                self._attach(terms)
            case [Detach()]:
                self._run = None
            case [Next(after)]:
                return [*self._attached().news.take(after, most=100), self._status()]
            case [Report()]:
                return [self._status()]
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
        self._run = RunQueues(terms, self._source.lockstep_frames)
        if self._settings:
            self._run.put(self._settings)

    def _obey(self, command: Command) -> None:
        run, is_replay = self._run, math.isinf(self._source.lockstep_frames)
        is_recorded = bool(run and run.terms.recorded and not run.is_closed)
        match command:
            case StartRecording() | StopRecording() | Note() if not is_recorded:
                raise HoloflowError("Nothing is being recorded to: start the run with -o run.h5, and --standby to wait")
            case StartRecording() | StopRecording():
                self._attached().put(command)
            case Note(text):
                self._send(Event(self._frame, "note", text))
            case TakeBackground(frames) if not is_replay:
                self._backdrop.begin(frames)
            case Seek() | Step() if is_replay and is_recorded:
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
                return [self._status(), *filter(None, [self._backdrop.mean])]
        raise HoloflowError("That is not a request for frames")

    def _feed_recorder(self, *request: Record) -> list[Record]:
        match request:
            case [Next(after, stored, stop)]:
                run = self._attached()
                run.stored, run.must_stop = stored, run.must_stop or stop
                return run.recorder.take(after, IDLE_S)
        raise HoloflowError("That is not a request for frames")

    def _attached(self) -> RunQueues:
        if not (run := self._run):
            raise HoloflowError("The camera is serving no run: it may have been restarted")
        run.heard_s = time.monotonic()
        return run

    def _status(self) -> Status:
        run, state = self._run or RunQueues(Attach(), 0), self._source.state
        return Status(
            state="ended" if run.is_drained else "draining" if run.is_closed or state == "ended" else state,
            captured=run.captured,
            lost=run.lost,
            offered=run.offered,
            frame=self._frame,
            first_epoch=run.first_epoch,
            camera_hz=self._rate.hz,
            settings=self._source.settings,
            stored=run.stored,
            backlog_bytes=run.recorder.bytes,
            malformed=sum(server.malformed for server in self._servers),
            failure=self._failure,
        )
