"""The folders in which long jobs keep their work, so that the same job can resume. One job at a time holds each."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...recording import require_new, write_atomically, writing
from ...rig import HoloflowError

VERSION = 1  # of the folders' layout and of what jobs keep in them
SOFTWARE = f"holoflow {version('holoflow')}, job folders of version {VERSION}"
SETTINGS, LOCK = "settings.json", ".lock"


@dataclass(frozen=True)
class JobFolder:
    """The hidden folder, beside a job's output, that holds what the job has done until the output is whole."""

    kept: Path  # what this very job has done, in this run and earlier ones
    scratch: Path  # emptied for each run
    has_others: bool  # a job of another description was begun for the same output

    def news(self, done: int, frames: int) -> str:
        """Say what the user should know of earlier runs, if anything."""
        if done:
            return f"Resuming: {done} of {frames} frames are done"
        if self.has_others:
            return "Starting afresh: the unfinished work on this output had other input or settings"
        return ""

    def keep(self, name: str | Path, content: bytes) -> None:
        """Store a file for later runs. A kill or a power cut leaves it whole or absent."""
        write_atomically(self.kept / name, content, self.scratch)


@contextmanager
def open_job_folder(output: Path, description: str) -> Iterator[JobFolder]:
    """Hold the folder of a job that writes `output`. If the block does not finish, what it kept stays for the next run.

    Each description has a folder of its own, so a job with other settings neither uses nor destroys this one's work.
    """
    folder = output.with_name(f".{output.name}.unfinished")
    kept = folder / f"job-{hashlib.sha256(f'{SOFTWARE} {description}'.encode()).hexdigest()[:32]}"
    scratch, is_done = folder / "scratch", False
    with writing(output), ExitStack() as held:
        held.enter_context(_lock(folder, output))
        try:
            require_new(output)  # whoever last held the lock may just have written it
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            yield JobFolder(kept, scratch, has_others=any(job != kept for job in folder.glob("job-*")))
            is_done = True
        finally:
            shutil.rmtree(folder if is_done or not any(folder.glob("job-*")) else scratch, ignore_errors=True)
            held.close()
            with suppress(OSError):  # a network disk keeps a deleted lock until it is closed
                folder.rmdir()


@contextmanager
def open_results_folder(folder: Path, settings: dict[str, Any]) -> Iterator[Path]:
    """Hold a folder that a job fills in plain sight. It must be new, empty, or that of a job with these `settings`."""
    wanted = json.dumps({"version": VERSION, **settings}, indent=1, default=str).encode()
    record = folder / SETTINGS
    with writing(folder):
        folder.mkdir(exist_ok=True)
        if not record.exists() and any(folder.glob("[!.]*")):
            raise HoloflowError(f"{folder} holds other files, and holoflow overwrites nothing: choose another name")
        lock = _lock(folder, folder)
    with lock:
        if not record.exists():
            write_atomically(record, wanted)
        elif record.read_bytes() != wanted:
            raise HoloflowError(f"{folder} holds a job with other settings (see {record}): choose another name")
        yield folder


def _lock(folder: Path, output: Path) -> Any:
    """Take the folder's lock, which the system frees however this process ends."""
    try:
        return FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise HoloflowError(f"Another holoflow is writing {output}: wait for it, or choose another name") from None
