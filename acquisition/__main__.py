"""The camera process: frames from one source go to the recorder, the localiser and any subscriber."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice

from ..rig import Frame, Rate, Rig, Status
from ..rig.lifeline import Lifeline, run_stage
from ..rig.sockets import Delivery, Publisher


def parse_arguments() -> Namespace:
    parser = ArgumentParser(prog="python -m holoflow.acquisition", description=__doc__)
    parser.add_argument("--rig", required=True, help="the rig file")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--camera", choices=["flir", "simulated"])
    source.add_argument("--replay", metavar="INPUT", help="a recording, image, stack, video or folder")
    parser.add_argument("--frames", type=int, help="stop after this many")
    parser.add_argument("--publish", metavar="ADDRESS", required=True, help="where subscribers get the frames")
    parser.add_argument("--recorder", metavar="ADDRESS", help="where a recorder gets every frame")
    parser.add_argument("--localiser", metavar="ADDRESS", help="where a localiser gets its next frame")
    parser.add_argument("--supervised", action="store_true", help="stop when standard input closes")
    return parser.parse_args()


def open_source(arguments: Namespace, opened: ExitStack) -> Iterable[Frame]:
    """Each source is imported only if chosen, so a real camera needs none of the others' libraries."""
    rig = Rig.load(arguments.rig)
    if arguments.camera == "flir":
        from .flir import flir_frames

        return opened.enter_context(closing(flir_frames(rig.camera)))
    if arguments.camera == "simulated":
        from .simulated import SimulatedCamera, paced

        camera = SimulatedCamera(rig)
        return paced(camera.frames(), camera.frame_rate_hz)
    from .film import open_inputs

    return opened.enter_context(open_inputs(arguments.replay, rig)).film


def acquire(arguments: Namespace, lifeline: Lifeline) -> None:
    with ExitStack() as opened:
        publisher = opened.enter_context(Publisher(arguments.publish))
        localiser, recorder = (
            opened.enter_context(Delivery(address, lifeline.abandoned)) if address else None
            for address in (arguments.localiser, arguments.recorder)
        )
        frames = open_source(arguments, opened)
        if recorder:
            recorder.wait_for_inbox()
        rate, first_number = Rate(), None
        for captured, frame in enumerate(islice(frames, arguments.frames), start=1):
            first_number = frame.number if first_number is None else first_number
            lost = frame.number - first_number + 1 - captured
            status = Status(captured, lost, camera_hz=rate.tick())
            publisher.send(frame)
            if recorder:
                recorder.send(frame)
            if localiser:
                localiser.replace(status, frame)
                # A replay waits for every frame. A simulation waits for the first, while the localiser loads.
                if arguments.replay or (arguments.camera == "simulated" and captured == 1):
                    localiser.flush()
            if lifeline.stopping.is_set():
                break


if __name__ == "__main__":
    given = parse_arguments()
    run_stage(partial(acquire, given), given.supervised)
