"""A stage that is started again when it crashes or hangs."""

import math
import time
from collections.abc import Callable
from pathlib import Path

from .process import Process

LONGEST_PAUSE_S = 60  # before a restart; a stage that has lasted this long is restarted at once
STARTING_PATIENCES = 10  # a start has several long steps, each of which may take nearly the whole patience


class RestartPolicy:
    def __init__(self, start: Callable[[], Process], pulse: Path, patience_s: float) -> None:
        self._start, self._pulse, self._patience_s = start, pulse, patience_s
        self.state, self.restarts = "running", 0
        self._pause_s = 0.0
        self._launch()

    @property
    def has_lived(self) -> bool:
        return self._pulse.exists()

    def check(self) -> str | None:
        """Restart it if that is due. Returns why it has just failed, if it has; it then waits in "restarting"."""
        now_s = time.monotonic()
        if self.state == "restarting" and now_s >= self._restart_at_s:
            self.state, self.restarts = "running", self.restarts + 1
            self._launch()
        if self.state != "running":
            return None
        if (beat := self.has_lived and self._pulse.stat().st_mtime_ns) != self._beat:
            self._beat, self._beat_s = beat, now_s
        if not self.process.has_ended and now_s - self._beat_s < self._patience_s:
            return None
        failure = self.process.failure if self.process.has_ended else self._hang(now_s)
        self.end()
        if failure:
            is_fresh_trouble = self.process.was_killed or now_s - self._started_s > LONGEST_PAUSE_S
            self._pause_s = 0 if is_fresh_trouble else min(2 * self._pause_s or 0.5, LONGEST_PAUSE_S)
            self.state, self._restart_at_s = "restarting", now_s + self._pause_s
        return failure

    def end(self) -> None:
        self.state = "ended"
        self.process.end(grace_s=0)

    def _hang(self, now_s: float) -> str:
        failure = f"The {self.process.name} showed no sign of life for {self._patience_s:g} s"
        if now_s - self._started_s < STARTING_PATIENCES * self._patience_s:  # it may only be slow to get going
            self._patience_s *= 2
        return failure

    def _launch(self) -> None:
        self.process = self._start()
        self._started_s = self._beat_s = time.monotonic()
        self._beat: int | None = None
        self._restart_at_s = math.inf
