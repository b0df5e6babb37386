"""The supervisor's sockets. They outlast every restart, so a subscriber never has to connect again."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from queue import Empty, Full, Queue

from ...rig import Detections, Event, HoloflowError, Rate, Record, Setup, StampedFrame, Status
from ...rig.commands import Command, Done, Report
from ...rig.transport.sockets import MESSAGE_BYTES, RESEND_S, TICK_S, Client, Publisher, Server
from ..measures import next_track
from .plan import RunFolder

WAITING_FOR_CALLER = 64  # localised frames; more would hold the localiser up
WAITING_FOR_RECORDER = 4096


class Relay:
    """Passes the localiser's results to the recorder, subscribers and the caller, and commands to the camera."""

    def __init__(self, run: RunFolder, over: threading.Event, opened: ExitStack) -> None:
        self.status = Status()
        self.localised = self.next_track = 0
        self._over, self._is_replay = over, bool(run.plan.replay)
        self._setup: Setup | None = None
        self._frame, self._delay_s, self._rate = -1, None, Rate()
        self._queue: Queue[tuple[Record, ...]] = Queue(WAITING_FOR_CALLER)
        self._publisher = opened.enter_context(Publisher(run.public))
        self._camera = opened.enter_context(Client(run.camera, "control"))
        self._recorder = run.plan.output and opened.enter_context(Client(run.inner, "log"))
        self._courier = opened.enter_context(ThreadPoolExecutor(max_workers=1))
        self._under_way: deque[Future[object]] = deque()
        self._servers = [
            opened.enter_context(Server(run.inner, "results", self._take, MESSAGE_BYTES).in_background()),
            opened.enter_context(Server(run.public, "control", self._control).in_background()),
        ]

    def __iter__(self) -> Iterator[Record]:
        while not (self._over.is_set() and self._queue.empty()):
            with suppress(Empty):
                yield from self._queue.get(timeout=TICK_S)

    @property
    def is_logged(self) -> bool:
        return all(each.done() for each in self._under_way.copy())

    def report(self, camera: Status, stages: dict[str, str], restarts: int) -> None:
        self.status = replace(
            camera,
            malformed=camera.malformed + sum(server.malformed for server in self._servers),
            localised=self.localised,
            localiser_hz=self._rate.hz,
            delay_s=self._delay_s,
            stages=stages,
            restarts=restarts,
        )
        self.show(self.status)

    def warn(self, text: str) -> None:
        self._log(event := Event(self.status.frame, "warning", text))
        self.show(event)

    def show(self, *records: Record) -> None:
        self._publisher.send(*records)
        while not self._over.is_set():
            with suppress(Full):
                return self._queue.put(records, timeout=TICK_S)
        return None

    def _take(self, *records: Record) -> list[Record]:
        """A setup if it has changed, a frame, and its detections."""
        match records:
            case [*setups, StampedFrame() as shot, Detections() as found] if (
                self._is_replay or found.frame > self._frame
            ):
                self._setup = next((each for each in setups if isinstance(each, Setup)), self._setup)
                self.next_track = next_track(found, self.next_track)
                self._frame, self.localised = found.frame, self.localised + 1
                self._delay_s = None if self._is_replay or shot.utc_s is None else time.time() - shot.utc_s
                self._rate.tick()
                self._log(*setups, found)
                self.show(*records)
            case [Setup() as setup, *_]:  # a restarted localiser has done the last frame again
                self._setup = setup
                self._log(setup)
                self.show(setup)
        while self._under_way and (self._under_way[0].done() or len(self._under_way) > WAITING_FOR_RECORDER):
            self._under_way.popleft().result()
        return [Done()]

    def _log(self, *records: Record) -> None:
        if recorder := self._recorder:
            self._under_way.append(self._courier.submit(recorder.ask, *records, give_up=lambda _: self._over.is_set()))

    def _control(self, *request: Record) -> list[Record]:
        match request:
            case [Report()]:
                return [self.status, *filter(None, [self._setup])]
            case [command] if isinstance(command, Command):
                if reply := self._camera.ask(command, give_up=lambda s: s > RESEND_S - 1 or self._over.is_set()):
                    return reply
                raise HoloflowError("The camera does not answer")
        raise HoloflowError("That is not a command")
