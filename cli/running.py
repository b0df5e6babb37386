"""Runs the live system for `demo`, `live` and `replay`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ..monitor import has_display
from ..pipeline.live import Plan, Supervisor
from ..recording import SUFFIXES, Recording, require_new, room_bytes
from ..rig import HoloflowError, Record, Status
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
        _no_trace_of_a_failed_replay(plan),
        FlowSummary() as flow,
        Supervisor(plan) as supervisor,
        _stop_on_signal(supervisor),
        Terminal(total, is_live=True) as terminal,
    ):
        print(f"The run is at {plan.listen or supervisor.run.folder}. Ctrl-C stops.", flush=True)
        for record in supervisor:
            observe(terminal.show(record))
            flow.take(record)
    status = terminal.status or Status()
    print(f"{terminal.summary}; {status.skipped} skipped, {status.lost} lost")
    if line := flow.line():
        print(line)
    if plan.output and plan.output.exists():
        with Recording(plan.output) as recording:
            print(f"Recorded to {plan.output}: {recording.account()}")
    elif plan.output:
        print("No frame was recorded, so no file was made")
    return plan.monitor and not supervisor.monitor_failed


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

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
