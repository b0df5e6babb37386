"""How a stage shows its supervisor that it is alive, what it is doing, and for how long it has been at it."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from .state_file import StateFile

PERIOD_S = 0.25


class Beat(BaseModel, frozen=True):
    """One sign of life. `busy_s` is the time since the stage last made progress."""

    count: int = 0
    activity: str = "starting"
    busy_s: float = 0.0
    done: frozenset[str] = frozenset()  # the activities of which this process has finished a step


class Heartbeat:
    """Beats from a thread of its own, so that a long step differs from a frozen process."""

    def __init__(self, path: Path) -> None:
        self._file, self._step = StateFile(path, Beat), Beat()
        threading.Thread(target=self._beat, daemon=True).start()

    def progress(self, activity: str = "running") -> None:
        """Say that the last step is done, and that a step of this activity begins."""
        self._step = Beat(activity=activity, done=self._step.done | {self._step.activity})

    def _beat(self) -> None:
        count, step, busy_s = 0, self._step, 0.0
        while True:
            # Periods are counted, so that the time for which the computer slept is not taken for a long step.
            busy_s, step = (busy_s + PERIOD_S if step is self._step else 0.0), self._step
            count += 1
            with suppress(OSError):  # a missed beat does no harm
                self._file.write(step.model_copy(update={"count": count, "busy_s": busy_s}))
            time.sleep(PERIOD_S)
