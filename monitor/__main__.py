"""The monitor as a stage of a run. It only subscribes and asks, so closing or freezing it costs no frame."""

from ..pipeline.live import RunFolder
from ..rig.processes import Heartbeat, Lifeline
from .app import run_window, show


def serve(lifeline: Lifeline) -> None:
    """Show the run whose folder is the first argument."""
    run = RunFolder.of_this_stage()
    plan = run.plan
    title = plan.output.name if plan.output else plan.replay.path.name if plan.replay else "preview"
    folder = plan.output.parent if plan.output else plan.working_folder
    show(run.folder, None, title, folder, lifeline, Heartbeat(run.heartbeat("monitor")).progress)


if __name__ == "__main__":
    run_window(serve, "expendable")
