"""One stage's process, as the supervisor sees it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ...rig.lifeline import GRACE_S, USER_ERROR


class Process:
    def __init__(self, name: str, module: str, arguments: list[str], folder: Path, threads: int | None = 1) -> None:
        """`threads` limits the numerical libraries, whose idle threads spin and starve the other stages."""
        self.name = name
        limit = {"OMP_NUM_THREADS": str(threads)} if threads else {}
        self._log = folder / f"{name}.log"
        python = [sys.executable, "-P", "-X", "utf8"]  # -P: import nothing from the folder that the user is in
        with self._log.open("wb") as log:
            self._child = subprocess.Popen(
                [*python, "-m", module, *arguments],
                stdin=subprocess.PIPE,  # the lifeline
                stdout=log,
                stderr=log,
                bufsize=0,
                env=limit | dict(os.environ),
                start_new_session=True,  # Ctrl-C reaches only the supervisor, which stops the stages in order
            )
        assert self._child.stdin
        self._lifeline = self._child.stdin

    @property
    def has_ended(self) -> bool:
        return self._child.poll() is not None

    @property
    def failure(self) -> str | None:
        """One line on why the process ended, if it ended badly."""
        if not (status := self._child.poll()):
            return None
        lines = self._log.read_text("utf-8", "replace").strip().splitlines()
        if status < 0:  # a library that aborts, as Qt does, gives its cause first
            return ": ".join(
                [f"The {self.name} was ended by signal {-status} ({signal.strsignal(-status)})", *lines[:1]]
            )
        cause = lines[-1] if lines else f"exit status {status}"
        return cause if status == USER_ERROR else f"The {self.name} failed: {cause}"

    def ask_to_stop(self) -> None:
        with suppress(BrokenPipeError, ValueError):  # it has ended, or was abandoned
            self._lifeline.write(b"\n")

    def abandon(self) -> None:
        self._lifeline.close()

    def reap(self) -> None:
        """Wait for an abandoned process to end, and end it if it hangs."""
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(GRACE_S)
        self._child.kill()
        self._child.wait()
