"""What the localiser has to say, without the repeats."""

import re
from collections import Counter

from ..rig import Detections, Event, Record, Setup, printable


class Notes:
    """Notes that differ only in their figures count as one."""

    def __init__(self) -> None:
        self._told: set[str] = set()
        self._first: dict[str, int] = {}
        self._frames: Counter[str] = Counter()

    def news(self, record: Record) -> list[str]:
        """The lines in this record that the user has not had yet."""
        if isinstance(record, Setup):
            fresh = [note for note in record.notes if note not in self._told]
            self._told.update(fresh)
            return fresh
        if isinstance(record, Detections) and record.note:
            return self._once(record.frame, record.note, f"Frame {record.frame}: {record.note}")
        if isinstance(record, Event) and record.kind == "input":
            return self._once(record.frame, record.text, printable(record.text))
        return []

    def _once(self, frame: int, note: str, line: str) -> list[str]:
        kind = re.sub(r"\d[\d.,]*", "#", note)
        self._frames[kind] += 1
        return [line] if self._first.setdefault(kind, frame) == frame else []

    def repeats(self) -> list[str]:
        """How far each frame's note went on."""
        return [
            f"The note on frame {self._first[kind]} applies to {count} frames in all"
            for kind, count in self._frames.items()
            if count > 1
        ]
