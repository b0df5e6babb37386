"""What the user must know of a run, without the repeats."""

import re
from dataclasses import dataclass

from ..rig import Detections, Event, Record, Setup, printable


@dataclass
class _Note:
    text: str
    frame: int | None  # the first that it applies to, if it is about single frames
    count: int = 0


class Notes:
    """Gathers the notes on a run's input, setups and frames. Those that differ only in their figures count as one."""

    def __init__(self) -> None:
        self._told: set[str] = set()
        self._notes: dict[str, _Note] = {}

    def news(self, record: Record) -> list[str]:
        """Return the lines in this record that the user has not had yet."""
        if isinstance(record, Setup):
            fresh = [note for note in record.notes if note not in self._told]
            self._told.update(fresh)
            self._notes |= {_kind(note): _Note(note, None) for note in record.notes}  # the latest estimate holds
            return fresh
        if isinstance(record, Detections) and record.note:
            return self._once(record.frame, record.note, f"Frame {record.frame}: {record.note}")
        if isinstance(record, Event) and record.kind == "input":
            return self._once(record.frame, record.text, printable(record.text))
        return []

    def repeats(self) -> list[str]:
        """Say how far each frame's note went on."""
        repeated = (note for note in self._notes.values() if note.count > 1)
        return [f"The note on frame {note.frame} applies to {note.count} frames in all" for note in repeated]

    def summary(self) -> list[str]:
        """Return every note once more, for the end of a run, where those from its start have scrolled away."""
        return [
            f"{note.text} ({note.count} frames in all)" if note.count > 1 else note.text
            for note in self._notes.values()
        ]

    def _once(self, frame: int, text: str, line: str) -> list[str]:
        note = self._notes.setdefault(f"frame {_kind(text)}", _Note(line, frame))
        note.count += 1
        return [line] if note.frame == frame else []


def _kind(note: str) -> str:
    return re.sub(r"[-−]?\d[\d.,]*", "#", note)
