"""What a replay is to play, and how."""

from pathlib import Path

from pydantic import BaseModel


class Playlist(BaseModel, frozen=True, extra="forbid"):
    path: Path
    first: int | None = None  # frame numbers, both included
    last: int | None = None
    speed: float | None = None  # as a multiple of the recorded speed; None is flat out
    loop: bool = False
    paused: bool = False
