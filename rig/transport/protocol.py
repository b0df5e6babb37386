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
class Detach:
    pass


@dataclass(frozen=True)
class Next:
    """Acknowledge a feed's items up to `after`, and ask for what follows. Asking twice does no harm."""

    after: int = 0
    stored: Stored | None = None  # from the recorder
    stop: bool = False  # from a recorder whose supervisor has gone


@dataclass(frozen=True)
class FetchBackground:
    """The reply is a `Status`, and the last background that the camera took, if any, as a frame."""


@dataclass(frozen=True)
class End:
    """The feed has no more."""


StageMessage = Attach | Detach | Next | FetchBackground | End
