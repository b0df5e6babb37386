"""Writes a recording so that it is readable whenever the writer is killed."""

import math
import os
import shutil
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import h5py
import numpy as np
from pydantic_core import to_json

from ..rig import FIGURES, PARTICLE, Detections, Frame, HoloflowError, Record, Rig, Setup
from .schema import ENTRIES, FORMAT, VERSION

FREE_FLOOR_BYTES = 256 * 2**20  # HDF5 cannot close a file on a full disk, so stop well before
CHUNK_BYTES = 2**14


def write_recording(path: Path, rig: Rig, records: Iterable[Record]) -> None:
    """Store each frame, its detections and each setup before taking the next. With no frame, no file is made."""
    records, early = iter(records), []
    for record in records:
        early.append(record)
        if isinstance(record, Frame):  # which sets the size and type of the pixels
            with _create(path) as file:
                writer = _Writer(file, rig, record.pixels)
                for each in chain(early, records):
                    _require_space(path)
                    writer.write(each)


def _create(path: Path) -> h5py.File:
    _require_space(path)
    try:
        return h5py.File(path, "x", libver=("v110", "v110"))  # the oldest format that has SWMR
    except OSError as error:
        raise HoloflowError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}") from None


def _require_space(path: Path) -> None:
    if shutil.disk_usage(path.parent).free < FREE_FLOOR_BYTES:
        raise HoloflowError(f"Stopped recording {path.name}: its disk has under {FREE_FLOOR_BYTES >> 20} MiB free")


class _Writer:
    def __init__(self, file: h5py.File, rig: Rig, pixels: np.ndarray) -> None:
        file.attrs.update(
            format=FORMAT,
            version=VERSION,
            software=f"holoflow {version('holoflow')}",
            created_utc=datetime.now(UTC).isoformat(timespec="seconds"),
            rig=rig.to_toml(),
        )
        self._pixel_type = pixels.dtype
        self._frames = _Ledger(file, "frames", pixels=(pixels.dtype, pixels.shape))
        self._particles = _Ledger(file, "particles", rows=(PARTICLE, ()), note=(np.dtype("u1"), ()))
        self._setups = _Ledger(file, "setups", background=(np.dtype("<f4"), pixels.shape), details=(np.dtype("u1"), ()))
        file.swmr_mode = True  # from here on datasets may grow, and nothing else may change

    def write(self, record: Record) -> None:
        match record:
            case Frame(number, time_s, pixels):
                if not np.can_cast(pixels.dtype, self._pixel_type):
                    raise HoloflowError(f"Frame {number} has {pixels.dtype} pixels, and the first {self._pixel_type}")
                self._frames.append((number, _or_nan(time_s)), pixels=pixels[None])
            case Detections():
                fields = (record.frame, _or_nan(record.time_s), *(getattr(record, name) for name in FIGURES))
                self._particles.append(fields, rows=record.particles, note=_bytes(record.note.encode()))
            case Setup():
                details = {name: value for name, value in vars(record).items() if name not in ("frame", "background")}
                self._setups.append(
                    (record.frame,), background=record.background[None], details=_bytes(to_json(details))
                )


class _Ledger:
    def __init__(self, file: h5py.File, name: str, **rows: tuple[np.dtype, tuple[int, ...]]) -> None:
        group = file.create_group(name)
        self._index = _growing(group, "index", ENTRIES[name], ())
        self._arrays = {array: _growing(group, array, *row) for array, row in rows.items()}

    def append(self, fields: tuple[float, ...], **rows: np.ndarray) -> None:
        """The rows reach the file before the entry that points at them."""
        spans = [(_extend(array, rows[name]), len(rows[name])) for name, array in self._arrays.items()]
        _extend(self._index, np.array([(*fields, *chain(*spans), 1)], self._index.dtype))


def _growing(group: h5py.Group, name: str, dtype: np.dtype, row_shape: tuple[int, ...]) -> h5py.Dataset:
    rows_per_chunk = max(1, CHUNK_BYTES // (dtype.itemsize * math.prod(row_shape)))
    return group.create_dataset(
        name, (0, *row_shape), dtype, maxshape=(None, *row_shape), chunks=(rows_per_chunk, *row_shape)
    )


def _extend(dataset: h5py.Dataset, rows: np.ndarray) -> int:
    start = len(dataset)
    if len(rows):
        dataset.resize(start + len(rows), axis=0)
        dataset[start:] = rows
        dataset.flush()
    return start


def _bytes(text: bytes) -> np.ndarray:
    """Strings of varying length are unsafe under SWMR, so text is stored as plain bytes."""
    return np.frombuffer(text, np.uint8)


def _or_nan(time_s: float | None) -> float:
    return math.nan if time_s is None else time_s
