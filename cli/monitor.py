"""`holoflow monitor`"""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..monitor import has_display
from ..rig import Event, HoloflowError
from ..rig.client import Connection
from .options import Keys


def monitor(
    where: Annotated[str, Argument(metavar="WHERE", help="The folder or address that a run printed, or a recording.")],
    keys: Keys = None,
    terminal: Annotated[bool, Option("--terminal", help="Show the health figures here, and open no window.")] = False,
) -> None:
    """Watch and control a run that is under way, or review a recording."""
    has_window, path = has_display() and not terminal, Path(where)
    if path.is_file() or path.suffix == ".h5":
        if not has_window:
            raise HoloflowError("Reviewing a recording needs a window: holoflow render and holoflow info need none")
        from ..monitor.app import review, run_window

        return run_window(lambda lifeline: review(path, lifeline), "alone")
    connection = Connection(where, keys)
    if not connection.status().stages:
        raise HoloflowError(f"{where} is a camera by itself: start holoflow live --attach {where} to see it")
    if not has_window:
        with suppress(KeyboardInterrupt):
            _watch_in_terminal(connection)
        return None
    from ..monitor.app import run_window, show

    return run_window(lambda lifeline: show(where, keys, where, Path.cwd(), lifeline), "alone")


def _watch_in_terminal(connection: Connection) -> None:
    from rich.live import Live

    from ..monitor import Health
    from ..monitor.panel import line, panel
    from .terminal import LOG_PERIOD_S

    health, logged_s = Health(), -float("inf")
    with Live(get_renderable=lambda: panel(health)) as live:
        for record in connection.records("status", "particles", "event"):
            health.take(record)
            if isinstance(record, Event) and record.is_for_people:
                print(record, flush=True)
            if not live.console.is_terminal and health.status and time.monotonic() - logged_s > LOG_PERIOD_S:
                logged_s = time.monotonic()
                print(line(health), flush=True)
            if health.status and health.status.state == health.status.stages.get("localiser") == "ended":
                return
