"""Starts a run's stages, watches them, and leaves none behind."""

import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from ...recording import SUFFIXES, require_new, room_bytes
from ...rig import Event, HoloflowError, Record, Status
from ...rig.commands import Command, SetDepths, StartRecording, Stop
from ...rig.processes import ALARM_S, HURRIED_S, WATCH_PERIOD_S, Stage
from ...rig.transport import PATIENCE_S, RESEND_S, AddRecorder, Attach, Client, Detach
from .camera_link import CameraLink
from .launch import launch_camera, launch_localiser, launch_monitor, launch_recorder
from .plan import Plan, RunFolder
from .relay import Relay

# From a request to stop, these keep the end within 30 s.
DRAINING_S = 18  # for the localiser's last frame, and for the frames that wait at the camera
STORING_S = 24  # for the recorder to account for the rest, and to close its file
CLOSING_S = 3  # for the camera to be let go of


class Supervisor:
    """Entering starts the stages. Iterating gives all that the run publishes, until every stage has finished.

    A stage that dies or freezes is restarted. What a restart cannot mend ends the run with a `HoloflowError`.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan, self.output = plan, plan.output  # a preview gets an output when it is told to record
        self._over, self._lock = threading.Event(), threading.Lock()
        self._stages: dict[str, Stage] = {}
        self._stopped_s = math.inf
        self.monitor_failed = False

    def __enter__(self) -> Self:
        with ExitStack() as opened:  # all of this is undone in the opposite order
            folder = opened.enter_context(TemporaryDirectory(prefix="holoflow-", ignore_cleanup_errors=True))
            self.run = RunFolder.lay_out(self._plan, Path(folder))
            client = opened.enter_context(Client(self.run.camera, "control"))
            self._camera = CameraLink(client, self._over, lambda event: self._relay.tell(event))
            self._relay = Relay(self.run, self._over, opened, self._intercept)
            self._start_camera(client, opened)
            opened.callback(self._end_stages)
            if self.output:
                self._stages["recorder"] = launch_recorder(self.run, self.output, self._relay.add_recorder)
            self._stages["localiser"] = launch_localiser(self.run, lambda: self._relay.next_track)
            if self._plan.monitor:
                self._stages["monitor"] = launch_monitor(self.run)
            threads = opened.enter_context(ThreadPoolExecutor(max_workers=2))
            opened.callback(self._over.set)
            self._following = threads.submit(self._camera.follow)
            self._watching = threads.submit(self._watch)
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def __iter__(self) -> Iterator[Record]:
        yield from self._relay
        self._watching.result()

    def stop(self) -> None:
        """Stop the camera. The other stages finish what it has sent, and the run ends within 30 s."""
        self._stopped_s, self._camera.must_stop = min(self._stopped_s, time.monotonic()), True

    def _start_camera(self, client: Client, opened: ExitStack) -> None:
        plan, camera = self._plan, None
        if not plan.attach:
            camera = self._stages["camera"] = launch_camera(self.run)
            opened.callback(camera.end, CLOSING_S)
        terms, failures = Attach(bool(plan.output), plan.frames, plan.storage.backlog_bytes), list[str]()

        def has_failed(waited_s: float) -> bool:
            failures.extend(filter(None, [camera and camera.check()]))
            return bool(failures) if camera else waited_s > RESEND_S

        if not client.ask(terms, give_up=has_failed):
            silence = f"No answer from the camera at {plan.attach}: check that it is running, and with the same keys"
            raise HoloflowError(failures[0] if failures else silence if plan.attach else "The camera has failed")
        opened.callback(self._detach, client)

    def _detach(self, client: Client) -> None:
        camera = self._stages.get("camera")
        client.ask(Detach(), give_up=lambda s: s > PATIENCE_S or bool(camera and camera.process.has_ended))

    def _end_stages(self) -> None:
        """After a failure or a second Ctrl-C, the recorder still gets the time that is left."""
        with self._lock, ExitStack() as ending:
            for name, stage in self._stages.items():
                if name == "recorder":
                    ending.callback(stage.end, max(min(STORING_S - self._stopping_s, STORING_S), 0))
                elif name != "camera":
                    ending.callback(stage.end)
            self._relay.for_recorder.close()

    @property
    def _stopping_s(self) -> float:
        """The time since the run was told to stop, which is negative until then."""
        return time.monotonic() - self._stopped_s

    def _intercept(self, command: Command) -> Record | None:
        if isinstance(command, Stop):
            return self.stop()
        if isinstance(command, SetDepths):
            return self._set_depths(command)
        if not isinstance(command, StartRecording) or self._plan.output or self._plan.replay:
            return command
        with self._lock:
            if self._over.is_set() or self._camera.must_stop or self._camera.has_stopped:
                raise HoloflowError("The run is ending")
            if not self.output:
                output = self._plan.working_folder / f"holoflow-{time.strftime('%Y%m%d-%H%M%S')}.h5"
                require_new(output, SUFFIXES)
                room_bytes(output, self._plan.storage.floor_bytes)
                self._stages["recorder"] = launch_recorder(self.run, output, self._relay.add_recorder)
                self.output = output
        return AddRecorder()

    def _set_depths(self, depths: SetDepths) -> None:
        if self.output or self._plan.stored:
            raise HoloflowError("A recording keeps its depths: find them in a preview, and put them in the rig file")
        self.run.new_sample.write(self._plan.rig.varied(**vars(depths)).sample)
        text = f"Searching from z = {depths.z_min_um:g} to {depths.z_max_um:g} µm. Put that in the rig file to keep it."
        self._relay.tell(Event(self._relay.status.frame, "depths", text))

    def _watch(self) -> None:
        try:
            while not self._over.wait(WATCH_PERIOD_S):
                with self._lock:
                    if self._check():
                        return
        finally:
            self._over.set()

    def _check(self) -> bool:
        """Look after every stage once, and return whether the run has finished."""
        if self._following.done():
            self._following.result()
        if failure := self._camera.status.failure:
            raise HoloflowError(failure)
        for name, stage in self._stages.items():
            before, failure = stage.state, stage.check(is_hurried=self._stopping_s > 0)
            if name == "monitor":
                self._tend_monitor(stage, failure, is_closed=before != stage.state == "ended")
            elif failure:
                self._tend_failed(name, stage, failure)
            elif before != stage.state == "frozen" and name != "localiser":
                self._relay.warn(f"The {name} has made no progress for {ALARM_S} s.")
        status = self._wind_down(self._camera.status)
        states = {name: stage.state for name, stage in self._stages.items()}
        is_finished = status.state == states["localiser"] == states.get("recorder", "ended") == "ended"
        beat, restarts = self._stages["localiser"].beat, sum(stage.restarts for stage in self._stages.values())
        status = replace(status, stages=states, restarts=restarts, activity=beat.activity, busy_s=beat.busy_s)
        self._relay.report(status, is_last=is_finished)
        return is_finished

    def _wind_down(self, status: Status) -> Status:
        """Let each stage end once those before it have, or once its time is up."""
        camera, localiser, recorder = (self._stages.get(name) for name in ("camera", "localiser", "recorder"))
        assert localiser
        if localiser.state == "restarting" and self._camera.has_stopped:
            localiser.end()
        if self._stopping_s > DRAINING_S:
            localiser.end()
            if camera and status.state != "ended":
                camera.end()
        if camera.state == "ended" if camera else min(self._stopping_s, self._camera.silent_s) > HURRIED_S:
            localiser.end()
            status = replace(status, state="ended")
            if recorder:
                recorder.process.abandon()  # it logs the frames that died with the camera
        if localiser.state == "ended":
            self._relay.for_recorder.close()
        if recorder and recorder.state != "ended" and self._stopping_s > STORING_S:
            recorder.end()
            raise HoloflowError(f"The recorder did not finish: frames up to {status.frame} may be missing at the end")
        return status

    def _tend_failed(self, name: str, stage: Stage, failure: str) -> None:
        is_ending = self._camera.must_stop or self._camera.has_stopped
        has_worked = self._relay.localised if name == "localiser" else stage.has_worked
        # A restart helps neither a stage that has never worked nor a full disk, and a replay must skip nothing.
        is_hopeless = not (has_worked or stage.process.was_killed) or (
            name != "localiser" and stage.process.has_refused
        )
        if is_hopeless or (self._plan.replay and name != "recorder" and not self._camera.must_stop):
            raise HoloflowError(failure)
        if is_ending and name != "recorder":
            stage.end()
        self._relay.warn(f"{failure}. {'The run ends without it' if stage.state == 'ended' else 'Restarting it'}.")

    def _tend_monitor(self, monitor: Stage, failure: str | None, is_closed: bool) -> None:
        if failure and (monitor.has_worked or monitor.process.was_killed):
            self._relay.warn(f"{failure}. Restarting it.")
        elif failure:
            monitor.end()
            self.monitor_failed = True
            self._relay.warn(f"The run goes on without a window. {failure}")
        elif is_closed and self.output:
            self._relay.warn("The window is closed. The run goes on until Ctrl-C.")
        elif is_closed:
            self.stop()
