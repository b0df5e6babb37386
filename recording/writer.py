"""Writes one file of a recording, so that it is readable whenever the writer is killed."""

import math
import os
import re
import threading
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5f, h5i, h5p, h5s  # pyright: ignore[reportAttributeAccessIssue]

from ..rig import HoloflowError
from .output import new_file
from .schema import ARRAYS, CONTINUED, GROUP_OF, Logged, entry_type, pack

CHUNK_BYTES = 2**14
SYNC_PERIOD_S = 1


class Writer:
    """One open file of a recording, for frames of the type and size of `pixels`."""

    def __init__(self, path: Path, attributes: Mapping[str, Any], pixels: np.ndarray) -> None:
        self.path, self.pixel_type, self.shape = path, pixels.dtype, pixels.shape[-2:]
        self.bytes = 0
        self._failure: Exception | None = None
        # Under SWMR datasets may grow and nothing else may change, so the file gets its name only once it has them all.
        with new_file(path) as temporary:
            self._lay_out(temporary, attributes)
        access = h5p.create(h5p.FILE_ACCESS)
        access.set_libver_bounds(h5f.LIBVER_V110, h5f.LIBVER_V110)
        access.set_file_locking(False, True)  # or a reader that came a moment ago would lock the writer out
        self._file: Any = h5py.File(h5f.open(os.fsencode(path), h5f.ACC_RDWR | h5f.ACC_SWMR_WRITE, access))
        self._groups = {
            group: [_Growing(self._file[group][name]) for name in ("index", *arrays)]
            for group, arrays in ARRAYS.items()
        }
        self._closing = threading.Event()
        self._syncer = threading.Thread(target=self._sync, args=[os.open(path, os.O_RDWR)], daemon=True)
        self._syncer.start()

    def _lay_out(self, path: Path, attributes: Mapping[str, Any]) -> None:
        with h5py.File(path, "x", libver=("v110", "v110")) as file:  # the oldest format that has SWMR
            file.attrs.update(attributes)
            file.create_dataset(CONTINUED, (0,), "u1", maxshape=(None,), chunks=(1,))
            for group, arrays in ARRAYS.items():
                for array, dtype in {"index": entry_type(group), **arrays}.items():
                    dtype, row = (self.pixel_type, self.shape) if dtype is None else (dtype, ())
                    rows = max(1, CHUNK_BYTES // (dtype.itemsize * math.prod(row)))
                    file.create_dataset(
                        f"{group}/{array}", (0, *row), dtype, maxshape=(None, *row), chunks=(rows, *row)
                    )

    def write(self, record: Logged, repeat: bool = False) -> None:
        """Append a record. Its rows reach the file before the entry that points at them."""
        index, *arrays = self._groups[GROUP_OF[type(record)]]
        fields, rows = pack(record)
        try:
            if not self._failure:
                spans = [array.extend(each) for array, each in zip(arrays, rows, strict=True)]
                index.extend(np.array([(*fields, *chain(*spans), repeat, 1)], index.dtype))
        except (OSError, RuntimeError) as error:
            self._failure = error
        self._raise_failure()
        self.bytes += index.dtype.itemsize + sum(each.nbytes for each in rows)

    def close(self, is_continued: bool = False) -> None:
        """Close the file, with a mark if the run has a next one, so that its loss can be noticed."""
        if is_continued and not self._failure:
            _Growing(self._file[CONTINUED]).extend(np.ones(1, "u1"))
        if self._failure:  # closing would crash the process, so the file stays as a kill leaves it
            for each in (self._file.id, *(array.id for array in chain(*self._groups.values()))):
                h5i.inc_ref(each)
        else:
            self._file.close()
        self._closing.set()
        self._syncer.join()
        self._raise_failure()

    def _sync(self, descriptor: int) -> None:
        """A flush only reaches the operating system. This takes it on to the disk, without holding the writer up."""
        try:
            while not self._closing.wait(SYNC_PERIOD_S):
                os.fsync(descriptor)
            os.fsync(descriptor)
        except OSError as error:
            self._failure = error
        finally:
            os.close(descriptor)

    def _raise_failure(self) -> None:
        if self._failure:
            cause = re.search(r"error message = '(.*?)'", text := " ".join(str(self._failure).split()))
            raise HoloflowError(f"Stopped recording: cannot write {self.path.name}: {cause[1] if cause else text}")


class _Growing:
    """Through h5py's low level, since its slicing would take most of the recorder's time."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self.id, self.dtype, self._length = dataset.id, dataset.dtype, 0

    def extend(self, rows: np.ndarray) -> tuple[int, int]:
        """Where the rows start, and their count."""
        start = self._length
        if len(rows):
            self._length += len(rows)
            self.id.set_extent((self._length, *rows.shape[1:]))
            space = self.id.get_space()
            space.select_hyperslab((start, *[0] * (rows.ndim - 1)), rows.shape)
            self.id.write(h5s.create_simple(rows.shape), space, np.ascontiguousarray(rows))
            self.id.flush()
        return start, len(rows)
