"""Worker processes on this machine, which share its cores and its GPUs.

The standard library's pool would not do: it breaks as a whole when one process is killed.
"""

import os
import subprocess
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from threading import Lock
from typing import Self

from ...optics import choose_backend
from ...rig import HoloflowError
from ...rig.cores import CORES, core_limits
from ...rig.processes import kill_tree, start_child
from .pipes import receive, send

ATTEMPTS = 3  # a chunk that ends this many workers would end them all


class LocalWorkers:
    """Processes that start together, so that their imports overlap. A killed one is replaced."""

    def __init__(self, count: int, gpus: list[str]) -> None:
        self.count = count
        self._all = [_Worker(environment) for environment in shares(count, CORES, gpus)]
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in self._all:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._all:
            worker.stop()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._all:
            worker.reap()

    def submit(self, task: str, request: bytes) -> Future[bytes]:
        """Queue a request for the named task, and return the future of its answer."""
        return self._threads.submit(self._run, task, request)

    def _run(self, task: str, request: bytes) -> bytes:
        worker = self._idle.get()
        try:
            for _ in range(ATTEMPTS):
                with suppress(BrokenPipeError, EOFError):
                    return worker.ask(task, request)
                worker.reap()
        finally:
            self._idle.put(worker)
        raise HoloflowError(f"One chunk has ended {ATTEMPTS} workers, perhaps for want of memory: try fewer --workers")


def shares(count: int, cores: int, gpus: list[str]) -> list[dict[str, str]]:
    """Return the environment that gives each worker its part of the cores, and its turn among the GPUs."""
    return [
        core_limits(max(1, len(range(worker, cores, count))))
        | ({"CUDA_VISIBLE_DEVICES": gpus[worker % len(gpus)]} if gpus else {})
        for worker in range(count)
    ]


def visible_gpus(device: str) -> list[str]:
    """List the GPUs as CUDA_VISIBLE_DEVICES names them, so that workers stay on those that a queue has granted."""
    if (backend := choose_backend(device)).device == "cpu":
        return []
    count, granted = backend.xp.cuda.runtime.getDeviceCount(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return granted.split(",")[:count] if granted else [str(gpu) for gpu in range(count)]


class _Worker:
    """Its process is started again after it is lost."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._environment, self._lock, self._is_stopped = environment, Lock(), False
        self._child: subprocess.Popen[bytes] | None = self._start()

    def ask(self, task: str, request: bytes) -> bytes:
        with self._lock:
            if self._is_stopped:
                raise EOFError
            child = self._child = self._child or self._start()
        assert child.stdin
        assert child.stdout
        send(child.stdin, task.encode())
        send(child.stdin, request)
        return receive(child.stdout)

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            if self._child:
                kill_tree(self._child)

    def reap(self) -> None:
        with self._lock:
            child, self._child = self._child, None
        if child:
            with suppress(BrokenPipeError), child:
                kill_tree(child)
            child.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        return start_child(f"{__package__}.worker", environment=self._environment, stdout=subprocess.PIPE)
