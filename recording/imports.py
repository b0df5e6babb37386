"""Reads a CSV or Parquet table of particles back as detections, a part at a time."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ..rig import POSITION, Detections, HoloflowError, particles_from
from .table import BATCH_ROWS, PER_FRAME

TABLE_SUFFIXES = (".csv", ".parquet")
NEEDED = ("frame", "particle", *POSITION)


def read_table(path: Path) -> Iterator[Detections]:
    """Each frame that has a row. Columns other than `frame`, `particle` and the position may be missing."""
    last, last_s = None, np.nan
    try:
        pieces = (piece for part in _parts(path) for piece in _pieces(part, path))
        for frame, same in groupby(pieces, lambda piece: piece[0]):
            if last is not None and frame < last:
                raise HoloflowError(f"In {path}, frame {frame} follows frame {last}: sort the table by frame")
            _, times_s, particles = zip(*same, strict=True)
            time_s = times_s[0]
            if last is not None and not (time_s > last_s or np.isnan([last_s, time_s]).all()):
                raise HoloflowError(
                    f"In {path}, time_s is {last_s:g} in frame {last} and {time_s:g} in frame {frame}: "
                    "it must rise with every frame, or be empty throughout"
                )
            yield Detections(frame, None if np.isnan(time_s) else time_s, np.concatenate(particles), np.nan)
            last, last_s = frame, time_s
    except (OSError, ValueError, TypeError) as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise HoloflowError(f"Cannot read {path} as a table of particles: {reason}") from None


def _parts(path: Path) -> Iterator[pd.DataFrame]:
    if path.suffix.lower() == ".parquet":
        from pyarrow.parquet import ParquetFile  # slow to import

        with ParquetFile(path, pre_buffer=False) as file:
            yield from (batch.to_pandas() for batch in file.iter_batches(BATCH_ROWS))
    else:
        with pd.read_csv(path, chunksize=BATCH_ROWS, low_memory=False) as reader:
            yield from reader


def _pieces(part: pd.DataFrame, path: Path) -> Iterator[tuple[int, float, np.ndarray]]:
    """The frame number, time and particles of each frame in the part. A frame may go on in the next part."""
    for name in NEEDED:
        if name not in part:
            raise HoloflowError(f"{path} has no column {name}; its first line needs {','.join(NEEDED)}")
        if not np.isfinite(part[name].to_numpy(float)).all():
            raise HoloflowError(f"In {path}, the column {name} has a value that is missing or infinite")
    part = part.rename(columns={per_frame: name for name, per_frame in PER_FRAME.items()})
    particles = particles_from(part, list(part))
    frames = part["frame"].to_numpy(np.int64)
    times_s = np.broadcast_to(np.asarray(part.get("time_s", np.nan), float), len(part))
    edges = np.flatnonzero(np.diff(frames, prepend=frames[:1] - 1, append=frames[-1:] + 1))
    for start, stop in pairwise(edges):
        yield int(frames[start]), float(times_s[start]), particles[start:stop]
