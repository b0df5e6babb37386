"""Smoothed paths, with velocity and acceleration. A centred fit has no lag, unlike the tracker's filter."""

import numpy as np
import pandas as pd

from ..blocks import Block
from ..statistics import starts

CHUNK_VALUES = 1_000_000


def smoothed_paths(block: Block, window: int) -> pd.DataFrame:
    """Fit a parabola in time to the `window` detections around each free one (a Savitzky-Golay filter).

    The window slides inwards at a track's ends. A track of two rows has no acceleration, and a lone row is left out.
    """
    first, count = starts(block.track)[block.track], np.bincount(block.track)[block.track]
    wanted = np.flatnonzero(block.free & (count > 1))
    time, xyz_um = block.rows["time"].copy(), block.rows["xyz_um"].copy()
    fits = np.empty((len(wanted), 3, 3))
    for part in np.array_split(np.arange(len(wanted)), 1 + len(wanted) * window // CHUNK_VALUES):
        row = wanted[part, None]
        low, high = first[row], first[row] + count[row]
        near = np.maximum(np.minimum(row - window // 2, high - window), low) + np.arange(window)
        is_there, near = near < high, np.minimum(near, high - 1)
        elapsed = time[near] - time[row]
        span = abs(elapsed).max(1, keepdims=True, initial=1e-12)
        curved = (count[row] > 2) * (elapsed / span) ** 2 / 2
        terms = np.stack([np.ones_like(elapsed), elapsed / span, curved], axis=1) * is_there[:, None]
        fit = np.linalg.solve(terms @ terms.mT + 1e-12 * np.eye(3), terms @ (xyz_um[near] - xyz_um[row]))
        fits[part] = fit / (span ** np.arange(3))[..., None]
    fits[:, 0] += xyz_um[wanted]
    fits[count[wanted] == 2, 2] = np.nan
    names = [name.format(axis) for name in ("{}_um", "v{}_um_s", "a{}_um_s2") for axis in "xyz"]
    columns = {"particle": block.rows["particle"][wanted], "frame": block.rows["frame"][wanted], "time_s": time[wanted]}
    return pd.DataFrame(columns | dict(zip(names, fits.reshape(-1, 9).T.astype(np.float32), strict=True)))
