"""A child process, as its parent sees it."""

import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import HoloflowError
from ..logs import logger
from .lifeline import LOG_PREFIX, USER_ERROR

# Ctrl-C reaches only the parent, and Linux wakes a suspended child once the parent has gone. On Windows the child also
# gets a hidden console of its own, since closing a console kills every process in it.
if sys.platform == "win32":
    OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    KILLED = (1, 15)  # what taskkill and psutil leave as the exit status
else:
    OWN_GROUP: dict[str, Any] = {"process_group": 0} if sys.version_info >= (3, 11) else {"start_new_session": True}
    KILLED = (-signal.SIGKILL, -signal.SIGTERM)

KEPT_LINES = 200
DYING_S = 1  # a process that waits for a hung disk outlasts even a kill


def start_child(
    module: str,
    arguments: Sequence[str] = (),
    environment: Mapping[str, str] = {},
    python: Path | None = None,
    **options: Any,
) -> "subprocess.Popen[Any]":
    """Run a module in a new process, whose standard input is its lifeline. `options` are those of `Popen`."""
    return subprocess.Popen(
        [python or sys.executable, "-X", "utf8", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        env={**os.environ, "PYTHONSAFEPATH": "1", **environment},  # nothing is imported from the user's folder
        **OWN_GROUP,
        **options,
    )


def kill_tree(child: "subprocess.Popen[bytes]") -> None:
    """Kill a child and its descendants. In a virtual environment on Windows, a child only launches Python."""
    with suppress(ImportError):  # a camera's own environment need not have psutil
        _kill_descendants(child)
    child.kill()


def _kill_descendants(child: "subprocess.Popen[bytes]") -> None:
    import psutil

    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(child.pid).children(recursive=True) if child.poll() is None else []
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(descendants, DYING_S)


class ChildProcess:
    """A stage's process. It works in `folder`, and all that it prints goes to this process's log."""

    def __init__(
        self,
        name: str,
        module: str,
        arguments: Sequence[str],
        folder: Path,
        environment: Mapping[str, str] = {},
        python: Path | None = None,
    ) -> None:
        self.name, self._was_killed_here = name, False
        self._output, self._read_bytes = folder / f"{name}.log", 0
        self._lines: deque[str] = deque(maxlen=KEPT_LINES)
        try:
            with self._output.open("wb") as output:  # a pipe would break if this process died
                self._child = start_child(
                    module, arguments, environment, python, stdout=output, stderr=output, bufsize=0, cwd=folder
                )
        except OSError as error:
            raise HoloflowError(f"Cannot start the {name} with {python or sys.executable}: {error.strerror}") from None
        logger.info("Started the %s as process %d", name, self._child.pid)

    @property
    def has_ended(self) -> bool:
        """Whether the process has gone."""
        return self._child.poll() is not None

    @property
    def was_killed(self) -> bool:
        """Whether this process, the user or the system ended it, so that its own work is not at fault."""
        self.log_output()
        has_crashed = any(line.startswith("Traceback") for line in self._lines)
        return self._was_killed_here or (self._child.poll() in KILLED and not has_crashed)

    @property
    def has_refused(self) -> bool:
        """Whether it ended with a `HoloflowError`, which only the user can put right."""
        return self._child.poll() == USER_ERROR

    @property
    def failure(self) -> str | None:
        """One line on why the process ended, if it ended badly."""
        if not (status := self._child.poll()):
            return None
        was_killed, lines = self.was_killed, list(self._lines)
        if status < 0:  # a library that aborts, as Qt does, gives its cause first
            ending = f"The {self.name} was ended by signal {-status} ({signal.strsignal(-status)})"
            return ": ".join([ending, *([] if was_killed else lines[:1])])
        if was_killed:
            return f"The {self.name} was killed"
        cause = lines[-1] if lines else f"exit status {status}"
        return cause if self.has_refused else f"The {self.name} failed: {cause}"

    def log_output(self) -> None:
        """Copy to the log what the process has printed since the last call."""
        with self._output.open("rb") as output:
            output.seek(self._read_bytes)
            printed = output.read()
        if not self.has_ended:
            printed = printed[: printed.rfind(b"\n") + 1]
        self._read_bytes += len(printed)
        for line in filter(str.strip, printed.decode(errors="replace").splitlines()):
            logger.info("%s: %s", self.name, line.removeprefix(LOG_PREFIX))
            if not line.startswith(LOG_PREFIX):
                self._lines.append(line)

    def abandon(self) -> None:
        """Close the lifeline, which asks the process to finish."""
        assert self._child.stdin
        self._child.stdin.close()

    def end(self, grace_s: float = 0) -> None:
        """Abandon the process, and kill it if it has not ended within `grace_s`."""
        try:
            if grace_s:
                self.abandon()
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(grace_s)
        finally:
            if not self.has_ended:
                self._was_killed_here = True
                kill_tree(self._child)
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(DYING_S)
            self.abandon()
            self.log_output()
