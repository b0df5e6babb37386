"""The localiser process: it takes the camera's newest frame, and gives what it finds to the supervisor."""

import math
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from ...recording import Recording
from ...rig import PARTICLE, Detections, Record, StampedFrame, Status
from ...rig.processes import Heartbeat, Lifeline, run_stage
from ...rig.transport import RESEND_S, Client, FetchBackground, Next
from ..measures import next_track
from ..stream_localiser import LocaliserInputs, StreamLocaliser
from .plan import RunFolder
from .receiver import FrameReceiver


class StoredResults:
    """Gives a recording's own setups and particles, as a `StreamLocaliser` gives those that it finds."""

    is_sure = True

    def __init__(self, recording: Recording) -> None:
        self._recording, self._told = recording, None

    def __call__(self, frame: StampedFrame) -> list[Record]:
        setups, number = self._recording.setups, frame.number
        told, self._told = self._told, setups.in_force(number)
        skipped = Detections(number, frame.time_s, np.empty(0, PARTICLE), math.nan, note="It was skipped live.")
        found = next(self._recording.detections.span(number, number), skipped)
        return [setups[self._told], frame, found] if setups and told != self._told else [frame, found]


def serve(lifeline: Lifeline) -> None:
    """Localise the run whose folder is the first argument, numbering tracks from the second."""
    run = RunFolder.of_this_stage()
    heartbeat = Heartbeat(run.heartbeat("localiser"))
    with ExitStack() as opened:
        start, track = _localiser_factory(run, opened), int(sys.argv[2])
        sample, localise, epoch = run.present_rig().sample, start(track), None
        supervisor = opened.enter_context(Client(run.inner, "results"))
        sender = opened.enter_context(ThreadPoolExecutor(max_workers=1))
        sending = sender.submit(list)
        frames = Client(run.camera, "localiser").follow(Next, lifeline.abandoned)  # its thread ends with the process
        for frame in FrameReceiver(frames, skips=not run.plan.replay):
            if frame is None:
                heartbeat.progress("waiting")
                continue
            if (changed := run.new_sample.read()) and changed != sample:
                sample, localise, epoch = changed, start(track), None
            heartbeat.progress("localising" if frame.epoch == epoch and localise.is_sure else "estimating")
            results, epoch = localise(frame), frame.epoch
            track = next_track(cast(Detections, results[-1]), track)
            sending.result()
            # They leave while the next frame is localised.
            sending = sender.submit(supervisor.ask, *results, give_up=lambda _: False)
        sending.result()


def _localiser_factory(run: RunFolder, opened: ExitStack) -> Callable[[int], StreamLocaliser | StoredResults]:
    """Return a function that starts a localiser, given its first track number."""
    plan = run.plan
    if plan.replay:
        from ...acquisition.files import open_inputs  # a live run starts sooner without the file readers

        inputs = opened.enter_context(open_inputs(plan.replay.path, plan.rig, plan.background))
        if plan.stored and (recording := inputs.film.recording):
            return lambda _: StoredResults(recording)
        inputs_of = partial(LocaliserInputs.in_film, inputs)
    else:
        inputs_of = partial(_live_inputs, run, opened.enter_context(Client(run.camera, "localiser")))

    def at_present_depths(frame: StampedFrame) -> LocaliserInputs:
        given, sample = inputs_of(frame), run.new_sample.read()
        return replace(given, rig=given.rig.model_copy(update={"sample": sample})) if sample else given

    return lambda track: StreamLocaliser(at_present_depths, fit=True, device=plan.device, first_track=track)


def _live_inputs(run: RunFolder, camera: Client, frame: StampedFrame) -> LocaliserInputs:
    """Return the camera's present exposure, and the background that was taken or given for the frame's epoch."""
    while not (reply := camera.ask(FetchBackground(), give_up=lambda waited_s: waited_s > RESEND_S)):
        pass  # the camera is being restarted
    (status, *taken), rig, given = reply, run.plan.rig, run.plan.background
    assert isinstance(status, Status)
    exposure = {"exposure_s": status.settings.get("exposure_s", rig.camera.exposure_s)}
    rig = rig.model_copy(update={"camera": rig.camera.model_copy(update=exposure)})
    if given and frame.epoch == status.first_epoch:
        from ...acquisition.files import mean_frame

        return LocaliserInputs(rig, [frame], mean_frame(given))
    means = (each.pixels for each in taken if isinstance(each, StampedFrame) and each.epoch == frame.epoch)
    return LocaliserInputs(rig, [frame], next(means, None))


if __name__ == "__main__":
    run_stage(serve, "expendable")
