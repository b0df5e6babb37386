"""What the stages of a run say to the camera process."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ..records.reports import Stored


@dataclass(frozen=True)
class Attach:
    """Begin a run. A camera serves one at a time."""

    recorded: bool = False
    frames: Annotated[int, Field(ge=1)] | None = None
    backlog_bytes: Annotated[int, Field(ge=1)] = 10**9  # how far the recorder may fall behind


@dataclass(frozen=True)
class AddRecorder:
    """Start recording a run that began as a preview, and from now on hold each frame until the recorder has it."""


@dataclass(frozen=True)
class Detach:
    """End a run, and free the camera for the next."""


@dataclass(frozen=True)
class Next:
    """Acknowledge a queue's items up to `after`, and ask for what follows. Asking twice does no harm."""

    after: int = 0
    stored: Stored | None = None  # from the recorder
    stop: bool = False  # from a recorder whose supervisor has gone


@dataclass(frozen=True)
class FetchBackground:
    """The reply is a `Status`, and the last background that the camera took, if any, as a frame."""


@dataclass(frozen=True)
class End:
    """The queue has no more items."""


StageMessage = Attach | AddRecorder | Detach | Next | FetchBackground | End
