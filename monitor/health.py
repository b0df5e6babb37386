"""A run's health in words and figures, for the window and the terminal alike."""

import math
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from ..rig import Detections, Record, Status

STALE_S = 3
LOW_DISK_S = 600
UNKNOWN = "–"
TROUBLE = {
    "disconnected": "The camera is lost. It will be reopened as soon as it is back.",
    "silent": "The camera process does not answer.",
}

Level = Literal["good", "doubt", "alarm"]


class Figure(NamedTuple):
    text: str
    level: Level = "good"


def duration(time_s: float) -> str:
    for size_s, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if time_s >= 2 * size_s:
            return f"{time_s / size_s:,.0f} {unit}"
    return f"{time_s:.0f} s"


def _share(value: float, digits: int = 0) -> str:
    return UNKNOWN if math.isnan(value) else f"{value:.{digits}%}"


class Health:
    def __init__(self, clock_s: Callable[[], float] = time.monotonic) -> None:
        self.status: Status | None = None
        self.found: Detections | None = None
        self._clock_s = clock_s
        self._heard_s = self._found_s = clock_s()

    def take(self, record: Record) -> None:
        if isinstance(record, Status):
            self.status, self._heard_s = record, self._clock_s()
        if isinstance(record, Detections):
            self.found = record
        if isinstance(record, Detections) or (isinstance(record, Status) and record.state == "paused"):
            self._found_s = self._clock_s()

    @property
    def is_heard(self) -> bool:
        return bool(self.status) and self._clock_s() - self._heard_s < STALE_S

    def verdict(self) -> Figure:
        """The one thing to know. At the level "alarm", the picture is not that of the present."""
        if not (status := self.status):
            return Figure("Waiting for the run…", "doubt")
        if status.failure or status.state == "ended":
            return Figure(status.failure, "alarm") if status.failure else Figure("The run has ended.", "doubt")
        if not self.is_heard:
            return Figure(f"The run has not answered for {duration(self._clock_s() - self._heard_s)}.", "alarm")
        if status.state in TROUBLE:
            return Figure(TROUBLE[status.state], "alarm")
        if status.stages.get("localiser") == "restarting":
            return Figure("The localiser has failed, and is being restarted.", "alarm")
        if not self.found:
            return Figure("Waiting for the first frame…", "doubt")
        age_s, rate_hz = self._clock_s() - self._found_s, status.settings.get("frame_rate_hz") or math.inf
        if age_s > STALE_S + 1 / rate_hz:
            is_expected = status.settings.get("trigger") or is_replay(status)
            return Figure(f"The picture is {duration(age_s)} old.", "doubt" if is_expected else "alarm")
        if status.stored and status.stored.recording:
            return Figure(f"{'Paused' if status.state == 'paused' else 'Recording'}: {status.stored.file}")
        if is_replay(status):
            return Figure("Paused" if status.state == "paused" else "Playing")
        return Figure("Live, not recording")

    def figures(self) -> dict[str, Figure]:
        status, found = self.status or Status(), self.found
        explained, ballistic, saturated, completeness, *gate = (
            getattr(found, name) if found else math.nan
            for name in ("explained", "ballistic", "saturated", "completeness", "gate_1", "gate_2", "gate_3")
        )
        left_s, is_down = status.disk_left_s, status.state in TROUBLE
        camera = status.state if is_down or status.state == "paused" else f"{status.camera_hz:.1f} /s"
        disk = Figure(duration(left_s), "alarm" if left_s < LOW_DISK_S else "good") if left_s else Figure(UNKNOWN)
        return {
            "Camera": Figure(camera, "alarm" if is_down else "good"),
            "Localiser": Figure(f"{status.localiser_hz:.1f} /s", "doubt" if status.restarts else "good"),
            "Lost": Figure(f"{status.lost:,}", "alarm" if status.lost else "good"),
            "Skipped": Figure(f"{status.skipped:,}"),
            "Delay": Figure(UNKNOWN if status.delay_s is None else f"{1000 * status.delay_s:,.0f} ms"),
            "Disk left": disk,
            "Particles": Figure(f"{len(found.particles):,}" if found else UNKNOWN),
            "Found": Figure(_share(completeness), "doubt" if completeness < 0.7 else "good"),
            "Explained": Figure(_share(explained), "doubt" if explained < 0.5 else "good"),
            "Ballistic": Figure(_share(ballistic, 1)),
            "Saturated": Figure(_share(saturated, 1), "doubt" if saturated > 0.01 else "good"),
            "Gate": Figure(UNKNOWN if math.isnan(gate[0]) else " ".join(f"{weight:.2f}" for weight in gate)),
        }


def is_replay(status: Status) -> bool:
    return "first" in status.settings
