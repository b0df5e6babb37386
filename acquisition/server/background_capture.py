"""Backgrounds that are taken on request, from consecutive frames."""

from dataclasses import replace

import numpy as np

from ...rig import Event, Record, StampedFrame


class BackgroundCapture:
    def __init__(self) -> None:
        self.mean: StampedFrame | None = None  # it holds for the frames of its epoch
        self._taken = 0
        self._wanted = self._count = self._epoch = 0
        self._total = np.zeros(())

    def begin(self, frames: int) -> None:
        self._wanted, self._count = frames, 0

    def follow(self, shot: StampedFrame) -> list[Record]:
        """The shot in its true epoch, and an event if it completes a background."""
        shot = replace(shot, epoch=shot.epoch + self._taken)
        if not self._wanted:
            return [shot]
        if not self._count or shot.epoch != self._epoch:
            self._total, self._count, self._epoch = np.zeros(shot.pixels.shape), 0, shot.epoch
        self._total += shot.pixels
        self._count += 1
        if self._count < self._wanted:
            return [shot]
        self._wanted = 0
        if not self._total.any():
            return [shot, Event(shot.number, "warning", "No background was taken, because the frames are black")]
        self.mean = replace(shot, pixels=(self._total / self._count).astype(np.float32), epoch=shot.epoch + 1)
        self._taken += 1
        return [shot, Event(shot.number + 1, "background", f"The background is the mean of {self._count} frames")]
