"""Frames that only repeat the one before, as a change of frame rate or a capture program leaves them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .stack import Stack, Unreadable

FRAMES_PROBED = 32  # a film is read through only if it has repeats among these
FEWEST_REPEATS = 3
LONGEST_RUN = 3  # of repeats; a longer stillness is the sample's own
CODEC_CHANGE = 0.1  # what lossy coding changes in a repeat, as a share of the mean square change of a real step


def without_repeats(stack: Stack) -> Stack:
    """Leave out the repeats. Evenly spread ones came from a change of rate, and others stand for dropped frames."""
    tolerance = CODEC_CHANGE if stack.is_video else 0
    if len(stack) <= FEWEST_REPEATS or not (stack.is_video or 0 in _changes(stack, 3)):
        return stack
    for count in (min(FRAMES_PROBED, len(stack)), len(stack)):
        is_repeat = _are_repeats(_changes(stack, count), tolerance)
        if is_repeat.sum() < FEWEST_REPEATS:
            return stack
    kept = np.flatnonzero(~np.r_[False, is_repeat])
    numbers, order = np.asarray(stack.numbers)[kept], np.arange(len(kept))
    stride = float(np.polyfit(order, numbers, 1)[0])
    note = f"{is_repeat.sum()} of the {len(stack)} frames only repeat the one before, and "
    result = replace(
        stack,
        read=lambda at: stack.read(int(kept[at])),
        name=lambda at: stack.name(int(kept[at])),
        times_s=None if stack.times_s is None else stack.times_s[kept],
    )
    if np.ptp(numbers - stride * order) < 1:
        notes = (*stack.notes, note + "are left out of the numbering")
        return replace(result, numbers=range(len(kept)), interval_s=stack.interval_s * stride, notes=notes)
    return replace(result, numbers=numbers.tolist(), notes=(*stack.notes, note + "count as lost"))


def _changes(stack: Stack, count: int) -> np.ndarray:
    """Return the mean square change to each of the first frames from the last. It is NaN by a blank or bad one."""

    def sample(position: int) -> np.ndarray:
        try:
            pixels = np.asarray(stack.read(position))
        except Unreadable:
            return np.array(np.nan)
        if pixels.dtype.kind not in "uif" or not pixels.size:
            return np.array(np.nan)
        values = pixels.ravel()[:: 1 + pixels.size // 2**18].astype(np.float32)
        return values if np.isfinite(values).all() and np.ptp(values) else np.array(np.nan)

    pairs = pairwise(map(sample, range(count)))
    return np.array([np.mean(np.square(new - old)) if new.shape == old.shape else np.nan for old, new in pairs])


def _are_repeats(changes: np.ndarray, tolerance: float) -> np.ndarray:
    """Find the steps that change next to nothing, and have a real step shortly before and after."""
    largest = sliding_window_view(np.pad(np.nan_to_num(changes), LONGEST_RUN, mode="reflect"), LONGEST_RUN).max(axis=1)
    around = np.minimum(largest[: len(changes)], largest[LONGEST_RUN + 1 :])
    return (around > 0) & (changes <= tolerance * around)
