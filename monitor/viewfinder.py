"""Frames straight from the camera, for aligning a rig whatever its localiser is doing."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

from ..pipeline.live import RunFolder
from ..rig import Frame, HoloflowError, Rig
from ..rig.commands import FetchFrame
from ..rig.transport import RESEND_S, Client, Endpoints


class Viewfinder:
    """Asks for the camera's newest frame, one at a time, so a large sensor costs only the frames that are drawn."""

    def __init__(self, endpoints: Endpoints, rig: Rig | None = None) -> None:
        self.rig = rig  # as the run began with it, where that is known
        self.frame: Frame | None = None
        self._client, self._thread = Client(endpoints, "control"), ThreadPoolExecutor(max_workers=1)
        self._asking: Future[None] = self._thread.submit(lambda: None)
        self._asked_s = self._seen_s = -math.inf
        self._is_closed = False

    @classmethod
    def of_run(cls, where: str | Path, endpoints: Endpoints) -> Self:
        """Ask the camera itself if `where` is a run's folder, and else ask it through the run's `endpoints`."""
        if not Path(where, "run.json").is_file():
            return cls(endpoints)
        run = RunFolder.at(Path(where))
        return cls(run.camera, run.plan.rig)

    @property
    def age_s(self) -> float:
        """The time since `frame` came."""
        return time.monotonic() - self._seen_s

    def refresh(self, period_s: float) -> None:
        """Have `frame` renewed in the background, unless that was asked for within `period_s`."""
        if self._asking.done() and time.monotonic() - self._asked_s >= period_s:
            self._asked_s, self._asking = time.monotonic(), self._thread.submit(self._fetch)

    def close(self) -> None:
        """Stop asking."""
        self._is_closed = True
        self._thread.shutdown()
        self._client.close()

    def _fetch(self) -> None:
        request = FetchFrame(self.frame.number if self.frame else None)
        with suppress(HoloflowError):  # the run's status tells why the camera does not answer
            match self._client.ask(request, give_up=lambda waited_s: waited_s > RESEND_S or self._is_closed):
                case [Frame() as frame]:
                    self.frame, self._seen_s = frame, time.monotonic()
