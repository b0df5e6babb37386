"""Frames straight from the camera, for aligning a rig whose localiser is slower than a hand on a screw."""

import math
import time
from pathlib import Path
from typing import Self

import numpy as np

from ..pipeline.live import RunFolder
from ..rig import PARTICLE, Detections, Frame, Rig
from ..rig.transport import Endpoints, Subscriber
from .health import STALE_S
from .link import drain
from .run_state import Shown


class Viewfinder:
    """It listens only while it is looked through, since every frame of a large sensor is a heavy stream."""

    def __init__(self, camera: Endpoints, rig: Rig) -> None:
        self._camera, self._rig, self._seen_s = camera, rig, -math.inf
        self._subscriber: Subscriber | None = None
        self._shown: Shown | None = None

    @classmethod
    def of_run(cls, folder: Path) -> Self | None:
        """Only a run's folder tells where its camera is, and a replay has none."""
        if not (folder / "run.json").is_file() or (run := RunFolder.at(folder)).plan.replay:
            return None
        return cls(run.camera, run.plan.rig)

    @property
    def is_live(self) -> bool:
        return bool(self._subscriber) and time.monotonic() - self._seen_s < STALE_S

    def newest(self) -> Shown | None:
        self._subscriber = self._subscriber or Subscriber(self._camera, ["frame"])
        for frame in drain(self._subscriber):
            if isinstance(frame, Frame):
                nothing = Detections(frame.number, frame.time_s, np.empty(0, PARTICLE), math.nan)
                self._shown, self._seen_s = Shown(frame, nothing, self._rig, np.ones(())), time.monotonic()
        return self._shown

    def close(self) -> None:
        if self._subscriber:
            self._subscriber.close()
        self._subscriber = self._shown = None
