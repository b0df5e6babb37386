"""What a run or a camera can be asked over its control socket."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from .description import ExposureS, GainDb, Region

Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


@dataclass(frozen=True)
class Adjust:
    """Change the camera's settings. Those left as None stay."""

    exposure_s: ExposureS | None = None
    gain_db: GainDb | None = None
    frame_rate_hz: Positive | None = None
    region: Region | None = None


@dataclass(frozen=True)
class SetDepths:
    """Search between other depths than the rig file's. A recording has one rig, so only a preview can do this."""

    z_min_um: Finite
    z_max_um: Finite


@dataclass(frozen=True)
class Trigger:
    """Take one frame, if the camera waits for software triggers."""


@dataclass(frozen=True)
class TakeBackground:
    """Average the next frames, and use that as the background."""

    frames: Annotated[int, Field(ge=1, le=10_000)] = 32


@dataclass(frozen=True)
class StartRecording:
    """Record into a new file, beginning with the buffered frames. A preview names the file by the time."""


@dataclass(frozen=True)
class StopRecording:
    """The run goes on, and stores no frames."""


@dataclass(frozen=True)
class Note:
    """Add a time-stamped note to the recording."""

    text: Annotated[str, Field(min_length=1, max_length=10_000)]


@dataclass(frozen=True)
class Play:
    """Go on with a replay."""

    speed: Positive | None = None  # as a multiple of the recorded speed; None is flat out


@dataclass(frozen=True)
class Pause:
    """Pause a replay."""


@dataclass(frozen=True)
class Step:
    """Pause, and show the frame that is this many after the last one shown."""

    frames: int = 1


@dataclass(frozen=True)
class Seek:
    """Show the first frame whose number is at least `frame`, and go on from there unless paused."""

    frame: int


@dataclass(frozen=True)
class Report:
    """The reply is a `Status`, and the `Setup` in use if there is one."""


@dataclass(frozen=True)
class FetchFrame:
    """The reply is the camera's newest frame, or `Done` if there is none but the one with the number `other_than`."""

    other_than: int | None = None


@dataclass(frozen=True)
class Stop:
    """End the run, as Ctrl-C does."""


Playback = Play | Pause | Step | Seek
Query = Report | FetchFrame
Recorded = StartRecording | StopRecording | Note
Command = Adjust | SetDepths | Trigger | TakeBackground | Recorded | Playback | Query | Stop


@dataclass(frozen=True)
class Done:
    """The reply to a command that was carried out."""

    settings: dict[str, Any] = field(default_factory=dict)  # as they are now


@dataclass(frozen=True)
class Refusal:
    """The reply to a command that was not carried out."""

    reason: str
