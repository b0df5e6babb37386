"""What every file format is read as: a stack of pictures, each read only when it is asked for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...rig import HoloflowError

MOST_CHANNELS = 4  # grey or colour, with or without alpha
MOST_PIXELS = 160_000_000  # the largest sensors that labs buy have 151 million
MOST_FRAMES = 10**7  # four days at 30 frames a second; each takes memory for its number
LEAST_SIDE = 12  # no rig can use a narrower frame, so a shorter axis counts something else


class Unreadable(HoloflowError):
    """Damaged bytes. Where they are one frame's, the others can still be used."""


@dataclass(frozen=True)
class Stack:
    """The pictures of one film as they are stored, with what its files say of their times."""

    numbers: Sequence[int]  # rising; a gap is a lost frame
    read: Callable[[int], np.ndarray]  # by position
    name: Callable[[int], str] = "frame {}".format
    times_s: np.ndarray | None = None  # each frame's own stamp
    interval_s: float = 0  # as the file states it, if it does
    files: frozenset[Path] = frozenset()  # all that it is read from
    notes: tuple[str, ...] = ()  # what the user should know of how it was read
    is_video: bool = False  # its interval may be that of playback, and its coding may be lossy

    def __post_init__(self) -> None:
        if isinstance(self.numbers, range):  # as a header claims them
            check_length(len(self))

    def __len__(self) -> int:
        return len(self.numbers)


def check_length(frames: int) -> None:
    """Refuse a count of frames before memory is taken for their numbers."""
    if frames > MOST_FRAMES:
        raise HoloflowError(f"A film of {frames:,} frames is past the limit of {MOST_FRAMES:,}: split it")


def check_picture(shape: Sequence[int]) -> None:
    """Refuse rows, columns and channels that a header claims, before memory is taken for them."""
    if math.prod(shape[:2]) > MOST_PIXELS or math.prod(shape) > MOST_CHANNELS * MOST_PIXELS:
        size = " x ".join(map(str, [*shape[1::-1], *shape[2:]]))
        raise HoloflowError(f"A frame of {size} pixels is past the limit of {MOST_PIXELS // 10**6} million")


def array_stack(array: Any, frames_last: bool = False) -> Stack:
    """Read one picture or several, grey or colour, from anything that is sliced like an array.

    The frames lie along the other end's axis if they would otherwise be too narrow to use.
    """
    shape = tuple(array.shape)
    if len(shape) == 2 or (len(shape) == 3 and shape[2] <= MOST_CHANNELS and not frames_last):
        check_picture(shape)
        return Stack(range(1), lambda _: array[(slice(None),) * len(shape)])
    pictures = {False: shape[1:], True: shape[:-1]}
    orders = [last for last in (frames_last, not frames_last) if _is_picture(pictures[last])]
    if not orders:
        raise HoloflowError(f"An array of shape {shape} is neither (rows, columns) nor (frames, rows, columns)")
    last = next((last for last in orders if min(pictures[last][:2]) >= LEAST_SIDE), orders[0])
    check_picture(pictures[last])
    whole = (slice(None),) * (len(shape) - 1)
    return Stack(range(shape[-1 if last else 0]), lambda at: array[(*whole, at) if last else (at, *whole)])


def _is_picture(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and shape[2] <= MOST_CHANNELS)
