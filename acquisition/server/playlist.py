"""What a replay is to play, and how."""

import math
from bisect import bisect_left, bisect_right
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from ...rig import HoloflowError

if TYPE_CHECKING:
    from ..files import FrameSequence


class Playlist(BaseModel, frozen=True, extra="forbid"):
    """The frames that a replay plays, and its pace."""

    path: Path
    first: int | None = None  # frame numbers, both included
    last: int | None = None
    speed: float | None = None  # as a multiple of the recorded speed; None is flat out
    loop: bool = False
    paused: bool = False

    def positions(self, sequence: "FrameSequence") -> range:
        """Return where in the sequence the frames to play are."""
        numbers, first, last = sequence.numbers, self.first or 0, math.inf if self.last is None else self.last
        if not (chosen := range(bisect_left(numbers, first), bisect_right(numbers, last))):
            raise HoloflowError(f"No frame is in that range: {self.path} has {numbers[0]} to {numbers[-1]}")
        require_times(sequence, self.speed)
        return chosen


def require_times(sequence: "FrameSequence", speed: float | None) -> None:
    """Refuse a speed for frames that have no times."""
    if speed and not sequence.has_times:
        raise HoloflowError("These frames have no times, so a speed needs camera.frame_rate_hz in the rig file")
