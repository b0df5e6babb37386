"""Tables of hits, false detections and misses, by depth and in all."""

from collections.abc import Hashable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ...recording.imports import read_parts
from ...rig import POSITION, HoloflowError
from ...simulation import match

COUNTS = ["hits", "false", "missed"]
LAYER_UM = 50.0  # as published


def tally(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> pd.DataFrame:
    """Return a row for each hit, false detection and miss, given each frame's found and true (n, 3) positions."""
    rows = [np.empty((0, 4))]
    for found_um, true_um in pairs:
        found, true = match(found_um, true_um)
        kinds = true_um[true, 2], np.delete(found_um[:, 2], found), np.delete(true_um[:, 2], true)
        rows += [
            np.column_stack([z_um, np.tile(kind, (len(z_um), 1))]) for z_um, kind in zip(kinds, np.eye(3), strict=True)
        ]
    return pd.DataFrame(np.concatenate(rows), columns=["z_um", *COUNTS]).astype(dict.fromkeys(COUNTS, int))


def by_depth(counts: pd.DataFrame, first_um: float = 0, layer_um: float = LAYER_UM) -> pd.DataFrame:
    """Sum the counts in layers of depth, so that `z_um` becomes the middle of a layer."""
    middle_um = first_um + ((counts["z_um"] - first_um) // layer_um + 0.5) * layer_um
    return summed(counts.assign(z_um=middle_um), ["z_um"])


def summed(counts: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Sum the counts for each value of `keys`, and add their Jaccard index."""
    totals = pd.DataFrame(counts.groupby(keys)[COUNTS].sum())
    return totals.assign(jaccard=totals["hits"] / totals.sum(axis=1)).reset_index()


def score_table(found: Path, truth: Path) -> pd.DataFrame:
    """Return the `tally` of one table against another. Without a `frame` column, a table is one frame."""
    mine, true = _frames(found), _frames(truth)
    if mine and true and not mine.keys() & true.keys():
        raise HoloflowError(f"{found} and {truth} have no frame number in common")
    nothing = np.empty((0, 3))
    return tally((mine.get(frame, nothing), true.get(frame, nothing)) for frame in mine.keys() | true.keys())


def _frames(path: Path) -> dict[Hashable, np.ndarray]:
    table = pd.concat(read_parts(path, POSITION))
    xyz_um = table[list(POSITION)].to_numpy(float)
    frames = table.groupby("frame" if "frame" in table else np.zeros(len(table)))
    return {frame: xyz_um[rows] for frame, rows in frames.indices.items()}
