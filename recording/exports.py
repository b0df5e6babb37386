"""Tracks and fields in the forms that other tools read."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from ..rig import POSITION, Detections
from .output import new_file
from .tabular import append_csv, arrow_tables, tables, write_csv

NAPARI_COLUMNS = {"particle": "track_id", "frame": "t", "z_um": "z", "y_um": "y", "x_um": "x"}
VTK_TYPES = {"f4": "float", "f8": "double", "i4": "int", "i8": "vtktypeint64"}


def for_trackpy(found: pd.DataFrame) -> pd.DataFrame:
    """Return the table under trackpy's names. Positions stay in µm, so give trackpy `mpp=1`."""
    return found.rename(columns=dict(zip(POSITION, "xyz", strict=True)))


def for_napari(found: pd.DataFrame) -> pd.DataFrame:
    """Return the table as `viewer.add_tracks` takes it: by track and then by frame, in µm."""
    return found.loc[:, list(NAPARI_COLUMNS)].rename(columns=NAPARI_COLUMNS).sort_values(["track_id", "t"])


def write_parquet(path: Path, detections: Iterable[Detections]) -> None:
    """Write the table to a new Parquet file, a part at a time."""
    parts = arrow_tables(detections)
    first = next(parts)
    with new_file(path) as temporary, ParquetWriter(temporary, first.schema) as writer:
        for part in chain([first], parts):
            writer.write_table(part)


def write_trackpy(path: Path, detections: Iterable[Detections]) -> None:
    """Write a new CSV file with trackpy's names. Positions stay in µm, so give trackpy `mpp=1`."""
    write_csv(path, detections, renamed=dict(zip(POSITION, "xyz", strict=True)))


def write_napari(path: Path, detections: Iterable[Detections]) -> None:
    """Write a new CSV file as napari's `add_tracks` takes it: by track and then by frame, in µm."""
    tracks = pa.concat_tables(part.select(list(NAPARI_COLUMNS)) for part in arrow_tables(detections))
    with new_file(path) as temporary, temporary.open("wb") as file:
        file.write(",".join(NAPARI_COLUMNS.values()).encode() + b"\n")
        append_csv(file, tracks.sort_by([("particle", "ascending"), ("frame", "ascending")]))


def write_vtk_tracks(path: Path, detections: Iterable[Detections]) -> None:
    """Write a line for each track, or a vertex if it has a single point. Every column is an array on the points."""
    found = pd.concat(tables(detections), ignore_index=True)
    order = np.argsort(found["particle"].to_numpy(), kind="stable")
    lengths = np.unique(found["particle"].to_numpy(), return_counts=True)[1]
    with new_file(path) as temporary, temporary.open("wb") as file:
        _section(file, _header("POLYDATA") + f"POINTS {len(found)} float", found[list(POSITION)].to_numpy("f4"))
        for kind, chosen in (("VERTICES", lengths == 1), ("LINES", lengths > 1)):
            counts, points = lengths[chosen], order[np.repeat(chosen, lengths)]
            cells = np.insert(points, np.cumsum(counts) - counts, counts)  # each cell's size, then its points
            if len(counts):
                _section(file, f"{kind} {len(counts)} {len(cells)}", cells.astype("i4"))
        _point_data(file, found)


def write_vtk_grid(path: Path, field: pd.DataFrame, cells: tuple[int, int, int]) -> None:
    """Write a table that has one row for each point of a grid, x changing fastest."""
    with new_file(path) as temporary, temporary.open("wb") as file:
        file.write((_header("RECTILINEAR_GRID") + "DIMENSIONS {} {} {}\n".format(*cells)).encode())
        for axis, name, count in zip("XYZ", POSITION, cells, strict=True):
            _section(file, f"{axis}_COORDINATES {count} double", np.unique(field[name].to_numpy("f8")))
        _point_data(file, field)


def _header(dataset: str) -> str:
    return f"# vtk DataFile Version 4.2\nholoflow, lengths in micrometres\nBINARY\nDATASET {dataset}\n"


def _point_data(file: BinaryIO, table: pd.DataFrame) -> None:
    unit = "um_s" if "vx_um_s" in table else "um_frame"
    velocity = [f"v{axis}_{unit}" for axis in "xyz"]
    _section(file, f"POINT_DATA {len(table)}\nVECTORS velocity_{unit} float", table[velocity].to_numpy("f4"))
    rest = [name for name in table if name not in (*POSITION, *velocity)]
    file.write(f"FIELD columns {len(rest)}\n".encode())
    for name in rest:
        values = table[name].to_numpy()
        _section(file, f"{name} 1 {len(values)} {VTK_TYPES[values.dtype.str[1:]]}", values)


def _section(file: BinaryIO, title: str, values: np.ndarray) -> None:
    file.writelines([title.encode(), b"\n", values.astype(values.dtype.newbyteorder(">")).tobytes(), b"\n"])
