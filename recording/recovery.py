"""A clean copy of a recording whose writer did not close it."""

import heapq
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..rig import Event, Gap, HoloflowError
from .log import write_recording
from .output import new_file
from .reader import LazyRecords, Recording
from .schema import Logged


def recover(run: Recording, path: Path) -> None:
    """Copy all that can be read. A damaged frame or file becomes a gap, and any other damaged record an event."""

    def readable(group: LazyRecords[Any]) -> Iterator[tuple[int, Logged]]:
        for position, number in enumerate(map(int, group.numbers)):
            try:
                yield number, group[position]
            except HoloflowError as error:
                yield number, Gap(number, 1, "damaged") if group is run.frames else Event(number, "damage", str(error))

    groups = run.events, run.gaps, run.setups, run.left_out, run.frames, run.detections
    origin = Event(0, "recovery", f"Recovered from {run.parts[0].path.name}, written by {run.software}")
    faults = [(0, Event(0, "damage", fault)) for fault in run.faults]
    merged = heapq.merge([(0, origin), *faults], *map(readable, groups), key=lambda pair: pair[0])
    with new_file(path) as temporary:
        write_recording(temporary, run.rig, (record for _, record in merged), run.metadata, "damaged")
