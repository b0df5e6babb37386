"""A recording, served as a paused replay of its own particles."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from ..acquisition.server import Playlist
from ..pipeline.live import Plan, Supervisor
from ..recording import Recording
from ..rig import HoloflowError


def review_plan(path: Path) -> Plan:
    """Return the plan of a run that shows a recording's own particles."""
    with Recording(path) as recording:
        if not (recording.frames and recording.setups):
            raise HoloflowError(f"{path} holds no localised pictures to play")
        return Plan(rig=recording.rig, replay=Playlist(path=path.absolute(), paused=True, loop=True), stored=True)


@contextmanager
def reviewing(path: Path) -> Iterator[Path]:
    """Run that plan, and yield the folder where the replay is."""
    with ThreadPoolExecutor(max_workers=1) as reader, Supervisor(review_plan(path)) as supervisor:
        read = reader.submit(deque, supervisor, maxlen=0)  # a supervisor waits for its records to be taken
        yield supervisor.run.folder
    read.result()
