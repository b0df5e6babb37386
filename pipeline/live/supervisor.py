"""Starts a run's stages, watches them, and leaves none behind."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from ...rig import HoloflowError, Record, Status
from ...rig.commands import Stop
from ...rig.cores import CORES
from ...rig.transport.protocol import Attach, Detach, Next
from ...rig.transport.sockets import PATIENCE_S, RESEND_S, Client
from .plan import Plan, RunFolder
from .process import Process
from .relay import Relay
from .restarts import RestartPolicy

WATCH_PERIOD_S = 0.1


class Supervisor:
    """Entering starts the stages. Iterating gives all that the run publishes, until every stage has finished.

    A failed camera or recorder ends the run with a `HoloflowError`. A failed localiser or monitor is restarted.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._over = threading.Event()
        self._must_stop = False
        self._camera: Process | None = None
        self._recorder: Process | None = None
        self._revived: dict[str, RestartPolicy] = {}
        self.monitor_failed = False

    def __enter__(self) -> Self:
        with ExitStack() as opened:  # all of this is undone in the opposite order
            self.run = RunFolder.lay_out(self._plan, Path(opened.enter_context(TemporaryDirectory(prefix="holoflow-"))))
            self._link = opened.enter_context(Client(self.run.camera, "control"))
            self._relay = Relay(self.run, self._over, opened)
            self._start_camera(opened)
            self._start_others(opened)
            self._watching = opened.enter_context(ThreadPoolExecutor(max_workers=1)).submit(self._watch)
            opened.callback(self._over.set)
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def __iter__(self) -> Iterator[Record]:
        yield from self._relay
        self._watching.result()

    def stop(self) -> None:
        """Stop the camera. The other stages finish what it has sent."""
        self._must_stop = True

    def _start_camera(self, opened: ExitStack) -> None:
        plan, folder = self._plan, self.run.folder
        if not plan.attach:
            replay = plan.replay and plan.replay.model_dump_json()
            options = {"rig": "rig.toml", "camera": plan.camera, "producer": plan.producer, "replay": replay}
            arguments = ["--supervised=camera", *(f"--{name}={value}" for name, value in options.items() if value)]
            self._camera = Process("camera", "holoflow.acquisition", arguments, folder, python=plan.camera_python)
            opened.callback(self._camera.end)
        terms = Attach(bool(plan.output), plan.frames, plan.storage.backlog_bytes)
        if not self._link.ask(terms, give_up=lambda s: self._camera.has_ended if self._camera else s > RESEND_S):
            silence = f"No answer from the camera at {plan.attach}: check that it is running, and with the same keys"
            raise HoloflowError((self._camera and self._camera.failure) or silence)
        opened.callback(self._ask_camera, Detach())

    def _start_others(self, opened: ExitStack) -> None:
        plan, folder = self._plan, self.run.folder
        if plan.output:
            self._recorder = Process("recorder", f"{__package__}.recorder", [str(folder)], folder)
            opened.callback(self._recorder.end)
        # Live, one core is left to the other stages. A replay has the threads of `locate`, and so its rounding.
        threads = None if plan.replay else max(1, CORES - 1)
        starts = {
            "localiser": lambda: Process(
                "localiser", f"{__package__}.localiser", [str(folder), str(self._relay.next_track)], folder, threads
            ),
            "monitor": lambda: Process("monitor", "holoflow.monitor", [str(folder)], folder),
        }
        for name in ["localiser", *["monitor"] * plan.monitor]:
            patience_s = float("inf") if plan.replay and name == "localiser" else plan.patience_s
            self._revived[name] = RestartPolicy(starts[name], self.run.pulse(name), patience_s)
            opened.callback(self._revived[name].end)

    def _ask_camera(self, request: Record) -> list[Record] | None:
        camera = self._camera
        return self._link.ask(request, give_up=lambda s: s > PATIENCE_S or bool(camera and camera.has_ended))

    def _watch(self) -> None:
        try:
            status = self._follow()
            if self._recorder:
                self._recorder.end()
            self._raise_failure(status)
        finally:
            self._over.set()

    def _follow(self) -> Status:
        """Until every frame is localised or skipped, and logged."""
        status, after = Status(), 0
        while not self._over.is_set():
            if self._must_stop and status.state not in ("draining", "ended"):
                self._ask_camera(Stop())
            match self._ask_camera(Next(after)):
                case [Next(after=after), *events, Status() as status]:
                    for event in events:
                        self._relay.show(event)
                case _:
                    status = replace(status, state="silent")
            self._raise_failure()
            self._check_localiser(self._revived["localiser"], status)
            if "monitor" in self._revived:
                self._check_monitor(self._revived["monitor"])
            stages = {name: stage.state for name, stage in self._revived.items()}
            self._relay.report(status, stages, sum(stage.restarts for stage in self._revived.values()))
            if status.state == stages["localiser"] == "ended" and self._relay.is_logged:
                break
            time.sleep(WATCH_PERIOD_S)
        return status

    def _raise_failure(self, status: Status | None = None) -> None:
        failures = [stage.failure for stage in (self._camera, self._recorder) if stage]
        if failure := next(filter(None, [status and status.failure, *failures]), None):
            raise HoloflowError(failure)

    def _check_localiser(self, localiser: RestartPolicy, status: Status) -> None:
        if not (failure := localiser.check()):
            return
        # One that has never worked would only fail again, and a replay must skip nothing.
        if self._plan.replay or not (self._relay.localised or localiser.process.was_killed):
            raise HoloflowError(failure)
        if status.state in ("draining", "ended"):
            localiser.end()
        self._relay.warn(f"{failure}. {'The run ends without it' if localiser.state == 'ended' else 'Restarting it'}.")

    def _check_monitor(self, monitor: RestartPolicy) -> None:
        was_running, failure = monitor.state == "running", monitor.check()
        if failure and (monitor.has_lived or monitor.process.was_killed):
            self._relay.warn(f"{failure}. Restarting it.")
        elif failure:
            monitor.end()
            self.monitor_failed = True
            self._relay.warn(f"The run goes on without a window. {failure}")
        elif was_running and monitor.state == "ended":
            if self._plan.output:
                self._relay.warn("The window is closed. The run goes on until Ctrl-C.")
            else:
                self.stop()
