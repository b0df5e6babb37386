"""Runs the live system for `demo`, `live` and `replay`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..monitor import has_display
from ..pipeline.stages import Plan, Supervisor
from ..recording import SUFFIXES, require_new
from ..rig import Record
from .terminal import Terminal, warn


def run(plan: Plan, observe: Callable[[Record], None] = lambda _: None) -> bool:
    """Run to the end or to Ctrl-C. Returns whether a window showed the run."""
    if plan.output:
        require_new(plan.output, SUFFIXES)
    print(f"Recording to {plan.output}" if plan.output else "This is a preview and records nothing: -o run.h5 records")
    if plan.monitor and not has_display():
        print("There is no display, so this runs in the terminal")
        plan = plan.model_copy(update={"monitor": False})

    with Supervisor(plan, warn) as supervisor, _stop_on_signal(supervisor), Terminal(plan.frames) as terminal:
        print(f"Publishing at {supervisor.run.address('particles')}. Ctrl-C stops.", flush=True)
        for record in supervisor:
            observe(terminal.show(record))
    if status := terminal.status:
        print(f"{terminal.summary}; {status.skipped} skipped, {status.lost} lost")
    if plan.output:
        print(f"Recorded {status.captured} frames to {plan.output}" if status else "No frame came, so no file was made")
    return plan.monitor and not supervisor.monitor_failed


@contextmanager
def _stop_on_signal(supervisor: Supervisor) -> Iterator[None]:
    """The first Ctrl-C lets the stages finish the frames under way. After a second, they get a few seconds at most."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        supervisor.stop()

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
