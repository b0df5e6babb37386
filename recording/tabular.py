"""Detections as tables, with one row per particle per frame."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from ..rig import FIGURES, PARTICLE, VELOCITY, Detections
from .output import new_file
from .overlap import map_ahead

if TYPE_CHECKING:  # pandas and Arrow are slow to import, and the recorder needs neither
    import pandas as pd

PER_FRAME = {name: name.removesuffix("_s") + "_frame" for name in VELOCITY}
BATCH_ROWS = 50_000


def table(detections: Iterable[Detections]) -> "pd.DataFrame":
    """Return a pandas table of `frame`, `time_s`, the columns of `PARTICLE` and those of each frame."""
    import pandas as pd

    return pd.DataFrame(_columns(list(detections)))


def tables(detections: Iterable[Detections], rows: int = BATCH_ROWS) -> Iterator["pd.DataFrame"]:
    """Yield the same table in one or more parts of about `rows` rows, each of whole frames."""
    return map(table, _batches(detections, rows))


def arrow_tables(detections: Iterable[Detections]) -> Iterator[Any]:
    """Yield the same parts as Arrow tables, in which NaN is a missing value."""
    import pyarrow as pa

    def array(values: np.ndarray) -> Any:  # `pa.array` would import pandas
        buffers = np.packbits(~np.isnan(values), bitorder="little"), np.ascontiguousarray(values)
        return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), list(map(pa.py_buffer, buffers)))

    for batch in _batches(detections, BATCH_ROWS):
        columns = _columns(batch)
        yield pa.Table.from_arrays(list(map(array, columns.values())), list(columns))


def write_csv(
    path: Path, detections: Iterable[Detections], scratch: Path | None = None, renamed: Mapping[str, str] = {}
) -> None:
    """Write the table to a new file, a part at a time. `renamed` gives some columns other names."""

    def append(part: Any) -> None:
        if not file.tell():  # Arrow would quote the names
            file.write(",".join(renamed.get(name, name) for name in part.column_names).encode() + b"\n")
        append_csv(file, part)

    with new_file(path, scratch) as temporary, temporary.open("wb") as file, ThreadPoolExecutor(1) as thread:
        deque(map_ahead(thread, append, arrow_tables(detections), ahead=1), maxlen=0)


def append_csv(file: BinaryIO, rows: Any) -> None:
    """Append an Arrow table's rows. Arrow formats numbers about ten times as quickly as pandas."""
    from pyarrow import csv

    csv.write_csv(rows, file, csv.WriteOptions(include_header=False))  # pyright: ignore[reportPrivateImportUsage]


def _columns(frames: list[Detections]) -> dict[str, np.ndarray]:
    counts = [len(found.particles) for found in frames]
    particles = np.concatenate([np.empty(0, PARTICLE), *(found.particles for found in frames)])

    def per_particle(name: str, dtype: type) -> np.ndarray:
        return np.repeat(np.array([getattr(found, name) for found in frames], dtype), counts)

    renamed = PER_FRAME if frames and frames[0].time_s is None else {}
    return (
        {"frame": per_particle("frame", np.int64), "time_s": per_particle("time_s", np.float64)}
        | {renamed.get(name, name): particles[name] for name in PARTICLE.names or ()}
        | {name: per_particle(name, np.float32) for name in FIGURES}
    )


def _batches(detections: Iterable[Detections], rows: int) -> Iterator[list[Detections]]:
    batch, held = [], 0
    for found in detections:
        if held >= rows:
            yield batch
            batch, held = [], 0
        batch.append(found)
        held += max(len(found.particles), 1)  # an empty frame takes memory too
    yield batch
