"""The localiser process: frames in from the camera, particles out to the recorder, the supervisor and subscribers."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from ...rig import Detections, Frame, Rate, Record, Status
from ...rig.lifeline import Lifeline, run_stage
from ...rig.sockets import Delivery, Inbox, Publisher
from ..localising import localise
from .plan import Run


class Tally:
    """Adds the localiser's figures to those that the camera sends ahead of each frame."""

    def __init__(self) -> None:
        self._camera, self._localised, self._rate = Status(), 0, Rate()

    def frames(self, records: Iterable[Record]) -> Iterator[Frame]:
        for record in records:
            if isinstance(record, Status):
                self._camera = record
            elif isinstance(record, Frame):
                yield record

    def count(self) -> Status:
        self._localised += 1
        return replace(self._camera, localised=self._localised, localiser_hz=self._rate.tick())


def serve(lifeline: Lifeline) -> None:
    run = Run.of_this_stage()
    plan, abandoned = run.plan, lifeline.abandoned
    with ExitStack() as opened:
        watchers = [
            opened.enter_context(Publisher(run.address("particles"))),
            opened.enter_context(Delivery(run.address("localiser-supervisor"), abandoned)),
        ]
        recorder = plan.output and opened.enter_context(Delivery(run.address("localiser-recorder"), abandoned))
        preview = background = None
        if plan.replay:
            from ...acquisition.film import open_inputs  # a live run starts sooner without the file readers

            inputs = opened.enter_context(open_inputs(plan.replay, plan.rig, plan.background))
            preview, background = inputs.film, inputs.background

        tally = Tally()
        frames = tally.frames(opened.enter_context(Inbox([run.address("camera-localiser")], abandoned)))
        for record in localise(frames, plan.rig, preview, background, fit=True, device=plan.device):
            if recorder and not isinstance(record, Frame):  # it has the frames from the camera
                recorder.send(record)
            news = (record, tally.count()) if isinstance(record, Detections) else (record,)
            for watcher in watchers:
                watcher.send(*news)


if __name__ == "__main__":
    run_stage(serve)
