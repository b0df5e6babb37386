"""Backgrounds that are taken on request, from consecutive frames."""

from dataclasses import replace

import numpy as np

from ...rig import MOST_SATURATED, Event, Record, StampedFrame, at_full_scale, thinned


class BackgroundCapture:
    """Averages frames on request. Each background that it takes begins a new epoch."""

    def __init__(self, mean: StampedFrame | None = None) -> None:
        self.mean = mean  # it holds for the frames of its epoch
        self._taken = 0
        self._wanted = self._count = self._epoch = 0
        self._total, self._is_saturated = np.zeros(()), False

    @property
    def frames_left(self) -> int:
        """How many more frames the background that is being taken needs."""
        return max(self._wanted - self._count, 0)

    def begin(self, frames: int) -> None:
        """Average the next `frames` frames."""
        self._wanted, self._count = frames, 0

    def follow(self, frame: StampedFrame) -> list[Record]:
        """Return the frame in its true epoch, and an event if it completes a background."""
        frame = replace(frame, epoch=frame.epoch + self._taken)
        if not self._wanted:
            return [frame]
        if not self._count or frame.epoch != self._epoch:
            self._total, self._count, self._epoch = np.zeros(frame.pixels.shape), 0, frame.epoch
            self._is_saturated = False
        self._total += frame.pixels
        self._count += 1
        self._is_saturated |= bool(at_full_scale(thinned(frame.pixels)).mean() > MOST_SATURATED)
        if self._count < self._wanted:
            return [frame]
        self._wanted = 0
        if fault := "black" if not self._total.any() else "saturated" if self._is_saturated else None:
            return [frame, Event(frame.number, "warning", f"No background was taken, because the frames are {fault}")]
        self.mean = replace(frame, pixels=(self._total / self._count).astype(np.float32), epoch=frame.epoch + 1)
        self._taken += 1
        return [frame, Event(frame.number + 1, "background", f"The background is the mean of {self._count} frames")]
