"""Reads a recording: a finished one, one that is being written, or one whose writer was killed."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

import h5py
import numpy as np

from ..rig import FIGURES, Detections, Frame, HoloflowError, Rig, Setup, particles_from
from .schema import ENTRIES, FORMAT, VERSION

T = TypeVar("T")


class Recording:
    """`frames`, `detections` and `setups` are lazy sequences of what the file held when it was opened."""

    def __init__(self, path: str | Path) -> None:
        if not Path(path).is_file():
            raise HoloflowError(f"There is no recording {path}")
        with _reading(path), ExitStack() as on_failure:
            self._file = on_failure.enter_context(_open(path))
            attributes: Any = self._file.attrs
            if str(attributes.get("format")) != FORMAT:
                raise HoloflowError(f"{path} is an HDF5 file, but not a holoflow recording")
            if attributes["version"] > VERSION:
                raise HoloflowError(f"{path} has format version {attributes['version']}, which needs a newer holoflow")
            _require_whole(self._file)
            self.rig = Rig.from_toml(attributes["rig"], origin=f"the rig in {path}")  # as given, with no estimates
            self.software: str = attributes["software"]
            self.frames = _Ledger(self._file["frames"], _frame)
            self.detections = _Ledger(self._file["particles"], _detections)
            self.setups = _Ledger(self._file["setups"], _setup)
            on_failure.pop_all()

    @property
    def given_background(self) -> np.ndarray | None:
        """The background that the run was given. An estimated one is estimated afresh from the frames."""
        return next((setup.background for setup in self.setups if setup.background_kind == "given"), None)

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Ledger(Sequence[T]):
    def __init__(self, group: Any, build: Callable[..., T]) -> None:
        self._path, self._build = group.file.filename, build
        index = group["index"][:]  # before the arrays are opened, so that they are at least as new as it is
        self.entries: np.ndarray = index[np.logical_and.accumulate(index["valid"] == 1)]
        self._arrays = {name: group[name] for name in group if name != "index"}

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        entry = self.entries[position]

        def rows(name: str) -> np.ndarray:
            start, count = entry[f"{name}_start"], entry[f"{name}_count"]
            if start + count > len(self._arrays[name]):
                raise OSError(f"the {name} of frame {entry['frame']} are missing")
            return self._arrays[name][start : start + count]

        with _reading(self._path):
            return self._build(entry, rows)

    def __iter__(self) -> Iterator[T]:
        return (self[position] for position in range(len(self)))


def _open(path: str | Path) -> h5py.File:
    """SWMR only for a file that needs it: that mode takes damage for a write under way, and waits for ever."""
    try:
        return h5py.File(path, "r")
    except OSError as error:
        if "already open for write" not in str(error):
            raise
    return h5py.File(path, "r", swmr=True)


def _require_whole(file: Any) -> None:
    """HDF5 knows the length of a closed file only. Past the end of any other, it reads zeros."""
    datasets = [dataset for ledger in ENTRIES for dataset in file[ledger].values() if len(dataset)]
    # The last row of each may have been under way when the writer was killed.
    least_bytes = sum(dataset.nbytes - dataset.nbytes // len(dataset) for dataset in datasets)
    if Path(file.filename).stat().st_size < least_bytes:
        raise OSError("it is cut short")


def _frame(entry: np.void, rows: Callable[[str], np.ndarray]) -> Frame:
    return Frame(int(entry["frame"]), _time_s(entry), rows("pixels")[0])


def _detections(entry: np.void, rows: Callable[[str], np.ndarray]) -> Detections:
    stored = rows("rows")
    # By name, since another version may have stored other columns.
    particles = particles_from(stored, stored.dtype.names or ())
    figures: Any = {name: float(entry[name]) if name in (entry.dtype.names or ()) else math.nan for name in FIGURES}
    return Detections(int(entry["frame"]), _time_s(entry), particles, note=rows("note").tobytes().decode(), **figures)


def _setup(entry: np.void, rows: Callable[[str], np.ndarray]) -> Setup:
    details = json.loads(rows("details").tobytes())
    rig = Rig.model_validate(details["rig"])
    rest = (details[name] for name in ("background_kind", "fit", "device", "notes"))
    return Setup(int(entry["frame"]), rig, rows("background")[0], *rest)


def _time_s(entry: np.void) -> float | None:
    return None if math.isnan(entry["time_s"]) else float(entry["time_s"])


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, RuntimeError, ValueError) as error:  # h5py raises all four for a damaged file
        raise HoloflowError(f"Cannot read {path} as a recording: {' '.join(str(error).split())}") from None
