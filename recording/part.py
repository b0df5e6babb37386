"""One file of a recording: a finished one, one that is being written, or one whose writer was killed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..rig import HoloflowError, Rig
from .schema import ARRAYS, CONTINUED, FORMAT, OLDEST_VERSION, SUFFIXES, VERSION, Logged, unpack

UNCLOSED = "already open for write"  # what HDF5 says of a file that is being written, or whose writer was killed
LOCKING = False if os.name == "nt" else None  # on Windows, a reader's lock makes the writer fail


def is_recording(path: Path) -> bool:
    """Tell whether holoflow wrote this file, and not another program."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    try:
        with h5py.File(path, "r", locking=LOCKING) as file:
            return str(file.attrs.get("format")) == FORMAT
    except (OSError, RuntimeError, KeyError) as error:
        return UNCLOSED in str(error)


def run_of(path: Path) -> str | None:
    """Return the identifier of the run that this file belongs to, or None if that cannot be read."""
    try:
        with _open_file(path) as file:
            return str(file.attrs["run"])
    except (OSError, RuntimeError, KeyError):
        return None


class Part:
    """One file of a recording. Its indexes stay in memory, and it is opened again if it is read after `close`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: Any = None
        try:
            with _reading(path):
                self._read_head(self._open())
        finally:
            self.close()

    def _read_head(self, file: Any) -> None:
        if str(file.attrs.get("format")) != FORMAT:
            raise HoloflowError(f"{self.path} is an HDF5 file, but not a holoflow recording")
        if not OLDEST_VERSION <= (version := file.attrs["version"]) <= VERSION:
            age = "a newer" if version > VERSION else "an older"
            raise HoloflowError(f"{self.path} has format version {version}, which needs {age} holoflow")
        self.attributes = dict(file.attrs)
        self.run, self.number = str(file.attrs["run"]), int(file.attrs["part"])
        self.rig = Rig.from_toml(file.attrs["rig"], origin=f"the rig in {self.path}")
        self.metadata: dict[str, str] = dict(json.loads(file.attrs["metadata"]))
        self.is_closed = not file.swmr_mode
        self.is_continued = CONTINUED in file and len(file[CONTINUED]) > 0
        # Before the arrays are opened, so that they are at least as new as their indexes.
        indexes = {group: file[group]["index"][:] for group in ARRAYS}
        self.entries = {name: index[np.logical_and.accumulate(index["valid"] == 1)] for name, index in indexes.items()}
        self.shape: tuple[int, int] = file["frames/pixels"].shape[1:]
        self.pixel_type: np.dtype = file["frames/pixels"].dtype

    def read(self, group: str, entry: np.void) -> Logged:
        """Read the record that an entry of this group's index points at."""

        def rows(name: str) -> np.ndarray:
            if (key := f"{group}/{name}") not in self._arrays:
                self._arrays[key] = self._file[key]
            start, count = entry[f"{name}_start"], entry[f"{name}_count"]
            if start + count > len(self._arrays[key]):
                raise OSError(f"the {name} of frame {entry['frame']} are missing")
            array = self._arrays[key]
            return array[start : start + count] if count else np.empty((0, *array.shape[1:]), array.dtype)

        with _reading(self.path):
            self._open()
            return unpack(group, entry, rows)

    def close(self) -> None:
        """Close the file, if it is open."""
        if self._file is not None:
            self._file.close()
        self._file = None

    def _open(self) -> Any:
        if self._file is None:
            self._arrays: dict[str, Any] = {}
            self._file = _open_file(self.path)
            if self._file.swmr_mode:
                _require_whole(self._file)
        return self._file


def _open_file(path: Path) -> Any:
    """Use SWMR only for a file that needs it: that mode takes damage for a write under way, and waits for ever."""
    try:
        return h5py.File(path, "r", locking=LOCKING)
    except OSError as error:
        if UNCLOSED not in str(error):
            raise
        return h5py.File(path, "r", swmr=True, locking=LOCKING)


def _require_whole(file: Any) -> None:
    """HDF5 knows the length of a closed file only. Past the end of any other, it reads zeros."""
    datasets = [dataset for group in ARRAYS for dataset in file[group].values() if len(dataset)]
    # The last row of each may have been under way when the writer was killed.
    least_bytes = sum(dataset.nbytes - dataset.nbytes // len(dataset) for dataset in datasets)
    if Path(file.filename).stat().st_size < least_bytes:
        raise OSError("it is cut short")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:  # h5py raises all for a damaged file
        raise HoloflowError(f"Cannot read {path} as a recording: {' '.join(str(error).split())}") from None
