"""A stage's process, as the supervisor sees it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ...rig import HoloflowError
from ...rig.transport.lifeline import GRACE_S, USER_ERROR

KILLED = -9  # by the user, or by the system for want of memory


class Process:
    def __init__(
        self,
        name: str,
        module: str,
        arguments: list[str],
        folder: Path,
        threads: int | None = 1,
        python: Path | None = None,
    ) -> None:
        """`threads` limits the numerical libraries, whose idle threads spin and starve the other stages."""
        self.name = name
        limit = {"OMP_NUM_THREADS": str(threads)} if threads else {}
        self._log = folder / f"{name}.log"
        try:
            with self._log.open("wb") as log:
                self._child = subprocess.Popen(
                    [python or sys.executable, "-X", "utf8", "-m", module, *arguments],
                    stdin=subprocess.PIPE,  # the lifeline
                    stdout=log,
                    stderr=log,
                    bufsize=0,
                    cwd=folder,  # so that nothing is imported from the folder that the user is in
                    env=limit | dict(os.environ),
                    # Ctrl-C reaches only the supervisor, and the system wakes a suspended stage once that has gone.
                    process_group=0,
                )
        except OSError as error:
            raise HoloflowError(f"Cannot start the {name} with {python or sys.executable}: {error.strerror}") from None
        assert self._child.stdin
        self._lifeline = self._child.stdin

    @property
    def has_ended(self) -> bool:
        return self._child.poll() is not None

    @property
    def was_killed(self) -> bool:
        return self._child.poll() == KILLED

    @property
    def failure(self) -> str | None:
        """One line on why the process ended, if it ended badly."""
        if not (status := self._child.poll()):
            return None
        lines = self._log.read_text("utf-8", "replace").strip().splitlines()
        if status < 0:  # a library that aborts, as Qt does, gives its cause first
            ending = f"The {self.name} was ended by signal {-status} ({signal.strsignal(-status)})"
            return ": ".join([ending, *([] if self.was_killed else lines[:1])])
        cause = lines[-1] if lines else f"exit status {status}"
        return cause if status == USER_ERROR else f"The {self.name} failed: {cause}"

    def abandon(self) -> None:
        self._lifeline.close()

    def end(self, grace_s: float = GRACE_S) -> None:
        """Abandon the process, and kill it if it has not ended in time."""
        self.abandon()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(grace_s)
        finally:
            self._child.kill()
            self._child.wait()
