"""The layout of a recording, which docs/formats.md describes, and each record's form in it.

A file has one HDF5 group for each kind of record. Its datasets only grow: arrays that hold the bulk, and an
`index` with one entry per record, which says where in each array that record's rows are.
"""

import json
import math
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from ..rig import FIGURES, PARTICLE, Detections, Event, Gap, Rig, Setup, StampedFrame, particles_from

FORMAT = "holoflow"
VERSION = 3  # raised only when an older reader would misread; new groups, fields and attributes leave it alone
OLDEST_VERSION = 2  # its particles lack the columns after `diameter_um`, which is the width of their focus
SUFFIXES = (".h5", ".hdf5")
CONTINUED = "continued"  # a dataset that gains one element once the run has a next file

Logged = StampedFrame | Gap | Event | Setup | Detections
GROUP_OF = {Event: "events", Gap: "gaps", Setup: "setups", StampedFrame: "frames", Detections: "particles"}

TEXT = np.dtype("u1")  # strings of varying length are unsafe under SWMR, so text is stored as plain bytes
ARRAYS: dict[str, dict[str, Any]] = {
    "frames": {"pixels": None},  # of the first frame's type and size
    "particles": {"rows": PARTICLE, "note": TEXT},
    "setups": {"background": np.dtype("<f4"), "details": TEXT},
    "gaps": {"reason": TEXT},
    "events": {"details": TEXT},
}
FIELDS = {
    "frames": [("time_s", "<f8"), ("utc_s", "<f8"), ("lines", "<i8"), ("epoch", "<i8"), ("crc32", "<u4")],
    "particles": [("time_s", "<f8"), *((name, "<f8") for name in FIGURES)],
    "setups": [("epoch", "<i8"), ("rows", "<i8"), ("columns", "<i8")],
    "gaps": [("count", "<i8")],
    "events": [("utc_s", "<f8")],
}


def entry_type(group: str) -> np.dtype:
    """Return the type of the entries in a group's index."""
    spans = [(f"{array}_{part}", "<i8") for array in ARRAYS[group] for part in ("start", "count")]
    # An entry that a crash left unwritten reads as zeros, which `valid` tells from a real one.
    return np.dtype([("frame", "<i8"), *FIELDS[group], *spans, ("repeat", "u1"), ("valid", "u1")])


def part_path(first: Path, part: int) -> Path:
    """Return the path of a run's file number `part`, counted from 1."""
    return first if part == 1 else first.with_stem(f"{first.stem}-{part:04}")


def later_parts(first: Path) -> list[Path]:
    """List the files whose names follow on from `first`, in order."""
    pattern = re.compile(rf"{re.escape(first.stem)}-(\d{{4,}}){re.escape(first.suffix)}")
    found = [(int(match[1]), path) for path in first.parent.iterdir() if (match := pattern.fullmatch(path.name))]
    return [path for _, path in sorted(found)]


def pack(record: Logged) -> tuple[tuple[float, ...], list[np.ndarray]]:
    """Return `frame` and the `FIELDS` of the record's entry, and its rows in each of the `ARRAYS`."""
    match record:
        case StampedFrame(number, time_s, pixels, utc_s, lines, epoch):
            pictures = np.ascontiguousarray(pixels).reshape(-1, *pixels.shape[-2:])
            stamps = number, _or_nan(time_s), _or_nan(utc_s), -1 if lines is None else lines, epoch
            return (*stamps, _checksum(pictures)), [pictures]
        case Detections():
            figures = (getattr(record, name) for name in FIGURES)
            return (record.frame, _or_nan(record.time_s), *figures), [record.particles, _text(record.note.encode())]
        case Setup():
            details = _details(record, "frame", "epoch", "background")
            return (record.frame, record.epoch, *record.background.shape), [record.background.ravel(), details]
        case Gap():
            return (record.frame, record.count), [_text(record.reason.encode())]
        case Event():
            return (record.frame, record.utc_s), [_details(record, "frame", "utc_s")]


def unpack(group: str, entry: np.void, rows: Callable[[str], np.ndarray]) -> Logged:
    """Rebuild a record from its index entry. `rows` reads its rows in the array of a given name."""
    frame = int(entry["frame"])
    match group:
        case "frames":
            if _checksum(pictures := rows("pixels")) != entry["crc32"]:
                raise OSError(f"frame {frame} is damaged")
            times_s = _or_none(entry["time_s"]), _or_none(entry["utc_s"])
            lines = None if entry["lines"] < 0 else int(entry["lines"])
            pixels = pictures[0] if len(pictures) else pictures
            return StampedFrame(frame, times_s[0], pixels, times_s[1], lines, int(entry["epoch"]))
        case "particles":  # by name, since another version may have stored other columns
            stored, known = rows("rows"), entry.dtype.names or ()
            figures: Any = {name: float(entry[name]) if name in known else math.nan for name in FIGURES}
            particles, note = particles_from(stored, stored.dtype.names or ()), rows("note").tobytes().decode()
            return Detections(frame, _or_none(entry["time_s"]), particles, note=note, **figures)
        case "setups":
            details = _known(Setup, rows("details"))
            details["rig"] = Rig.model_validate(details["rig"])
            background = rows("background").reshape(entry["rows"], entry["columns"])
            return Setup(frame, background=background, epoch=int(entry["epoch"]), **details)
        case "gaps":
            reason: Any = rows("reason").tobytes().decode()
            return Gap(frame, int(entry["count"]), reason)
        case _:
            return Event(frame, utc_s=float(entry["utc_s"]), **_known(Event, rows("details")))


def _checksum(pictures: np.ndarray) -> int:
    return zlib.crc32(pictures.reshape(-1).data)


def _details(record: Logged, *without: str) -> np.ndarray:
    return _text(to_json({name: value for name, value in vars(record).items() if name not in without}))


def _known(record_type: type[Setup | Event], details: np.ndarray) -> dict[str, Any]:
    return {name: value for name, value in json.loads(details.tobytes()).items() if name in record_type.__annotations__}


def _text(text: bytes) -> np.ndarray:
    return np.frombuffer(text, TEXT)


def _or_nan(time_s: float | None) -> float:
    return math.nan if time_s is None else time_s


def _or_none(time_s: Any) -> float | None:
    return None if math.isnan(time_s) else float(time_s)
