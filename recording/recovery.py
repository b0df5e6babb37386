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
    """A frame that fails its checksum becomes a gap, and any other record that cannot be read an event."""

    def readable(ledger: LazyRecords[Any]) -> Iterator[tuple[int, Logged]]:
        for position, number in enumerate(map(int, ledger.numbers)):
            try:
                yield number, ledger[position]
            except HoloflowError as error:
                yield number, Gap(number, 1, "damaged") if ledger is run.frames else Event(number, "damage", str(error))

    ledgers = run.events, run.gaps, run.setups, run.left_out, run.frames, run.detections
    origin = Event(0, "recovery", f"Recovered from {run.parts[0].path.name}, written by {run.software}")
    merged = heapq.merge([(0, origin)], *map(readable, ledgers), key=lambda pair: pair[0])
    with new_file(path) as draft:
        write_recording(draft, run.rig, (record for _, record in merged), run.metadata)
