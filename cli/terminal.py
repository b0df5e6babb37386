"""What the user sees while frames are being localised."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Column

from ..monitor import Health, duration, panel
from ..pipeline.measures import was_counted
from ..pipeline.notes import Notes
from ..rig import Detections, Event, Record, Setup, Status

LOG_PERIOD_S = 5  # between lines of progress, where there is no terminal to draw a bar on


def say(line: str) -> None:
    """Print a line at once, even into a pipe."""
    print(line, flush=True)


def warn(line: str) -> None:
    """Print a line on standard error."""
    print(line, file=sys.stderr)


@contextmanager
def resumable() -> Iterator[None]:
    """A queueing system's SIGTERM stops the job as Ctrl-C does, so that it clears up after itself."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        warn("Stopped. The same command resumes.")
        raise
    finally:
        signal.signal(signal.SIGTERM, earlier)


class _Bar(Progress):
    health: Health | None = None

    def get_renderables(self) -> Iterator[RenderableType]:
        if self.health:
            yield panel.panel(self.health)
        yield from super().get_renderables()


class Terminal:
    """Shows a progress bar, with the device and the localiser's notes above it, and a live run's health."""

    def __init__(self, total: int | None, is_live: bool = False) -> None:
        self._is_live, self._recording_shown, self._line = is_live, "", "Starting"
        self.frames = self.particles = self._counted = 0
        self.status: Status | None = None
        self._notes, self._setup_shown, self._logged_s = Notes(), "", time.monotonic()
        console = Console(stderr=True)
        clock = TimeRemainingColumn() if total else TimeElapsedColumn()
        figures = TextColumn("{task.description}", table_column=Column())  # a plain column wraps in a narrow terminal
        columns = BarColumn(bar_width=16, table_column=Column(no_wrap=True)), clock, figures
        self._bar = _Bar(
            *columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
        )
        self._bar.health = self._health = Health() if is_live else None
        self._task = self._bar.add_task(self._line, total=total)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
        for line in [] if error_type else self._notes.summary():
            warn(f"Note: {line}")

    def show(self, record: Record) -> Record:
        """Show what is new in a record, and return it, so that this can sit in the middle of a stream."""
        if self._health:
            self._health.take(record)
        if isinstance(record, Setup):
            line = f"Localising on {record.device}. Background: {record.background_kind}"
            if line != self._setup_shown:
                self._setup_shown = line
                say(line)
        elif isinstance(record, Status):
            self.status = record
            self._tell_recording(record)
            self._redraw()
        elif isinstance(record, Detections):
            self.frames, self.particles = self.frames + 1, self.particles + len(record.particles)
            self._counted += was_counted(record, usual_count=0)  # a replay's frame may have been skipped live
            self._line = f"Frame {record.frame}: {len(record.particles)} particles"
            self._redraw()
        elif isinstance(record, Event) and self._is_live and record.is_for_people and record.kind != "input":  # a note
            print(record, file=sys.stderr if record.kind == "warning" else sys.stdout, flush=True)
        for line in self._notes.news(record):
            warn(line)
        return record

    def count(self, frames: int) -> None:
        """Show the progress of work that gives no records."""
        self.frames, self._line = frames, f"Frames done: {frames}"
        self._redraw()

    def _tell_recording(self, status: Status) -> None:
        if not (status.stored and status.disk_left_s):
            return
        line = f"Recording to {status.stored.file}" if status.stored.recording else "Not recording"
        if line != self._recording_shown:
            self._recording_shown = line
            say(f"{line}. The disk will last about {duration(status.disk_left_s)}.")

    def _redraw(self) -> None:
        self._bar.update(self._task, completed=self.frames + (self.status or Status()).skipped, description=self._line)
        if self._bar.disable and time.monotonic() - self._logged_s > LOG_PERIOD_S:
            self._logged_s = time.monotonic()
            say(f"{self._line}. {panel.line(self._health)}" if self._health else self._line)

    @property
    def summary(self) -> str:
        """One sentence on how many frames and particles there were."""
        frames = f"{self.frames} frame{'s' * (self.frames != 1)}"
        return f"Localised {frames}, with {self.particles / max(self._counted, 1):.1f} particles a frame"
