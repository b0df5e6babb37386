"""What the names of a film's files say of their order, their frame numbers and their times."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import numpy as np

from .clock import frame_grid

LARGEST_RUNNING_NUMBER = 10**9  # a longer number in a name is a date or a clock reading
LARGEST_STRIDE = 10  # numbers that rise by more are more likely to be milliseconds than to be frames
UNITS_S = {"s": 1, "sec": 1, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
DATE_AND_TIME = re.compile(r"(20\d\d)\D?(\d\d)\D?(\d\d)\D{0,3}(\d\d)\D?(\d\d)\D?(\d\d)(?:\D?(\d{3}|\d{6}))?\D*$")
LAST_NUMBER = re.compile(rf"(\d+)(?:\.(\d+))?[ _-]?({'|'.join(UNITS_S)})?$", re.IGNORECASE)


class Numbering(NamedTuple):
    """The frame numbers of some files, and their stamps or frame interval if the names give those."""

    numbers: Sequence[int]
    times_s: np.ndarray | None = None
    interval_s: float = 0


def natural_order(names: Sequence[str]) -> list[int]:
    """Return the positions of the names, sorted so that 2 comes before 10, and 0.25 before 0.5."""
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
    """Return the name without its numbers, which is what the names of one series have in common."""
    return re.sub(r"[\W\d_]", "", name).casefold()


def last_numbers(names: Sequence[str]) -> list[int]:
    """Return the last number in each name, if every name has one and they rise."""
    numbers = [int(found[-1]) for name in names if (found := re.findall(r"\d+", name))]
    usable = len(numbers) == len(names) and max(numbers) < LARGEST_RUNNING_NUMBER and (np.diff(numbers) > 0).all()
    return numbers if usable else []


def number_frames(names: Sequence[str], frame_rate_hz: float | None = None) -> Numbering:
    """Number the frames by the counter or the clock in their names, so that a missing file is a lost frame."""
    counter = last_numbers(names) if all(name[-1:].isdecimal() for name in names) else []
    if counter and (seconds := _times_of_day(np.array(counter))) is not None:
        return _on_clock(seconds, 1)
    if counter and not _is_clock(np.array(counter), frame_rate_hz):
        return Numbering(counter)
    if dated := _dates(names):
        return _on_clock(*dated)
    found = [match for name in names if (match := LAST_NUMBER.search(name))]
    if len(found) < len(names):
        return Numbering(range(len(names)))
    decimals = max(len(match[2] or "") for match in found)
    readings = [int(match[1] + (match[2] or "").ljust(decimals, "0")) for match in found]
    ticks = np.array([reading - readings[0] for reading in readings], float)
    if unit_s := UNITS_S.get((found[0][3] or "").lower()) or _unit_since_1970(int(found[0][1])):
        return _on_clock(ticks, unit_s / 10**decimals)
    grid = frame_grid(ticks, 1)
    if grid.is_exact or len(ticks) < 2 or not (np.diff(ticks) > 0).all():
        return Numbering(grid.numbers)
    tick_s = _tick_s(grid.period or float(np.median(np.diff(ticks))), frame_rate_hz)
    return Numbering(grid.numbers, ticks * tick_s if tick_s else None)


def _on_clock(ticks: np.ndarray, tick_s: float) -> Numbering:
    grid = frame_grid(ticks, 1)
    if tick_s >= 1:  # too coarse to be believed before the rig's rate
        return Numbering(grid.numbers, interval_s=grid.period * tick_s)
    return Numbering(grid.numbers, (np.multiply(grid.numbers, grid.period) if grid.is_exact else ticks) * tick_s)


def _dates(names: Sequence[str]) -> tuple[np.ndarray, float] | None:
    """Return the ticks since the first name and a tick's seconds, if all end in a date and a time and these rise."""
    found = [match for name in names if (match := DATE_AND_TIME.search(name))]
    if len(found) == len(names):
        with suppress(ValueError):
            dates = [datetime.strptime("".join(match.groups()[:6]), "%Y%m%d%H%M%S") for match in found]
            per_s = 10 ** len(found[0][7] or "")
            ticks = np.array([(date - dates[0]).total_seconds() * per_s for date in dates])
            ticks += [int(match[7] or 0) for match in found]
            return (ticks - ticks[0], 1 / per_s) if (np.diff(ticks) > 0).all() else None
    return None


def _times_of_day(numbers: np.ndarray) -> np.ndarray | None:
    """Return the seconds since the first, if the numbers run as hhmmss, in which 103100 follows 103059."""
    seconds = numbers // 10_000 * 3600 + numbers // 100 % 100 * 60 + numbers % 100
    if len(numbers) < 3 or (numbers % 100 >= 60).any():
        return None
    steps_s, steps = np.diff(seconds), np.diff(numbers)
    is_steady = np.ptp(steps_s) <= 1 < np.ptp(steps)
    has_gaps = numbers[0] >= 10_000 and steps_s.min() <= LARGEST_STRIDE and np.ptp(steps_s) < np.ptp(steps)
    return (seconds - seconds[0]).astype(float) if is_steady or has_gaps else None


def _unit_since_1970(reading: int) -> float:
    """Return the unit in which this reading is a date of our time, or 0."""
    return next((unit_s for unit_s in (1, 1e-3, 1e-6, 1e-9) if 1e9 < reading * unit_s < 4e9), 0)


def _tick_s(period: float, frame_rate_hz: float | None) -> float:
    """Return a millisecond or a microsecond if that many of them are the rig's frame period, or else 0."""
    ticks_per_s = period * (frame_rate_hz or 0)
    return next((1 / known for known in (1e3, 1e6) if period > 1 and math.isclose(ticks_per_s, known, rel_tol=0.1)), 0)


def _is_clock(numbers: np.ndarray, frame_rate_hz: float | None) -> bool:
    if not len(steps := np.diff(numbers)) or steps.min() == 1:
        return False
    period = frame_grid(numbers, 1).period or float(np.median(steps))
    if _tick_s(period, frame_rate_hz):
        return True
    is_every_nth_frame = frame_rate_hz and not (steps % steps.min()).any()
    return not is_every_nth_frame and period > LARGEST_STRIDE
