"""The recorder process: every raw frame from the camera, and all that the localiser finds, into one file."""

from ...recording import write_recording
from ...rig.lifeline import Lifeline, run_stage
from ...rig.sockets import Inbox
from .plan import Run


def record(lifeline: Lifeline) -> None:
    run = Run.of_this_stage()
    assert run.plan.output, "the supervisor starts a recorder only for a run with an output"
    with Inbox([run.address("camera-recorder"), run.address("localiser-recorder")], lifeline.abandoned) as inbox:
        write_recording(run.plan.output, run.plan.rig, inbox)


if __name__ == "__main__":
    run_stage(record)
