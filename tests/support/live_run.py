"""A real `holoflow` command on the stand-in FLIR camera, for the benchmarks and tests of the live system."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import pytest

from holoflow.recording import Account, Recording
from holoflow.rig import Status
from holoflow.rig.client import Connection
from holoflow.rig.commands import Stop
from holoflow.rig.processes.child import OWN_GROUP

FAKE_PYSPIN = Path(__file__).with_name("fake_camera")
WITH_A_WINDOW = {"DISPLAY": "unused", "QT_QPA_PLATFORM": "offscreen"}
IS_WINDOWS = sys.platform == "win32"
# On Windows the installed command is a launcher, whose process is not the supervisor.
HOLOFLOW = (
    [sys.executable, "-P", "-c", "from holoflow.cli import main; main()"]
    if IS_WINDOWS
    else [Path(sys.executable).with_name("holoflow")]
)
KILLED, KILLED_TEXT = (15, "was killed") if IS_WINDOWS else (-9, "was ended by signal 9")  # by psutil
posix_only = pytest.mark.skipif(IS_WINDOWS, reason="needs POSIX signals, limits or Unix sockets")
not_under_wine = pytest.mark.skipif(
    IS_WINDOWS and hasattr(ctypes.CDLL("ntdll"), "wine_get_version"), reason="PyTorch's own exchanges hang under Wine"
)
RIG = """
[optics]
wavelength_um = 0.6328
numerical_aperture = 0.4
magnification = 10
[sample]
medium_index = 1.33
z_min_um = 10
z_max_um = 50
[particle]
diameter_um = 1.0
index = 1.59
[camera]
pixel_pitch_um = 3.45
"""


def wait_for(condition: Callable[[], Any], limit_s: float = 150) -> Any:
    deadline_s = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.05)
    return result


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def is_at_work(process: psutil.Process) -> bool:
    """Alive, and not Windows's own console or desktop. Wine tells a process's command line, but not its name."""
    try:
        return is_alive(process) and not "".join(process.cmdline()[:1]).endswith(("conhost.exe", "explorer.exe"))
    except (OSError, psutil.NoSuchProcess):  # it has just ended
        return False


class Live:
    """A command that has said where it is. Its output is read all along, so that a long run never waits for that."""

    def __init__(self, process: "subprocess.Popen[str]", keys: Path | None, is_read: bool = True) -> None:
        self.process, self._seen = process, set[psutil.Process]()
        assert process.stdout
        assert process.stderr
        while not (found := re.search(r" is at (\S+)\. ", line := process.stdout.readline())):
            assert line, process.communicate()[1]
        self.where, self.connection = found[1], Connection(found[1], keys, timeout_s=60)
        self.lines: tuple[list[str], list[str]] = [], []  # of standard output and of standard error
        streams = zip(self.lines, (process.stdout, process.stderr), strict=True) if is_read else []
        self._readers = [threading.Thread(target=lines.extend, args=[stream]) for lines, stream in streams]
        for reader in self._readers:
            reader.start()
        self.stages()

    def stages(self) -> dict[str, psutil.Process]:
        found = {"supervisor": psutil.Process(self.process.pid)}
        for child in found["supervisor"].children(recursive=True):
            with suppress(psutil.Error, OSError, ValueError):  # it is just starting, or has just ended
                self._seen.add(child)
                module = (words := child.cmdline())[words.index("-m") + 1]
                found[module.split(".")[-1].replace("acquisition", "camera")] = child
        return found

    def until(self, condition: Callable[[Status], Any]) -> Status:
        return wait_for(lambda: condition(status := self.connection.status()) and status)

    def store(self, count: int) -> int:
        """Wait until `count` more frames are acknowledged, and return how many are."""

        def stored(status: Status) -> int:
            return status.stored.frames if status.stored else 0

        wanted = stored(self.connection.status()) + count
        return stored(self.until(lambda status: stored(status) >= wanted))

    def finish(self, status: int = 0) -> tuple[str, str]:
        self.process.wait()
        for reader in self._readers:
            reader.join()
        output, errors = map("".join, self.lines)
        assert self.process.returncode == status, errors
        assert status == KILLED or not any(map(is_alive, self._seen)), "a stage outlived its supervisor"
        wait_for(lambda: not any(map(is_alive, self._seen)))
        return output, errors

    def interrupt(self) -> tuple[str, str]:
        self.stages()
        if IS_WINDOWS:  # where only a process with a console can send Ctrl-C
            self.connection.ask(Stop())
        else:
            os.killpg(self.process.pid, signal.SIGINT)
        return self.finish()

    def kill_all(self) -> None:
        self.process.kill()
        for process in filter(is_alive, self._seen):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for reader in self._readers:
            reader.join()


@contextmanager
def command(folder: Path, arguments: str, environment: Mapping[str, str] = {}) -> Iterator["subprocess.Popen[str]"]:
    """It has no display unless `environment` gives one."""
    plain = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}
    plain["PYTHONPATH"] = os.pathsep.join(filter(None, [str(FAKE_PYSPIN), plain.get("PYTHONPATH")]))
    plain["FAKE_UNPLUGGED"] = str(folder / "unplugged")
    words = arguments.split()
    if IS_WINDOWS and words[0] in ("demo", "live", "replay") and "DISPLAY" not in environment:
        words.append("--no-monitor")
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,  # a killed supervisor cannot remove its own folder
        subprocess.Popen(
            [*HOLOFLOW, *words],
            cwd=folder,
            env=plain | {"TMPDIR": scratch, "XDG_CONFIG_HOME": scratch, "XDG_STATE_HOME": scratch, **environment},
            encoding="utf-8",
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **OWN_GROUP,  # as a shell starts it
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def running(folder: Path, arguments: str, environment: Mapping[str, str] = {}) -> Iterator[Live]:
    with command(folder, arguments, environment) as process:
        live = Live(process, folder / "lab.key" if "--keys" in arguments else None)
        try:
            yield live
        finally:
            live.kill_all()


def audit(path: Path, acknowledged: int, checks_pixels: bool = True) -> Account:
    """Check that each frame is accounted for, and that each stored one is the stand-in camera's."""
    with Recording(path) as run:
        account = run.account()
        assert account.unexplained == 0, account
        assert account.stored >= acknowledged, account
        offsets = [(event.frame, event.values["offset"]) for event in run.events if event.kind == "numbering"]
        for frame in run.frames if checks_pixels else ():
            offset = next((offset for first, offset in reversed(offsets) if first <= frame.number), 0)
            assert (frame.pixels == (frame.number - offset) % 251).all(), frame.number
        assert (np.diff(run.stamps("frame")) > 0).all()
        numbers = [found.frame for found in run.detections]
        assert len(numbers) == len(set(numbers))
    return account
