"""Carries a recording on after its writer was killed."""

from dataclasses import replace

import numpy as np

from ..rig import Detections, Gap, StampedFrame
from .log import Log
from .part import Part
from .schema import Logged, later_parts


class ResumableLog(Log):
    """A `Log` that can go on in the next file of its run, and then passes over whatever is stored already."""

    next_frame: int | None = None  # the first number that the earlier files do not account for
    _last_localised = -1

    def resume(self) -> None:
        """Take over the files that are there. Only the last are read, since the user may have moved the others."""
        for path in reversed([path for path in (self._path, *later_parts(self._path)) if path.exists()]):
            if not path.stat().st_size:  # its name was claimed a moment before the kill
                path.unlink()
                continue
            part = Part(path)
            self._attributes["run"], self._parts = part.run, max(self._parts, part.number)
            self._last = self._last or StampedFrame(0, None, np.empty((0, *part.shape), part.pixel_type))
            frames, gaps, found = (part.entries[group] for group in ("frames", "gaps", "particles"))
            self._last_localised = int(found["frame"].max(initial=self._last_localised))
            ends = np.concatenate([frames["frame"] + 1, gaps["frame"] + gaps["count"]])
            if len(ends):
                self.next_frame = int(ends.max())
                return

    def write(self, record: Logged) -> None:
        """Store what is new of a record."""
        if isinstance(record, Detections) and record.frame <= self._last_localised:
            return
        if (new := from_frame(record, self.next_frame)) is None:
            return
        if isinstance(new, Gap) and self._last and not self._writer:  # it must not wait in memory for the next frame
            self._open(self._last.pixels)
        super().write(new)


def from_frame(record: Logged, first: int | None) -> Logged | None:
    """Return the part of a frame or a gap that has numbers from `first` on, if any. Other records stay whole."""
    if isinstance(record, StampedFrame):
        return record if record.number >= (first or 0) else None
    if isinstance(record, Gap):
        start, stop = max(record.frame, first or 0), record.frame + record.count
        return replace(record, frame=start, count=stop - start) if stop > start else None
    return record
