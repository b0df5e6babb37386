"""What the names of a film's files say of their order and their frame numbers."""

import math
import re
from collections.abc import Sequence

import numpy as np

LARGEST_RUNNING_NUMBER = 10**9  # a longer number in a name is a date or a clock reading
LARGEST_STRIDE = 10  # numbers that rise by more are more likely to be milliseconds than to be frames
TICKS_PER_S = (1e3, 1e6)


def natural_order(names: Sequence[str]) -> list[int]:
    """The positions of the names, sorted so that 2 comes before 10, and 0.25 before 0.5."""
    is_counter = any(re.search(r"\d\.\d+0(?!\d)", name) for name in names)  # 1.10 follows 1.9, or is padded anyway
    number = re.compile(r"(\d+)" if is_counter else r"(\d+(?:\.\d+)?)")

    def key(position: int) -> tuple[list[str | tuple[int, str]], str]:
        parts = number.split(names[position].casefold())
        return [_exact(part) if at % 2 else part for at, part in enumerate(parts)], names[position]

    return sorted(range(len(names)), key=key)


def _exact(number: str) -> tuple[int, str]:
    whole, _, fraction = number.partition(".")  # a float would round a clock reading in nanoseconds
    return int(whole), fraction


def letters(name: str) -> str:
    """What the names of one series have in common."""
    return re.sub(r"[\W\d_]", "", name).casefold()


def endings(names: Sequence[str]) -> list[int]:
    """The last number in each name, if every name has one and they rise."""
    numbers = [int(found[-1]) for name in names if (found := re.findall(r"\d+", name))]
    usable = len(numbers) == len(names) and max(numbers) < LARGEST_RUNNING_NUMBER and (np.diff(numbers) > 0).all()
    return numbers if usable else []


def frame_numbers(names: Sequence[str], frame_rate_hz: float | None = None) -> Sequence[int]:
    """The running numbers that end the names, so that a missing file is a lost frame; failing that, 0, 1, 2..."""
    numbers = endings(names) if all(name[-1:].isdecimal() for name in names) else []
    return numbers if numbers and not _are_clock_readings(np.array(numbers), frame_rate_hz) else range(len(names))


def _are_clock_readings(numbers: np.ndarray, frame_rate_hz: float | None) -> bool:
    if not len(steps := np.diff(numbers)) or steps.max() == 1:
        return False
    seconds = numbers // 10_000 * 3600 + numbers // 100 % 100 * 60 + numbers % 100
    if np.ptp(np.diff(seconds)) <= 1 < np.ptp(steps) and (numbers % 100 < 60).all():  # 103100 follows 103059
        return True
    step = float(np.median(steps))
    if frame_rate_hz and step > 1:
        if any(math.isclose(step * frame_rate_hz, ticks, rel_tol=0.1) for ticks in TICKS_PER_S):
            return True
        if not (steps % steps.min()).any():  # every so many frames were saved
            return False
    return step > LARGEST_STRIDE
