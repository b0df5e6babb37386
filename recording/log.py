"""A recording as it is written: a series of numbered files that open as one."""

import json
import math
import shutil
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self
from uuid import uuid4

import numpy as np

from ..rig import Continuity, Event, Frame, Gap, HoloflowError, Record, Rig, Setup, StampedFrame
from .overlap import map_ahead
from .schema import FORMAT, VERSION, Logged, part_path
from .writer import Writer

FLOOR_BYTES = 256 * 10**6  # HDF5 cannot close a file on a full disk, so stop well before


def write_recording(
    path: Path,
    rig: Rig,
    records: Iterable[Record],
    metadata: Mapping[str, str] = {},
    gap_reason: Literal["missed", "damaged"] = "missed",
    backlog: int = 0,
) -> None:
    """Store the records, and a gap wherever frame numbers jump. With no frame, no file is made.

    Up to `backlog` records are stored in another thread while the next are made.
    """
    continuity = Continuity()

    def store(record: Record) -> None:
        for each in continuity.follow(StampedFrame.of(record) if isinstance(record, Frame) else record):
            if isinstance(each, Gap) and each is not record:
                log.write(replace(each, reason=gap_reason))
            elif isinstance(each, Logged):
                log.write(each)

    with Log(path, rig, metadata) as log, ThreadPoolExecutor(1) as thread:
        deque(map_ahead(thread, store, records, backlog) if backlog else map(store, records), maxlen=0)


def room_bytes(path: Path, floor_bytes: float) -> float:
    """Return how many more bytes may be written beside `path`."""
    if (room := shutil.disk_usage(path.parent).free - floor_bytes) <= 0:
        raise HoloflowError(
            f"Cannot record to {path.name}: its disk is down to the floor of {floor_bytes / 1e9:g} GB free"
        )
    return room


class Log:
    """A recording being written. It starts a new file at `file_bytes`, at a new frame size or type, and on `roll`."""

    def __init__(
        self,
        path: Path,
        rig: Rig,
        metadata: Mapping[str, str] = {},
        file_bytes: float = math.inf,
        floor_bytes: float = FLOOR_BYTES,
    ) -> None:
        self._path, self._file_bytes, self._floor_bytes = path, file_bytes, floor_bytes
        self._attributes: dict[str, Any] = {
            "format": FORMAT,
            "version": VERSION,
            "software": f"holoflow {version('holoflow')}",
            "run": uuid4().hex,
            "rig": rig.to_toml(),
            "metadata": json.dumps(dict(metadata)),
        }
        self._writer: Writer | None = None
        self._previous: Writer | None = None
        self._last: StampedFrame | None = None
        self._waiting: list[Logged] = []  # for the frame that opens the next file
        self._in_force: dict[str, Logged] = {}  # repeated in each file, so that it also stands alone
        self._parts = 0
        self.room_bytes = room_bytes(path, floor_bytes)

    @property
    def file(self) -> str:
        """The name of the file that the next frame goes to."""
        return part_path(self._path, self._parts + (not self._writer)).name

    def write(self, record: Logged) -> None:
        """Store a record. One that comes before a file's first frame waits for that frame."""
        if isinstance(record, StampedFrame):
            self._prepare_for(record)
        if not self._writer:
            self._waiting.append(record)
            return
        self._writer.write(record)
        if isinstance(record, Setup):
            self._in_force["setup"] = record
        elif isinstance(record, Event) and record.kind == "camera":
            self._in_force["camera"] = record

    def roll(self) -> None:
        """Send the next frame to a new file. This one is closed when that exists."""
        self._previous, self._writer = self._writer or self._previous, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if self._waiting and self._last and not error_type:
                self._open(self._last.pixels)
        finally:
            if writer := self._writer or self._previous:
                writer.close()

    def _prepare_for(self, frame: StampedFrame) -> None:
        writer, pixels = self._writer, frame.pixels
        try:
            self.room_bytes = room_bytes(self._path, self._floor_bytes)
        except HoloflowError as error:
            self.write(Event(frame.number, "disk", str(error)))
            raise
        if writer and (
            (writer.shape, writer.pixel_type) != (pixels.shape[-2:], pixels.dtype) or writer.bytes >= self._file_bytes
        ):
            self.roll()
        if not self._writer:
            self._open(pixels)
        self._last = frame.left_out()

    def _open(self, pixels: np.ndarray) -> None:
        self._parts += 1
        own = {"part": self._parts, "created_utc": datetime.now(UTC).isoformat(timespec="seconds")}
        self._writer = Writer(part_path(self._path, self._parts), self._attributes | own, pixels)
        if previous := self._previous:
            self._previous = None
            previous.close(is_continued=True)
        for record in self._in_force.values():
            self._writer.write(record, repeat=True)
        waiting, self._waiting = self._waiting, []
        for record in waiting:
            self.write(record)
