"""The distributions of size and of speed, and the kinds of particle in a mixture.

Each track counts for as many frames as it is seen in, so the shares are those of a snapshot, not of the flux.
"""

import numpy as np
import pandas as pd

from .statistics import Estimate, ratio

BINS = 40
DIP = 4  # standard errors by which a valley between two kinds must lie below both peaks
LEAST_SIZE_GAP, LEAST_INDEX_GAP = 0.06, 0.02  # kinds closer than this, in log diameter or in index, count as one
KIND_COLUMNS = [
    *("kind", "is_sphere", "diameter_um", "diameter_spread_um", "refractive_index"),
    *("tracks", "share", "concentration_per_ul", "concentration_error_per_ul", "diffusion_um2_s"),
]


def distribution(tracks: pd.DataFrame, name: str, concentration_per_ul: float, is_logarithmic: bool) -> pd.DataFrame:
    """Return the histogram of one of the tracks' columns, as a share of the particles with a value, and per µL."""
    known = tracks.query(f"{name} > 0")
    values, frames = known[name].to_numpy(), known["frames"].to_numpy(float)
    edges, bins = np.zeros(1), int(np.clip(2 * np.sqrt(len(values)), 5, BINS))
    if len(values):
        low, high = 0.99 * values.min(), 1.01 * values.max()
        edges = np.geomspace(low, high, bins + 1) if is_logarithmic else np.linspace(0, high, bins + 1)
    place = np.searchsorted(edges, values) - 1
    count, total, squares = (np.bincount(place, each, len(edges) - 1) for each in (None, frames, frames**2))
    per_frame = concentration_per_ul / max(int(np.sum(tracks["frames"])), 1)
    columns = {
        f"least_{name}": edges[:-1],
        f"most_{name}": edges[1:],
        "tracks": count,
        "share": total / max(frames.sum(), 1),
    }
    columns |= {"concentration_per_ul": total * per_frame, "concentration_error_per_ul": np.sqrt(squares) * per_frame}
    return pd.DataFrame(columns)


def size_summary(tracks: pd.DataFrame) -> dict[str, Estimate]:
    """Return the mean diameter, the standard deviation of the diameters, and the Sauter mean Σd³ / Σd²."""
    sized = tracks.query("diameter_um > 0")
    diameter_um, frames, each = sized["diameter_um"].to_numpy(), sized["frames"].to_numpy(float), np.arange(len(sized))
    mean = ratio(frames * diameter_um, frames, each)
    variance = ratio(frames * (diameter_um - mean.value) ** 2, frames, each)
    spread_um = float(np.sqrt(variance.value))
    return {
        "mean_diameter_um": mean,
        "diameter_spread_um": Estimate(spread_um, variance.error / (2 * spread_um + 1e-12)),
        "sauter_diameter_um": ratio(frames * diameter_um**3, frames * diameter_um**2, each),
    }


def kind_of(tracks: pd.DataFrame) -> np.ndarray:
    """Number each track's kind from 1, or give it 0 if it has no size.

    Objects that are not spheres are kinds of their own. Otherwise kinds are parted at clear valleys in the distribution
    of diameters, and then in that of indices, so that a broad or skewed distribution stays one kind.
    """
    log_diameter, index = np.log(tracks["diameter_um"].to_numpy()), tracks["refractive_index"].to_numpy()
    is_other, kind = tracks["is_sphere"].to_numpy() == 0, np.zeros(len(tracks), int)
    for shape in (~is_other, is_other):
        for sized in _parted(np.flatnonzero(shape & np.isfinite(log_diameter)), log_diameter, LEAST_SIZE_GAP):
            parts = _parted(sized[np.isfinite(index[sized])], index, LEAST_INDEX_GAP)
            kind[sized] = kind.max() + 1  # where the index parts a size, a track with none joins the commoner part
            for part in sorted(parts, key=len)[:-1]:
                kind[part] = kind.max() + 1
    return kind


def kinds_table(tracks: pd.DataFrame, concentration_per_ul: float) -> pd.DataFrame:
    """Return one row for each kind of particle."""
    rows, per_frame = [], concentration_per_ul / max(int(np.sum(tracks["frames"])), 1)
    sized = tracks.query("kind > 0")
    for kind, some in sized.groupby("kind"):
        frames = some["frames"].to_numpy(float)
        is_sphere, diameter_um, index, diffusion = (
            _mean(some[name].to_numpy(), frames)
            for name in ("is_sphere", "diameter_um", "refractive_index", "diffusion_um2_s")
        )
        spread_um = np.sqrt(_mean((some["diameter_um"].to_numpy() - diameter_um) ** 2, frames))
        counts = (
            len(some),
            frames.sum() / np.sum(sized["frames"]),
            frames.sum() * per_frame,
            np.linalg.norm(frames) * per_frame,
        )
        rows.append((kind, np.round(is_sphere), diameter_um, spread_um, index, *counts, diffusion))
    return pd.DataFrame(rows, columns=KIND_COLUMNS)


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    known = np.isfinite(values)
    return float(np.average(values[known], weights=weights[known])) if known.any() else np.nan


def _parted(rows: np.ndarray, values: np.ndarray, least_gap: float) -> list[np.ndarray]:
    """Cut the rows at the deepest valley of their values, seen through windows of all widths, and so each part."""
    if not len(rows):
        return []
    ordered, best, cut = np.sort(values[rows]), DIP, None
    places, width = np.linspace(ordered[0], ordered[-1], 512), least_gap
    while width < np.ptp(ordered):
        count = np.searchsorted(ordered, places + width / 2) - np.searchsorted(ordered, places - width / 2)
        peak = np.minimum(np.maximum.accumulate(count), np.maximum.accumulate(count[::-1])[::-1])
        depth = np.sqrt(2) * (np.sqrt(peak) - np.sqrt(count)) * (count < peak / 2)  # a count's root has variance 1/4
        if depth.max() > best:
            deepest = places[depth == depth.max()]
            best, cut = depth.max(), deepest[len(deepest) // 2]
        width *= 2
    if cut is None:
        return [rows]
    is_below = values[rows] < cut
    return _parted(rows[is_below], values, least_gap) + _parted(rows[~is_below], values, least_gap)
