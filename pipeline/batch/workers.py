"""Spreading tasks over workers. A task is a function from bytes to bytes, which a worker imports by its name."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from pkgutil import resolve_name
from typing import Protocol, TypeVar

from ...rig import HoloflowError
from .job_folder import SOFTWARE

Key = TypeVar("Key")
Task = Callable[[bytes], bytes]

QUEUED = 2  # tasks for each worker, so that none waits while the results are being written
ANSWER, REFUSAL = b"+", b"-"


class Workers(Protocol):
    """Processes that answer requests: local ones, or those of a cluster."""

    @property
    def count(self) -> int:
        """How many workers there are."""
        ...

    def submit(self, task: str, request: bytes) -> Future[bytes]:
        """Have `reply` called on some worker, and on another if that one is lost."""
        ...


def spread(workers: Workers | None, task: Task, requests: Iterable[tuple[Key, bytes]]) -> Iterator[tuple[Key, bytes]]:
    """Yield each request's answer, in the order in which they come. Only a few requests are drawn ahead."""
    if workers is None:
        yield from ((key, task(request)) for key, request in requests)
        return
    name, requests = f"{task.__module__}:{task.__qualname__} {SOFTWARE}", iter(requests)
    pending: dict[Future[bytes], Key] = {}
    while True:
        for key, request in islice(requests, max(0, QUEUED * workers.count - len(pending))):
            pending[workers.submit(name, request)] = key
        if not pending:
            return
        if not (done := wait(pending, 0.5, FIRST_COMPLETED).done):  # on Windows, Ctrl-C cannot end an endless wait
            continue
        future = done.pop()
        if (answer := future.result()).startswith(REFUSAL):
            raise HoloflowError(answer[1:].decode(errors="replace"))
        yield pending.pop(future), answer[1:]


def reply(task: str, request: bytes) -> bytes:
    """Run a task on a worker. A failure comes back as one line, since only the command's terminal is being watched."""
    name, software = task.split(" ", 1)
    try:
        if software != SOFTWARE:
            raise HoloflowError(f"A worker has {SOFTWARE}, and this is {software}: install the same everywhere")
        return ANSWER + resolve_name(name)(request)
    except Exception as error:
        line = str(error) if isinstance(error, HoloflowError) else f"A worker failed: {type(error).__name__}: {error}"
        return REFUSAL + " ".join(line.splitlines()).encode(errors="backslashreplace")
