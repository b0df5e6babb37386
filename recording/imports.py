"""Reads a CSV or Parquet table of particles back as detections, a part at a time."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..rig import PARTICLE, POSITION, Detections, HoloflowError, particles_from
from .tabular import BATCH_ROWS, PER_FRAME

TABLE_SUFFIXES = (".csv", ".parquet")
COUNTS = ("frame", "particle")
NEEDED = (*COUNTS, *POSITION)
SAMPLE_CHARACTERS = 2**16


def read_table(path: Path) -> Iterator[Detections]:
    """Yield each frame that has a row. Columns other than `frame`, `particle` and the position may be missing."""
    last, last_s = None, np.nan
    pieces = (piece for part in read_parts(path) for piece in _pieces(part))
    for frame, same in groupby(pieces, lambda piece: piece[0]):
        if last is not None and frame < last:
            raise HoloflowError(f"In {path}, frame {frame} follows frame {last}: sort the table by frame")
        _, times_s, rows = zip(*same, strict=True)
        time_s, particles = times_s[0], np.concatenate(rows)
        tracks, counts = np.unique(particles["particle"], return_counts=True)
        if counts.max() > 1:
            raise HoloflowError(f"In {path}, particle {tracks[counts.argmax()]} has several rows in frame {frame}")
        if last is not None and not (time_s > last_s or np.isnan([last_s, time_s]).all()):
            raise HoloflowError(
                f"In {path}, time_s is {last_s:g} in frame {last} and {time_s:g} in frame {frame}: "
                "it must rise with every frame, or be empty throughout"
            )
        yield Detections(frame, None if np.isnan(time_s) else time_s, particles, np.nan)
        last, last_s = frame, time_s


def read_parts(path: Path, needed: tuple[str, ...] = NEEDED) -> Iterator[pd.DataFrame]:
    """Yield the rows, a batch at a time, with the columns' names made plain and their numbers checked."""
    try:
        for part in _parts(path):
            part = part.rename(columns=lambda name: str(name).strip().lower())
            part = part.rename(columns={per_frame: name for name, per_frame in PER_FRAME.items()})
            if missing := [name for name in needed if name not in part]:
                raise HoloflowError(f"{path} has no column {missing[0]}; its first line needs {','.join(needed)}")
            for name in part.columns.intersection(["frame", "time_s", *(PARTICLE.names or ())]):
                _check_numbers(part[name], path)
            yield part
    except (OSError, ValueError, TypeError) as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise HoloflowError(f"Cannot read {path} as a table of particles: {reason}") from None


def _parts(path: Path) -> Iterator[pd.DataFrame]:
    if path.suffix.lower() == ".parquet":
        from pyarrow.parquet import ParquetFile  # slow to import

        with ParquetFile(path, pre_buffer=False) as file:
            yield from (batch.to_pandas() for batch in file.iter_batches(BATCH_ROWS))
    else:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = file.read(SAMPLE_CHARACTERS).split("\n")
            # A spreadsheet may put a title, or Excel's `sep=;`, above the names.
            first = next((at for at, line in enumerate(lines) if re.search(r"\bx_um\b", line, re.IGNORECASE)), 0)
            separator = max(",;\t", key=lines[first].count)
            has_commas = separator != "," and any(re.search(r"\d,\d", line) for line in lines[first + 1 :])
            file.seek(0)
            for _ in range(first):
                file.readline()
            parts = pd.read_csv(
                file,
                sep=separator,
                decimal="," if has_commas else ".",  # as most of Europe saves it
                skipinitialspace=True,
                chunksize=BATCH_ROWS,
                low_memory=False,
            )
            yield from (part.dropna(how="all") for part in parts)


def _pieces(part: pd.DataFrame) -> Iterator[tuple[int, float, np.ndarray]]:
    """The frame number, time and particles of each frame in the part. A frame may go on in the next part."""
    particles = particles_from(part, list(part))
    frames = part["frame"].to_numpy(np.int64)
    times_s = np.broadcast_to(np.asarray(part.get("time_s", np.nan), float), len(part))
    edges = np.flatnonzero(np.diff(frames, prepend=frames[:1] - 1, append=frames[-1:] + 1))
    for start, stop in pairwise(edges):
        yield int(frames[start]), float(times_s[start]), particles[start:stop]


def _check_numbers(column: Any, path: Path) -> None:
    values = np.asarray(pd.to_numeric(column, errors="coerce"), float)
    is_right = np.isfinite(values) if column.name in NEEDED else ~np.isnan(values) | column.isna().to_numpy()
    if column.name in COUNTS:
        is_right &= values == np.floor(values)
    if not is_right.all():
        value = column.iloc[is_right.argmin()]
        kind = "a whole number" if column.name in COUNTS else "a finite number"
        found = "a value that is missing" if pd.isna(value) else f"the value {str(value)!r}, not {kind}"
        raise HoloflowError(f"In {path}, {column.name} has {found}")
