"""Runs the live system for `demo`, `live` and `replay`."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

from ..monitor import has_display
from ..pipeline.live import Plan, Supervisor
from ..recording import SUFFIXES, Recording, require_new, room_bytes
from ..rig import HoloflowError, Record, Status, log_file, logger
from .flow_summary import FlowSummary
from .terminal import Terminal


def run(plan: Plan, total: int | None, observe: Callable[[Record], None] = lambda _: None) -> bool:
    """Run to the end or to Ctrl-C. Returns whether a window showed the run."""
    if plan.output:
        require_new(plan.output, SUFFIXES)
        room_bytes(plan.output, plan.storage.floor_bytes)
    else:
        print("This is a preview and records nothing: -o run.h5 records")
    if plan.monitor and not has_display():
        print("There is no display, so this runs in the terminal")
        plan = plan.model_copy(update={"monitor": False})

    with (
        _output_that_cannot_fail(),
        _no_trace_of_a_failed_replay(plan),
        FlowSummary() as flow,
        Supervisor(plan) as supervisor,
        _stop_on_signal(supervisor),
        Terminal(total, is_live=True) as terminal,
    ):
        print(f"The run is at {plan.listen or supervisor.run.folder}. Ctrl-C stops.", flush=True)
        logger.info("The run is at %s", plan.listen or supervisor.run.folder)
        if path := log_file():
            print(f"Its log is {path}", flush=True)
        for record in supervisor:
            observe(terminal.show(record))
            flow.take(record)
    status = terminal.status or Status()
    lost, outcome = status.lost, ""
    if supervisor.output and supervisor.output.exists():
        with Recording(supervisor.output, partial=True) as recording:
            account = recording.account()
        lost = max(lost, sum(account.lost.values()))  # a camera that died at the end has not reported its last frames
        outcome = f"Recorded to {supervisor.output}: {account}"
    elif supervisor.output and not (status.stored and status.stored.frames):
        outcome = "No frame was recorded, so no file was made"
    lines = [f"{terminal.summary}; {status.skipped} skipped, {lost} lost", flow.line(), outcome]
    with _output_that_cannot_fail():
        for line in filter(None, lines):
            logger.info(line)
            print(line)
    return plan.monitor and not supervisor.monitor_failed


class _UnfailingStream:
    """A text stream that goes to the null device once its terminal has closed or its reader has gone."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            logger.warning("The output is closed (%s), and the run goes on without it", error.strerror)
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)

    def flush(self) -> None:
        self.write("")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _output_that_cannot_fail() -> Iterator[None]:
    streams: Any = _UnfailingStream(sys.stdout), _UnfailingStream(sys.stderr)
    with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
        yield


@contextmanager
def _no_trace_of_a_failed_replay(plan: Plan) -> Iterator[None]:
    """Without particles, its file holds only copies of frames, and would be in the way of the next try."""
    try:
        yield
    except HoloflowError:
        if plan.replay and plan.output:
            with suppress(HoloflowError, OSError):
                with Recording(plan.output) as recording:
                    is_ours = recording.rig == plan.rig and recording.parts[-1].is_closed
                    parts = recording.parts if is_ours and not recording.detections else []
                for part in parts:
                    part.path.unlink()
        raise


@contextmanager
def _stop_on_signal(supervisor: Supervisor) -> Iterator[None]:
    """The first Ctrl-C lets the stages finish the frames under way. After a second, they are only stored."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        supervisor.stop()

    def hang_up(*_: object) -> None:
        if not supervisor.output:  # a recording outlasts its terminal
            supervisor.stop()

    handlers = {"SIGINT": stop, "SIGTERM": stop, "SIGBREAK": stop, "SIGHUP": hang_up}
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # as under nohup
        del handlers["SIGHUP"]
    earlier = {each: signal.signal(each, handlers[each.name]) for each in signal.Signals if each.name in handlers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
