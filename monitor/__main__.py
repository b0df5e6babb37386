"""The monitor as a stage of a run. It only subscribes and asks, so closing or freezing it costs no frame."""

import os
from pathlib import Path

import psutil

from ..pipeline.live.plan import RunFolder
from ..rig.transport.lifeline import Lifeline, run_stage
from .app import show


def serve(lifeline: Lifeline) -> None:
    run = RunFolder.of_this_stage()
    plan = run.plan
    title = plan.output.name if plan.output else plan.replay.path.name if plan.replay else "preview"
    # A stage works in the run's temporary folder, which is no place for a picture.
    folder = plan.output.parent if plan.output else Path(psutil.Process(os.getppid()).cwd())
    show(run.folder, None, title, folder, lifeline, run.pulse("monitor").touch)


if __name__ == "__main__":
    run_stage(serve, "expendable")
