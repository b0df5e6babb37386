"""Starts a run's stages, watches them, and leaves none behind."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from ...rig import HoloflowError, Record
from ...rig.cores import CORES
from ...rig.sockets import Inbox
from .plan import Plan, Run
from .process import Process

WATCH_PERIOD_S = 0.05


class Supervisor:
    """Entering starts the stages. Iterating gives all that the localiser sends, until every stage has finished.

    A failed camera, localiser or recorder ends the run with a `HoloflowError`. A failed monitor is only told to `warn`.
    """

    def __init__(self, plan: Plan, warn: Callable[[str], None]) -> None:
        self._plan, self._warn = plan, warn
        self._stages: list[Process] = []
        self._monitor: Process | None = None
        self._over = threading.Event()
        self._failure: str | None = None
        self.monitor_failed = False

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            self.run = Run(self._plan, Path(opened.enter_context(TemporaryDirectory(prefix="holoflow-"))))
            self.run.save()
            opened.callback(self._dismiss)
            self._start()
            self._inbox = opened.enter_context(Inbox([self.run.address("localiser-supervisor")], self._over))
            self._watcher = threading.Thread(target=self._watch)
            self._watcher.start()
            opened.callback(self._watcher.join)
            opened.callback(self._over.set)
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def __iter__(self) -> Iterator[Record]:
        yield from self._inbox
        self._watcher.join()
        if self._failure:
            raise HoloflowError(self._failure)

    def stop(self) -> None:
        """Stop the camera. The other stages finish what it has sent."""
        self._stages[0].ask_to_stop()

    def _start(self) -> None:
        plan, folder = self._plan, self.run.folder
        self._stages.append(Process("camera", "holoflow.acquisition", self._camera_arguments(), folder))
        # Live, one core is left to the other stages. A replay has the threads of `locate`, and so its rounding.
        threads = None if plan.replay else max(1, CORES - 1)
        self._stages.append(Process("localiser", f"{__package__}.localiser", [str(folder)], folder, threads))
        if plan.output:
            self._stages.append(Process("recorder", f"{__package__}.recorder", [str(folder)], folder))
        if plan.monitor:
            self._monitor = Process("monitor", "holoflow.monitor", [str(folder)], folder)

    def _camera_arguments(self) -> list[str]:
        plan, address, rig_file = self._plan, self.run.address, self.run.folder / "rig.toml"
        rig_file.write_text(plan.rig.to_toml(), encoding="utf-8")
        options = {
            "rig": rig_file,
            "camera": plan.camera,
            "replay": plan.replay,
            "frames": plan.frames,
            "publish": address("frames"),
            "localiser": address("camera-localiser"),
            "recorder": plan.output and address("camera-recorder"),
        }
        return ["--supervised", *(f"--{name}={value}" for name, value in options.items() if value is not None)]

    def _watch(self) -> None:
        while not self._over.wait(WATCH_PERIOD_S):
            all_ended = all(stage.has_ended for stage in self._stages)
            self._failure = next((failure for stage in self._stages if (failure := stage.failure)), None)
            if self._failure or all_ended:
                self._over.set()
            elif self._monitor and self._monitor.has_ended:
                self._monitor_ended(self._monitor)

    def _monitor_ended(self, monitor: Process) -> None:
        self._monitor = None
        monitor.abandon()
        if monitor.failure:
            self.monitor_failed = True
            self._warn(f"The run goes on without a window. {monitor.failure}")
        elif self._plan.output:
            self._warn("The window is closed. Recording goes on until Ctrl-C.")
        else:
            self.stop()

    def _dismiss(self) -> None:
        processes = [*self._stages, *([self._monitor] if self._monitor else [])]
        for process in processes:
            process.abandon()
        for process in processes:
            process.reap()
