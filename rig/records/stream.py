"""What a camera's stream holds. Every frame number from the first to the last is in one frame or one gap."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np

from .detections import Detections, Frame

T = TypeVar("T")


@dataclass(frozen=True)
class StampedFrame(Frame):
    """A frame, with what the camera knew when it took it."""

    utc_s: float | None = None  # when it reached the camera's computer, in seconds since 1970
    lines: int | None = None  # bit i is the level of the camera's line i
    epoch: int = 0  # rises whenever the background must be renewed

    @classmethod
    def of(cls, frame: Frame) -> "StampedFrame":
        """Return the frame with stamps, which are unknown unless it has them already."""
        return frame if isinstance(frame, cls) else cls(frame.number, frame.time_s, frame.pixels)

    def left_out(self) -> "StampedFrame":
        """Return the stamps alone. The pixels get the shape (0, rows, columns), which keeps their size and type."""
        return replace(self, pixels=np.empty((0, *self.pixels.shape[-2:]), self.pixels.dtype))


@dataclass(frozen=True)
class Gap:
    """`count` frames from `frame` on, of which there is no picture."""

    frame: int
    count: int
    reason: Literal["missed", "incomplete", "disconnected", "restart", "slow disk", "damaged", "not recording"]

    @property
    def is_loss(self) -> bool:
        """Whether the frames are missing against the user's will."""
        return self.reason != "not recording"


@dataclass(frozen=True)
class Event:
    """Something that happened at about `frame`."""

    frame: int
    kind: str
    text: str
    values: dict[str, Any] = field(default_factory=dict)
    utc_s: float = field(default_factory=time.time)

    @property
    def is_for_people(self) -> bool:
        """Whether it is worth showing. The offsets of the frame numbers matter only to programs."""
        return self.kind != "numbering"

    def __str__(self) -> str:
        return f"Frame {self.frame}: {printable(self.text)}"


def printable(text: str) -> str:
    """Return the text as one line, with nothing in it that a terminal would act on."""
    return "".join(each if each.isprintable() else " " for each in text)


def has_picture(record: object) -> bool:
    """Return whether the record is a frame whose pixels were not left out."""
    return isinstance(record, Frame) and record.pixels.size > 0


def frame_number(record: Frame | Gap | Event | Detections) -> int:
    """Return the number of the frame that a record belongs to, which for a gap is its first."""
    return record.number if isinstance(record, Frame) else record.frame


class Continuity:
    """Finds the frames that a stream passes over in silence."""

    def __init__(self) -> None:
        self.next: int | None = None  # the number that the next frame should have

    def follow(self, record: T) -> Iterator[T | Gap]:
        """Yield the record, led by a gap for any frames that are missing before it."""
        if isinstance(record, Frame | Gap):
            first, count = (record.number, 1) if isinstance(record, Frame) else (record.frame, record.count)
            expected, self.next = self.next, first + count
            if expected is not None and first > expected:
                yield Gap(expected, first - expected, "missed")
        yield record
