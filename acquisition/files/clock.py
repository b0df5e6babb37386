"""Frame numbers from a clock's readings, and the choice between a file's times and the rig's frame rate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .stack import Stack

RATES_AGREE = 0.02
FASTEST_PLAYBACK_HZ = 61  # screens show 60 frames a second, so a quicker video keeps its camera's rate
JITTER = 0.25  # of the frame period
STEADY_SHARE = 0.8  # of the steps, which must be whole periods; half of all random steps would pass for that
PREFIXED_NUMBER = 10**6  # a first frame number this large starts with a shot's number, as Photron's 10000001 does


class FrameGrid(NamedTuple):
    """How a clock's readings fall on a steady frame rate."""

    numbers: Sequence[int]  # from 0; they skip where frames are missing
    period: float  # in the readings' unit; 0 if the frames did not come steadily
    is_exact: bool  # the readings say no more than `numbers` and `period` do


class FrameTimes(NamedTuple):
    """The times of a film's frames: each one's own stamp, or else a rate, or neither."""

    stamps_s: np.ndarray | None
    rate_hz: float | None
    origin: int  # the frame number at time 0, for `rate_hz`
    notes: list[str]


def frame_grid(readings: np.ndarray, tick: float, stated_period: float = 0) -> FrameGrid:
    """Find the frames that a steady camera dropped, from clock readings that are rounded to `tick`.

    The period is the stated one if the readings fit it. Otherwise it is the shortest step that is common.
    """
    elapsed, steps = readings - readings[0], np.diff(readings)
    if not len(steps) or steps.min() <= 0:
        return FrameGrid(range(len(readings)), 0, False)
    if stated_period:
        numbers = np.rint(elapsed / stated_period).astype(int)
        if np.diff(numbers).min() == 1 and abs(elapsed - numbers * stated_period).max() <= tick:
            return FrameGrid(numbers.tolist(), stated_period, True)
    single = steps[steps < 1.5 * np.quantile(steps, 0.1, method="lower")]
    counts = np.rint(steps / single.mean()).clip(1, None)
    if len(single) < min(2, len(steps)) or np.mean(abs(steps / single.mean() - counts) < JITTER) <= STEADY_SHARE:
        return FrameGrid(range(len(readings)), 0, False)
    numbers = np.concatenate([[0], np.cumsum(counts, dtype=int)])
    period = float(elapsed[-1] / numbers[-1])
    return FrameGrid(numbers.tolist(), period, bool(abs(elapsed - numbers * period).max() <= tick))


def choose_times(stack: Stack, rig_hz: float | None) -> FrameTimes:
    """Choose where the times come from, with a note wherever the other source might have been meant.

    Stamps were measured, so they come first. A stated rate is often a program's default or a playback rate, so the
    rig's comes before it, unless a video is too quick to be meant for playback.
    """
    stamps_s, first = stack.times_s, int(stack.numbers[0])
    if stamps_s is not None and np.isfinite(stamps_s).all() and (np.diff(stamps_s) > 0).all():
        file_hz = 1 / float(np.median(np.diff(stamps_s) / np.diff(stack.numbers))) if len(stamps_s) > 1 else None
        return FrameTimes(stamps_s, None, 0, _disagreement(file_hz, rig_hz, "its time stamps are used"))
    origin = first if first >= PREFIXED_NUMBER else 0
    file_hz = 1 / stack.interval_s if 0 < stack.interval_s < math.inf else None
    if stack.is_video and file_hz:
        if not rig_hz and file_hz <= FASTEST_PLAYBACK_HZ:
            note = (
                f"The video's own {file_hz:.4g} frames a second are used, though that may be only a playback rate: "
                "if the camera ran at another, give frame_rate_hz in the rig file"
            )
            return FrameTimes(None, file_hz, origin, [note])
        if rig_hz and file_hz > max(FASTEST_PLAYBACK_HZ, (1 + RATES_AGREE) * rig_hz):
            outcome = "the video's rate is used, since it is too high for a playback rate"
            return FrameTimes(None, file_hz, origin, _disagreement(file_hz, rig_hz, outcome))
    return FrameTimes(None, rig_hz or file_hz, origin, _disagreement(file_hz, rig_hz, "the rig's rate is used"))


def _disagreement(file_hz: float | None, rig_hz: float | None, outcome: str) -> list[str]:
    if not (file_hz and rig_hz) or math.isclose(file_hz, rig_hz, rel_tol=RATES_AGREE):
        return []
    return [f"The file has {file_hz:.4g} frames a second and the rig {rig_hz:.4g}: {outcome}"]
