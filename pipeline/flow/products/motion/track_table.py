"""One row of results for each track.

A step's length overstates the speed, since it holds diffusion and localisation error too. So with the velocity split
into the flow's u and the particle's own w,

    speed² = (mean |u|)² + 2 mean(u · w) + mean(w · w')

where w' is the own velocity two steps later, which shares no noise with w. Pairs that straddle a turn are left out.
"""

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from ..blocks import Block, RandomSubset
from ..statistics import starts
from ..steps import Segments, Steps, chosen
from .swimming import find_turns

SWIMS = 3  # standard errors by which a track's own motion must stand out
MOST_CHORD_STEPS = 8
STEP_SUMS = (
    *("moving_time", "flow_um", "flow_own", "pairs", "own_own", "own_own_variance"),
    *("length_um", "turns", "spread_um2", "spread_time"),
)
ROW_SUMS = ("rows", "size_weight", "diameter", "diameter_variance", "indexed", "index", "tested", "spheres")
PART = np.dtype(
    [("particle", "i8"), ("first_time", "f8"), ("last_time", "f8"), ("xyz_um", "f8", 3), ("shift_um", "f8", 3)]
    + [(name, "f8") for name in ROW_SUMS + STEP_SUMS]
)


class TrackTable:
    """Gathers sums for each track. Past `most_tracks`, it keeps a random choice of them."""

    def __init__(self, most_tracks: float) -> None:
        self._parts = RandomSubset(most_tracks)

    def add(self, block: Block, own: Steps, diffusion_terms: np.ndarray) -> None:
        """Take in a block, its steps less the flow, and what `Diffusion.add` returned for them."""
        steps, first = block.steps, starts(block.track)
        parts, free = np.zeros(len(first), PART), block.free
        rows, track = chosen(block.rows, free), block.track[free]
        parts["particle"] = block.rows["particle"][first]
        parts["first_time"], parts["last_time"] = np.inf, -np.inf
        np.minimum.at(parts["first_time"], track, rows["time"])
        np.maximum.at(parts["last_time"], track, rows["time"])
        for axis in range(3):
            parts["xyz_um"][:, axis] = np.bincount(track, rows["xyz_um"][:, axis], len(parts))
            parts["shift_um"][:, axis] = np.bincount(steps.track, steps.shift_um[:, axis], len(parts))
        for name, values in _row_terms(rows).items():
            parts[name] = np.bincount(track, values, len(parts))
        if len(steps.run):
            terms = _step_terms(steps, own) | {
                "spread_um2": diffusion_terms[:, 0],
                "spread_time": diffusion_terms[:, 1],
            }
            for name, values in terms.items():
                parts[name] = np.bincount(steps.track, values, len(parts))
        parts = chosen(parts, parts["rows"] + parts["moving_time"] > 0)
        self._parts.add(parts, np.where(parts["particle"] < 0, np.arange(len(parts)), parts["particle"]))

    def table(self, has_diffusion: bool, has_swimmers: bool) -> pd.DataFrame:
        """Return the table. Diffusion and swimming speed are empty unless the sample as a whole has them."""
        sums = _merged(self._parts.records())
        net_um = np.linalg.norm(sums["shift_um"], axis=1)

        def over(top: str | np.ndarray, bottom: str) -> np.ndarray:
            return (sums[top] if isinstance(top, str) else top) / np.where(sums[bottom] > 0, sums[bottom], np.nan)

        own2 = over("own_own", "pairs") * (sums["own_own"] > SWIMS * np.sqrt(sums["own_own_variance"]))
        speed2 = over("flow_um", "moving_time") ** 2 + 2 * over("flow_own", "moving_time") + own2
        columns = {
            "particle": sums["particle"],
            "frames": sums["rows"].astype(int),
            "first_time_s": sums["first_time"],
            "duration_s": sums["last_time"] - sums["first_time"],
            **{f"mean_{axis}_um": sums["xyz_um"][:, n] / sums["rows"] for n, axis in enumerate("xyz")},
            "length_um": sums["length_um"],
            "displacement_um": net_um,
            "straightness": over(net_um, "length_um").clip(0, 1),
            "speed_um_s": np.where(sums["pairs"] > 0, np.sqrt(speed2.clip(0)), over(net_um, "moving_time")),
            "swimming_speed_um_s": np.sqrt(abs(own2)) if has_swimmers else np.nan,
            "turns": sums["turns"].astype(int),
            "diffusion_um2_s": over("spread_um2", "spread_time") if has_diffusion else np.nan,
            "diameter_um": over("diameter", "size_weight"),
            "diameter_error_um": np.sqrt(over("diameter_variance", "size_weight")),
            "refractive_index": over("index", "indexed"),
            "is_sphere": over("spheres", "tested").round(),
        }
        return pd.DataFrame(columns)


def _row_terms(rows: np.ndarray) -> dict[str, np.ndarray]:
    """Diameters are weighed by their errors. The mean claims no smaller an error, as the tracker has refined them."""
    diameter_um, index, is_sphere = rows["diameter_um"], rows["refractive_index"], rows["is_sphere"]
    sized, variance = diameter_um > 0, rows["diameter_error_um"].astype(float) ** 2
    weight = sized / np.where(variance > 0, variance, 1e12)  # one with no error counts only where none has any
    return {
        "rows": np.ones(len(rows)),
        "size_weight": weight,
        "diameter": weight * np.where(sized, diameter_um, 0),
        "diameter_variance": np.where(sized, weight * np.where(variance > 0, variance, 0), 0),
        "indexed": index > 0,
        "index": np.where(index > 0, index, 0),
        "tested": sized & np.isfinite(is_sphere),
        "spheres": sized & (is_sphere > 0),
    }


def _step_terms(steps: Steps, own: Steps) -> dict[str, np.ndarray]:
    own_velocity, noise, turns = own.velocity, own.noise(), find_turns(own)
    flow = steps.velocity - own_velocity
    now = own.followed(2)
    now = now[maximum_filter1d(turns.is_turn, 5)[now + 1] == 0]
    pairs, own_own, length_um = np.zeros((3, len(flow)))
    pairs[now], own_own[now] = 1, np.einsum("ni,ni->n", own_velocity.take(now, 0), own_velocity.take(now + 2, 0))

    # The length is that of chords which are long enough for noise to add little to them.
    flow2 = np.einsum("ni,ni->n", flow, flow)
    lasting = max(flow2.mean() + own_own.sum() / max(len(now), 1), 1e-12)
    chords = Segments.of(steps, int(np.clip(np.ceil(10 * noise.sum() / lasting), 1, MOST_CHORD_STEPS)))
    length_um[chords.first] = np.linalg.norm(chords.velocity, axis=1) * chords.duration
    return {
        "moving_time": steps.duration,
        "flow_um": np.sqrt(flow2) * steps.duration,
        "flow_own": np.einsum("ni,ni->n", flow, own.shift_um),
        "pairs": pairs,
        "own_own": own_own,
        "own_own_variance": pairs * 1.5 * (noise**2).sum(),  # successive products share up to half as much again
        "length_um": length_um,
        "turns": turns.is_turn,
    }


def _merged(parts: np.ndarray) -> np.ndarray:
    """Join the parts that each track has in several blocks."""
    parts = parts.take(np.argsort(parts["particle"], kind="stable"))
    first = starts(parts["particle"], np.cumsum(parts["particle"] < 0))
    sums = parts.take(first)
    for name in ("xyz_um", "shift_um", *ROW_SUMS, *STEP_SUMS):
        sums[name] = np.add.reduceat(parts[name], first)
    sums["first_time"] = np.minimum.reduceat(parts["first_time"], first)
    sums["last_time"] = np.maximum.reduceat(parts["last_time"], first)
    sums["diameter_variance"][sums["diameter_variance"] == 0] = np.nan
    return chosen(sums, sums["rows"] > 0)
