"""What the stages of a run report about themselves."""

import time
from collections import deque
from dataclasses import dataclass

import numpy as np

from .description import Rig


@dataclass(frozen=True)
class Setup:
    """How the localiser works from `frame` on."""

    frame: int
    rig: Rig  # with the estimates filled in
    background: np.ndarray  # (rows, columns)
    background_kind: str  # "given", "temporal" or "smooth"
    fit: bool
    device: str
    notes: list[str]


@dataclass(frozen=True)
class Status:
    """A run's counts and rates, up to one frame."""

    captured: int = 0
    lost: int = 0  # gaps in the frame numbers
    localised: int = 0
    camera_hz: float = 0.0
    localiser_hz: float = 0.0

    @property
    def skipped(self) -> int:
        """Frames that came while the localiser was busy."""
        return self.captured - self.localised

    def __str__(self) -> str:
        return (
            f"camera {self.camera_hz:.1f}/s, localiser {self.localiser_hz:.1f}/s, "
            f"{self.skipped} skipped, {self.lost} lost"
        )


@dataclass(frozen=True)
class End:
    """The sender has no more to send."""


class Rate:
    """How often something has happened lately."""

    def __init__(self, remembered: int = 10) -> None:
        self._times_s: deque[float] = deque(maxlen=remembered)

    def tick(self) -> float:
        """Count one event, and return the events per second."""
        self._times_s.append(time.perf_counter())
        span_s = self._times_s[-1] - self._times_s[0]
        return (len(self._times_s) - 1) / span_s if span_s else 0.0
