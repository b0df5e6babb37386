"""A stage's process, which is watched for progress and started again when it dies or freezes."""

import math
import time
from collections.abc import Callable
from pathlib import Path

from .child import ChildProcess
from .heartbeat import Beat
from .state_file import StateFile

WATCH_PERIOD_S = 0.1  # between two checks
VITAL_PATIENCE_S = 10  # for the camera and the recorder, whose silence costs frames
LONG_STEPS = 10  # patiences that a stage may spend on one step while it beats: compiling, estimating or simulating
ALARM_S = 3  # without progress, after which a stage counts as frozen
STARTING_S = 30  # the least that a start may take: imports on a busy computer, and the search for a camera
HURRIED_S = 5  # all the patience that is left once the run is stopping
LONGEST_PAUSE_S = 60  # before a restart; a stage that has lasted this long is restarted at once
LONGEST_CHECK_S = 1  # a longer time between two checks is the supervisor's own sleep, and not the stage's silence
MOST_ALLOWANCE = 16
PREPARING = ("starting", "estimating")


class Stage:
    """A stage is killed if it is silent for `patience_s`, or beats but spends `step_patiences` times that on a step.

    `state` is "starting", "running", "frozen", "restarting" or "ended".
    """

    def __init__(
        self, start: Callable[[], ChildProcess], heartbeat: Path, patience_s: float, step_patiences: float = 1
    ) -> None:
        self._start, self._heartbeat = start, StateFile(heartbeat, Beat)
        self._patience_s, self._step_patiences = patience_s, step_patiences
        self.restarts, self.has_worked = 0, False
        self._pause_s, self._allowance = 0.0, 1
        self._launch()

    def check(self, is_hurried: bool = False) -> str | None:
        """Restart it if that is due. Return why it has just failed, if it has; it then waits in "restarting"."""
        now_s = time.monotonic()
        if self.state == "restarting" and now_s >= self._restart_at_s and self.process.has_ended:
            self.restarts += 1
            self._launch()
        if self.state in ("restarting", "ended"):
            return None
        self._listen(now_s)
        if self.process.has_ended:
            failure = self.process.failure
        elif not (failure := self._stall(is_hurried)):
            return None
        self.end()
        if failure:
            is_fresh_trouble = self.process.was_killed or now_s - self._started_s > LONGEST_PAUSE_S
            longest_s = min(LONGEST_PAUSE_S, self._patience_s / 2)
            self._pause_s = 0 if is_fresh_trouble else min(2 * self._pause_s or 0.5, longest_s)
            self.state, self._restart_at_s = "restarting", now_s + self._pause_s
        return failure

    def end(self, grace_s: float = 0) -> None:
        """End the stage for good, and kill it if it has not finished within `grace_s`."""
        self.state = "ended"
        self.process.end(grace_s)

    def _listen(self, now_s: float) -> None:
        self.process.log_output()
        beat = self._heartbeat.read() or self.beat
        self._silent_s = self._silent_s + min(now_s - self._checked_s, LONGEST_CHECK_S) if beat == self.beat else 0.0
        self.beat, self._checked_s = beat, now_s
        is_starting = beat.activity == "starting"
        self.has_worked = self.has_worked or not is_starting
        if beat.count and max(self._silent_s, 0 if is_starting else self._step_s) > ALARM_S:
            self.state = "frozen"
        else:
            self.state = "starting" if is_starting else "running"

    @property
    def _step_s(self) -> float:
        """The present step's time, on the scale of the patience. Long steps raise no alarm where they are expected."""
        return self.beat.busy_s if self._step_patiences == 1 else 0.0

    def _stall(self, is_hurried: bool) -> str | None:
        is_preparing, limit_s = self.beat.activity in PREPARING, self._patience_s
        if self.beat.activity == "starting":
            limit_s = max(limit_s, STARTING_S)
        limit_s *= self._allowance if is_preparing else 1
        if is_hurried and self.state == "frozen":
            limit_s = min(limit_s, HURRIED_S)
        if self._silent_s > limit_s:
            failure = f"The {self.process.name} showed no sign of life for {limit_s:g} s"
        elif self.beat.busy_s > limit_s * self._step_patiences:
            failure = f"The {self.process.name} made no progress for {self.beat.busy_s:.0f} s"
        else:
            return None
        # A first step may only need longer, in a library that keeps it from beating. A later one has frozen.
        if is_preparing and self.beat.activity not in self.beat.done:
            self._allowance = min(2 * self._allowance, MOST_ALLOWANCE)
        return failure

    def _launch(self) -> None:
        self._heartbeat.path.unlink(missing_ok=True)
        self.process = self._start()
        self.state, self.beat = "starting", Beat()
        self._started_s = self._checked_s = time.monotonic()
        self._silent_s, self._restart_at_s = 0.0, math.inf
