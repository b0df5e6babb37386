"""How each stage is started, and how much patience it gets."""

import math
import os
from collections.abc import Callable
from pathlib import Path

from ...acquisition.server import CameraChoice
from ...rig.cores import CORES, core_limits
from ...rig.processes import LONG_STEPS, VITAL_PATIENCE_S, ChildProcess, Stage
from .plan import RunFolder


def launch_camera(run: RunFolder) -> Stage:
    """Start the camera process, or the player."""
    plan, folder = run.plan, run.camera_folder
    choice = CameraChoice(plan.camera, plan.producer, plan.camera_python)
    return Stage(
        lambda: choice.start(plan.rig, folder.path, plan.replay),
        folder.heartbeat,
        math.inf if plan.replay else min(plan.patience_s, VITAL_PATIENCE_S),
        LONG_STEPS if plan.replay else choice.step_patiences,
    )


def launch_recorder(run: RunFolder, output: Path, on_start: Callable[[], None]) -> Stage:
    """Start the recorder. `on_start` is called at each start."""

    def start() -> ChildProcess:
        on_start()
        return _child(run, "recorder", f"{__package__}.recorder", core_limits(1), str(output))

    return Stage(start, run.heartbeat("recorder"), min(run.plan.patience_s, VITAL_PATIENCE_S))


def launch_localiser(run: RunFolder, first_track: Callable[[], int]) -> Stage:
    """Start the localiser. Live it leaves a core to the other stages. In a replay it has all, as in `locate`."""
    limits = {} if run.plan.replay else core_limits(max(1, CORES - 1))
    limits = {name: os.environ.get(name, limit) for name, limit in limits.items()}  # the user's own limits stand
    return Stage(
        lambda: _child(run, "localiser", f"{__package__}.localiser", limits, str(first_track())),
        run.heartbeat("localiser"),
        math.inf if run.plan.replay else run.plan.patience_s,
        LONG_STEPS,
    )


def launch_monitor(run: RunFolder) -> Stage:
    """Start the window."""
    return Stage(
        lambda: _child(run, "monitor", "holoflow.monitor", core_limits(1)),
        run.heartbeat("monitor"),
        run.plan.patience_s,
    )


def _child(run: RunFolder, name: str, module: str, limits: dict[str, str], *arguments: str) -> ChildProcess:
    return ChildProcess(name, module, [str(run.folder), *arguments], run.folder, limits)
