"""The localiser process: it takes the camera's newest frame, and gives what it finds to the supervisor."""

import math
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np

from ...recording import Recording
from ...rig import PARTICLE, Detections, HoloflowError, Record, StampedFrame, Status
from ...rig.transport.lifeline import Lifeline, run_stage
from ...rig.transport.protocol import FetchBackground, Next
from ...rig.transport.sockets import RESEND_S, Client
from ..stream_localiser import LocaliserInputs, localise
from .plan import RunFolder


def serve(lifeline: Lifeline) -> None:
    run = RunFolder.of_this_stage()
    plan, beat = run.plan, run.pulse("localiser").touch
    with ExitStack() as opened:
        camera = opened.enter_context(Client(run.camera, "localiser"))
        supervisor = opened.enter_context(Client(run.inner, "results"))
        courier = opened.enter_context(ThreadPoolExecutor(max_workers=1))

        def frames() -> Iterator[Record]:
            for records in camera.follow(Next, lifeline.abandoned):
                beat()
                yield from records

        if plan.replay:
            from ...acquisition.files import open_inputs  # a live run starts sooner without the file readers

            inputs = opened.enter_context(open_inputs(plan.replay.path, plan.rig, plan.background))
            recording, scene_of = inputs.film.recording, partial(LocaliserInputs.in_film, inputs)
        else:
            recording, scene_of = None, partial(_live_scene, run, camera)
        if plan.stored and recording:
            results = _stored(frames(), recording)
        else:
            results = localise(frames(), scene_of, fit=True, device=plan.device, first_track=int(sys.argv[2]))

        sending, news = courier.submit(beat), []
        for record in results:
            news.append(record)
            if isinstance(record, Detections):  # they leave while the next frame is localised
                sending.result()
                sending, news = courier.submit(supervisor.ask, *news, give_up=lambda _: bool(beat())), []
        sending.result()


def _live_scene(run: RunFolder, camera: Client, shot: StampedFrame) -> LocaliserInputs:
    """The camera's present exposure, and the background that was taken or given for the shot's epoch, if any."""
    status, *taken = camera.ask(FetchBackground(), give_up=lambda waited_s: waited_s > RESEND_S) or [None]
    if not isinstance(status, Status):
        raise HoloflowError("The camera does not answer the localiser")
    rig, given = run.plan.rig, run.plan.background
    exposure = {"exposure_s": status.settings.get("exposure_s", rig.camera.exposure_s)}
    rig = rig.model_copy(update={"camera": rig.camera.model_copy(update=exposure)})
    if given and shot.epoch == status.first_epoch:
        from ...acquisition.files import mean_frame

        return LocaliserInputs(rig, [shot], mean_frame(given))
    means = (each.pixels for each in taken if isinstance(each, StampedFrame) and each.epoch == shot.epoch)
    return LocaliserInputs(rig, [shot], next(means, None))


def _stored(frames: Iterable[Record], recording: Recording) -> Iterator[Record]:
    told = None
    for shot in (each for each in frames if isinstance(each, StampedFrame)):
        position = recording.setups.in_force(shot.number)
        if position != told and recording.setups:
            yield recording.setups[told := position]
        yield shot
        skipped = Detections(shot.number, shot.time_s, np.empty(0, PARTICLE), math.nan, note="It was skipped live.")
        yield next(recording.detections.span(shot.number, shot.number), skipped)


if __name__ == "__main__":
    run_stage(serve, "expendable")
