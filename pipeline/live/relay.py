"""The supervisor's sockets. They outlast every restart, so a subscriber never has to connect again."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

from ...rig import Detections, Event, HoloflowError, Rate, Record, Setup, StampedFrame, Status, logger
from ...rig.commands import Command, Done, FetchFrame, Report
from ...rig.transport import IDLE_S, MESSAGE_BYTES, RESEND_S, TICK_S, AcknowledgedQueue, Client, Next, Publisher, Server
from ..measures import next_track
from .plan import RunFolder

# Beyond either of these, the localiser is held up.
WAITING_FOR_CALLER = 64  # localised frames and reports
WAITING_FOR_RECORDER_BYTES = 2**29


class Relay:
    """Passes the localiser's results to the recorder, subscribers and the caller, and commands to the camera.

    `intercept` sees each command first, and returns what the camera is to be asked in its place, if anything.
    """

    def __init__(
        self, run: RunFolder, over: threading.Event, opened: ExitStack, intercept: Callable[[Command], Record | None]
    ) -> None:
        self.status, self.is_recorded = Status(), False
        self.localised = self.next_track = 0
        self.for_recorder = AcknowledgedQueue()
        self._over, self._intercept, self._is_replay = over, intercept, bool(run.plan.replay)
        self._setup: Setup | None = None
        self._settings: Event | None = None
        self._frame, self._delay_s, self._rate = -1, None, Rate()
        self._for_caller: SimpleQueue[tuple[Record, ...]] = SimpleQueue()
        self._publisher = opened.enter_context(Publisher(run.public))
        self._camera = opened.enter_context(Client(run.camera, "control"))
        self._servers = [
            opened.enter_context(Server(run.inner, "results", self._take, MESSAGE_BYTES).in_background()),
            opened.enter_context(Server(run.inner, "log", self._feed_recorder).in_background()),
            opened.enter_context(Server(run.public, "control", self._control).in_background()),
        ]

    def __iter__(self) -> Iterator[Record]:
        while not (self._over.is_set() and self._for_caller.empty()):
            with suppress(Empty):
                yield from self._for_caller.get(timeout=TICK_S)

    def report(self, status: Status, is_last: bool) -> None:
        """Complete a status with the localiser's figures, and publish it. A caller that lags misses some."""
        self.status = replace(
            status,
            malformed=status.malformed + sum(server.malformed for server in self._servers),
            frame=self._frame if self._is_replay and self.localised else status.frame,  # a player reads ahead
            localised=self.localised,
            localiser_hz=self._rate.hz,
            delay_s=self._delay_s if status.stages.get("localiser") == "running" else None,
            setup_frame=self._setup.frame if self._setup else None,
        )
        self._publisher.send(self.status)
        if is_last or self._for_caller.qsize() < WAITING_FOR_CALLER // 2:
            self._for_caller.put((self.status,))

    def tell(self, event: Event) -> None:
        """Log and show an event without recording it."""
        if event == self._settings:  # the camera repeats them for a recording that starts in a preview
            return
        logger.log(logging.WARNING if event.kind == "warning" else logging.INFO, "%s", event)
        self._settings = event if event.kind == "camera" else self._settings
        self._show(event)

    def warn(self, text: str) -> None:
        """Record, log and show a warning of the supervisor's own."""
        self._record(event := Event(self.status.frame, "warning", text))
        self.tell(event)

    def add_recorder(self) -> None:
        """Give a new recorder what is in force, with which each file of a recording begins."""
        self._record(*filter(None, [self._settings]))  # a first recorder has these from the camera
        self.is_recorded = True
        self._record(*filter(None, [self._setup]))

    def _show(self, *records: Record) -> None:
        self._publisher.send(*records)
        self._for_caller.put(records)

    def _record(self, *records: Record) -> None:
        for record in records if self.is_recorded else ():
            self.for_recorder.put(record)

    def _take(self, *records: Record) -> list[Record]:
        """Take a setup if it has changed, a frame, and its detections."""
        match records:
            case [*setups, StampedFrame() as frame, Detections() as found] if (
                self._is_replay or found.frame > self._frame
            ):
                self._setup = next((each for each in setups if isinstance(each, Setup)), self._setup)
                self.next_track = next_track(found, self.next_track)
                self._frame, self.localised = found.frame, self.localised + 1
                self._delay_s = None if self._is_replay or frame.utc_s is None else time.time() - frame.utc_s
                self._rate.tick()
                self._record(*setups, found)
                self._show(*records)
            case [Setup() as setup, *_]:  # a restarted localiser has done the last frame again
                self._setup = setup
                self._record(setup)
                self._show(setup)
        while self._for_caller.qsize() > WAITING_FOR_CALLER or self.for_recorder.bytes > WAITING_FOR_RECORDER_BYTES:
            if self._over.wait(TICK_S):
                break
        return [Done()]

    def _feed_recorder(self, *request: Record) -> list[Record]:
        match request:
            case [Next(after)]:
                return self.for_recorder.take(after, IDLE_S)
        raise HoloflowError("That is not a request for results")

    def _control(self, *request: Record) -> list[Record]:
        match request:
            case [Report()]:
                return [self.status, *filter(None, [self._setup])]
            case [command] if isinstance(command, Command):
                if not isinstance(command, FetchFrame):
                    logger.info("Command: %s", command)
                forwarded = self._intercept(command)
                return self._ask_camera(forwarded) if forwarded else [Done(self.status.settings)]
        raise HoloflowError("That is not a command")

    def _ask_camera(self, request: Record) -> list[Record]:
        def give_up(waited_s: float) -> bool:
            is_in_vain = isinstance(request, FetchFrame) and self.status.state == "silent"
            return waited_s > RESEND_S - 1 or is_in_vain or self._over.is_set()

        if reply := self._camera.ask(request, give_up=give_up):
            return reply
        raise HoloflowError("The camera does not answer")
