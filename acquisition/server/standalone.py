"""`holoflow camera`: keeps a camera process running for whichever run attaches to it."""

import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from ...rig import HoloflowError
from ...rig.processes import GRACE_S, VITAL_PATIENCE_S, WATCH_PERIOD_S, Lifeline, Stage
from ...rig.transport import CAMERA_SOCKETS, Endpoints
from .checkpoint import CameraFolder
from .process import CameraChoice


def serve_standalone(
    choice: CameraChoice, rig: Path, listen: str | None, keys: Path | None, lifeline: Lifeline
) -> None:
    """Serve until Ctrl-C. A camera process that dies or freezes is restarted, and carries on the run that it served."""
    with ExitStack() as opened:
        folder = Path(opened.enter_context(TemporaryDirectory(prefix="holoflow-", ignore_cleanup_errors=True)))
        Endpoints.offer(folder, CAMERA_SOCKETS, listen, keys)
        camera = Stage(
            lambda: choice.start_with(folder, rig=rig.absolute(), standalone=True),
            CameraFolder(folder).heartbeat,
            VITAL_PATIENCE_S,
            choice.step_patiences,
        )
        opened.callback(lambda: camera.end(0 if camera.state == "frozen" else GRACE_S))
        while not lifeline.stopping.wait(WATCH_PERIOD_S):
            had_worked, failure = camera.has_worked, camera.check()
            if failure and not (camera.has_worked or camera.process.was_killed):
                raise HoloflowError(failure)
            if camera.has_worked and not had_worked:
                print(f"The camera is at {listen or folder}. Ctrl-C stops.", flush=True)
            if failure:
                print(f"{failure}. Restarting it.", file=sys.stderr, flush=True)
