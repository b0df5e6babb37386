"""A run's health in words and figures, for the window and the terminal alike."""

import math
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Literal, NamedTuple

from ..rig import MOST_SATURATED, Detections, Record, Status

STALE_S = 3
BUSY_S = 1  # a shorter step of the localiser is not worth a word
LOW_DISK_S = 600
UNKNOWN = "–"
CAMERA_TROUBLE = {
    "disconnected": "The camera is lost. It will be reopened as soon as it is back.",
    "silent": "The camera process does not answer.",
}
STAGE_TROUBLE = {"frozen": "The {} has frozen.", "restarting": "The {} has failed, and is being restarted."}
ACTIVITIES = {
    "starting": "Starting the localiser",
    "estimating": "Estimating the particles and the background",
    "localising": "Localising a frame",
}

Level = Literal["good", "doubt", "alarm"]


class Reading(NamedTuple):
    """A figure or a sentence to show, and how much attention it needs."""

    text: str
    level: Level = "good"


def duration(time_s: float) -> str:
    """Return a time in the largest unit of which it has two or more."""
    for size_s, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if time_s >= 2 * size_s:
            return f"{time_s / size_s:,.0f} {unit}"
    return f"{time_s:.0f} s"


def is_replay(status: Status) -> bool:
    """Return whether the run plays files."""
    return "first" in status.settings


def _share(value: float, digits: int = 0) -> str:
    return UNKNOWN if math.isnan(value) else f"{value:.{digits}%}"


class Health:
    """Follows a run's records, and says how the run is doing now. Figures that have grown old are withheld."""

    def __init__(self, clock_s: Callable[[], float] = time.monotonic) -> None:
        self.status: Status | None = None
        self.found: Detections | None = None
        self._clock_s = clock_s
        self._heard_s = self._found_s = clock_s()

    def take(self, record: Record) -> None:
        """Note a status or detections, and when they came."""
        if isinstance(record, Status):
            self.status, self._heard_s = record, self._clock_s()
        if isinstance(record, Detections):
            self.found = record
        if isinstance(record, Detections) or (isinstance(record, Status) and record.state == "paused"):
            self._found_s = self._clock_s()

    @property
    def is_heard(self) -> bool:
        """Whether the run has reported lately."""
        return bool(self.status) and self._clock_s() - self._heard_s < STALE_S

    @property
    def age_s(self) -> float:
        """The time since a frame was last localised."""
        return self._clock_s() - self._found_s

    def is_old(self, age_s: float) -> bool:
        """Return whether a picture of this age should have been replaced by now."""
        return age_s > STALE_S + 1 / ((self.status or Status()).settings.get("frame_rate_hz") or math.inf)

    def verdict(self) -> Reading:
        """Return the one thing to know: what has failed, or else what is being waited for."""
        if not (status := self.status):
            return Reading("Waiting for the run…", "doubt")
        if status.failure or status.state == "ended":
            return Reading(status.failure, "alarm") if status.failure else Reading("The run has ended.", "doubt")
        if trouble := self._trouble(status):
            return Reading(trouble, "alarm")
        if waiting := " ".join(self._waits(status)):
            return Reading(waiting, "doubt")
        if not self.found:
            return Reading("Waiting for the first frame…", "doubt")
        if self.is_old(self.age_s):
            is_expected = status.settings.get("trigger") or is_replay(status)
            return Reading(
                f"The last localised frame is {duration(self.age_s)} old.", "doubt" if is_expected else "alarm"
            )
        return Reading("Paused" if status.state == "paused" else "Playing" if is_replay(status) else "Live")

    def recording(self) -> str:
        """Return whether the run is recording, to which file, and for how long."""
        stored = self.status and self.status.stored
        if not (stored and stored.recording):
            if not self.status or is_replay(self.status):
                return ""
            return "Starting the recorder…" if self.status.stages.get("recorder") == "starting" else "Not recording"
        elapsed = timedelta(seconds=round(max(time.time() - (stored.since_utc_s or math.inf), 0)))
        return f"Recording {stored.file} for {elapsed}"

    def note(self) -> Reading:
        """Return the localiser's doubts about the present frame."""
        if not self.found:
            return Reading("")
        if self.is_old(self.age_s):
            return Reading(f"No frame has been localised for {duration(self.age_s)}.", "doubt")
        if self.found.note:
            return Reading(self.found.note, "doubt")
        is_clean = not self._saturated > MOST_SATURATED
        return Reading("The localiser has no doubts about this frame." if is_clean else "")

    def figures(self) -> dict[str, Reading]:
        """Return each figure by its name."""
        status, found = self.status or Status(), None if self.is_old(self.age_s) else self.found
        explained, ballistic, completeness = (
            getattr(found, name, math.nan) for name in ("explained", "ballistic", "completeness")
        )
        left_s, is_down = status.disk_left_s, status.state in CAMERA_TROUBLE
        camera = status.state if is_down or status.state == "paused" else f"{status.camera_hz:.1f} /s"
        disk = Reading(duration(left_s), "alarm" if left_s < LOW_DISK_S else "good") if left_s else Reading(UNKNOWN)
        return {
            "Camera": Reading(camera, "alarm" if is_down else "good"),
            "Localiser": Reading(f"{status.localiser_hz:.1f} /s"),
            "Lost": Reading(f"{status.lost:,}", "alarm" if status.lost else "good"),
            "Skipped": Reading(f"{status.skipped:,}"),
            "Delay": Reading(f"{1000 * status.delay_s:,.0f} ms" if found and status.delay_s is not None else UNKNOWN),
            "Disk left": disk,
            "Particles": Reading(f"{len(found.particles):,}" if found else UNKNOWN),
            "Found": Reading(_share(completeness), "doubt" if completeness < 0.7 else "good"),
            "Explained": Reading(_share(explained), "doubt" if explained < 0.5 else "good"),
            "Ballistic": Reading(_share(ballistic, 1)),
            "Saturated": Reading(_share(self._saturated, 1), "doubt" if self._saturated > MOST_SATURATED else "good"),
            "Restarts": Reading(f"{status.restarts:,}", "doubt" if status.restarts else "good"),
        }

    @property
    def _saturated(self) -> float:
        status = self.status or Status()
        return math.nan if status.saturated is None or status.state in CAMERA_TROUBLE else status.saturated

    def _trouble(self, status: Status) -> str | None:
        if not self.is_heard:
            return f"The run has not answered for {duration(self._clock_s() - self._heard_s)}."
        for name in ("recorder", "camera", "localiser"):
            if text := STAGE_TROUBLE.get(status.stages.get(name, "")):
                return text.format(name)
        return CAMERA_TROUBLE.get(status.state)

    def _waits(self, status: Status) -> list[str]:
        waits = []
        if self._saturated > MOST_SATURATED:
            remedy = "" if is_replay(status) else ": lower the exposure or the gain"
            waits.append(f"{self._saturated:.0%} of the pixels are saturated{remedy}.")
        if status.background_frames_left:
            waits.append(f"Taking a background: {status.background_frames_left} frames to go.")
        is_slow = status.busy_s >= (STALE_S if status.activity == "localising" else BUSY_S)
        if status.activity in ACTIVITIES and (is_slow or not self.found):
            waits.append(f"{ACTIVITIES[status.activity]} ({duration(status.busy_s)})…")
        return waits
