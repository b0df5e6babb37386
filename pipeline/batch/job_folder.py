"""The hidden folder, beside a job's output, that holds what the job has done until the output is whole."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from ...recording.output import require_new, writing
from ...rig import HoloflowError

VERSION = 1  # of the folder's layout and of what jobs keep in it
SOFTWARE = f"holoflow {version('holoflow')}, drafts of version {VERSION}"


@dataclass(frozen=True)
class JobFolder:
    kept: Path  # what this very job has done, in this run and earlier ones
    scratch: Path  # emptied for each run
    has_others: bool  # a job of another description was begun for the same output

    def news(self, done: int, frames: int) -> str:
        """What the user should know of earlier runs, if anything."""
        if done:
            return f"Resuming: {done} of {frames} frames are done"
        return "Starting afresh: the unfinished work on this output had other input or settings" * self.has_others

    def keep(self, name: str | Path, content: bytes) -> None:
        """The file has its name only once it is on the disk, so a kill or a power cut leaves it whole or absent."""
        with (unnamed := self.scratch / "unnamed").open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        (self.kept / name).parent.mkdir(parents=True, exist_ok=True)
        unnamed.replace(self.kept / name)


@contextmanager
def open_job_folder(output: Path, description: str) -> Iterator[JobFolder]:
    """The block must write `output`. If it does not get that far, whatever it has kept stays for the next run.

    Each description has a folder of its own, so a job with other settings neither uses nor destroys this one's work.
    """
    folder = output.with_name(f".{output.name}.unfinished")
    kept = folder / f"job-{hashlib.sha256(f'{SOFTWARE} {description}'.encode()).hexdigest()[:32]}"
    scratch, is_done = folder / "scratch", False
    with writing(output), ExitStack() as held:
        try:
            held.enter_context(FileLock(folder / "lock", timeout=0))  # the system frees it however we end
        except Timeout:
            raise HoloflowError(f"Another holoflow is writing {output}: wait for it, or choose another name") from None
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
