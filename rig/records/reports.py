"""What the stages of a run report about themselves."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ..description import Rig


@dataclass(frozen=True)
class Setup:
    """How the localiser works from `frame` on."""

    frame: int
    rig: Rig  # with the estimates filled in
    background: np.ndarray  # (rows, columns)
    background_kind: str  # "given", "calibration", "temporal" or "smooth"
    fit: bool
    device: str
    notes: list[str]
    epoch: int = 0  # of the frames that the background belongs to
    weights_sha256: str = ""
    model: str = "beads"  # or "spheres"
    aberration_error_rad: float = 0.0  # what is unknown of the aberration, which the depth errors include


@dataclass(frozen=True)
class Stored:
    """What the recorder has acknowledged."""

    frames: int = 0
    left_out: int = 0  # by the user's choice
    recording: bool = False
    file: str = ""
    room_frames: int = 0  # how many more the disk will take; 0 until a frame has shown their size
    lost: int = 0  # as logged
    since_utc_s: float | None = None  # when the present recording was started


@dataclass(frozen=True)
class Status:
    """A run's health. The camera process fills in the first part, and the supervisor the second."""

    state: Literal["streaming", "paused", "disconnected", "silent", "draining", "ended"] = "streaming"
    captured: int = 0  # the lost ones too
    lost: int = 0
    offered: int = 0  # to the localiser
    frame: int = 0  # the newest frame's number
    first_epoch: int = 0  # of this run, to which a given background belongs
    camera_hz: float = 0.0
    settings: dict[str, Any] = field(default_factory=dict)  # of the camera as read back, or of the replay
    stored: Stored | None = None
    backlog_bytes: int = 0  # waiting for the recorder
    malformed: int = 0  # messages that were dropped
    failure: str = ""
    saturated: float | None = None  # the share of the newest frame's pixels
    background_frames_left: int = 0  # of a background that is being taken

    localised: int = 0
    localiser_hz: float = 0.0
    delay_s: float | None = None  # from a frame's arrival to its particles
    stages: dict[str, str] = field(default_factory=dict)  # "starting", "running", "frozen", "restarting" or "ended"
    restarts: int = 0
    activity: str = ""  # of the localiser: "starting", "estimating", "localising" or "waiting"
    busy_s: float = 0.0  # for how long the localiser has been at that step
    setup_frame: int | None = None  # from which the setup in use holds

    @property
    def skipped(self) -> int:
        """The count of frames that came while the localiser was busy."""
        return max(0, self.offered - self.localised)

    @property
    def disk_left_s(self) -> float | None:
        """How long recording could go on. Only a camera that runs free knows its rate beforehand."""
        rate_hz = (not self.settings.get("trigger") and self.settings.get("frame_rate_hz")) or self.camera_hz
        return self.stored.room_frames / rate_hz if self.stored and self.stored.room_frames and rate_hz else None


class Rate:
    """Measures how often something has happened lately."""

    def __init__(self, remembered: int = 30) -> None:
        self._times_s: deque[float] = deque(maxlen=remembered)

    def tick(self) -> None:
        """Count one occurrence."""
        self._times_s.append(time.perf_counter())

    @property
    def hz(self) -> float:
        """The rate of the latest ticks, which falls towards zero once they stop."""
        if len(times_s := self._times_s.copy()) < 2:
            return 0.0
        span_s = max(times_s[-1] - times_s[0], time.perf_counter() - times_s[1])
        return (len(times_s) - 1) / span_s
