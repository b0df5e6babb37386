"""The count, the mean velocity and the diffusion in each period of time."""

from typing import Any

import numpy as np
import pandas as pd

from .blocks import Block
from .statistics import LEAST_CLUSTERS, numbered, starts

MOST_PERIODS = 128  # unless the user sets their length
CLUSTER_STEPS = 16


class TimeSeries:
    """Sums for each period. With no `length`, periods start one frame long and double when there are too many."""

    def __init__(self, length: float | None) -> None:
        self._length, self._is_fixed = length or np.nan, length is not None
        self._origin = np.nan
        self._sums: Any = pd.DataFrame()  # a row for each period

    def period_of(self, times: np.ndarray) -> np.ndarray:
        """Return the number of the period that holds each time."""
        return np.floor((times - self._origin) / self._length).astype(np.int64)

    def add(self, times: np.ndarray, interval: float, block: Block, diffusion_terms: np.ndarray) -> None:
        """Take in a block, with the times of its frames, their usual interval, and what `Diffusion.add` returned."""
        if np.isnan(self._origin):
            # Half a frame early, so that no time stamp's jitter or rounding decides its period.
            self._length = self._length if self._is_fixed else interval
            self._origin = times[0] - min(interval, self._length) / 2
        while not self._is_fixed and abs(times - self._origin).max() > MOST_PERIODS * self._length:
            self._sums, self._length = self._sums.groupby(self._sums.index // 2).sum(), 2 * self._length

        steps, periods = block.steps, np.unique(self.period_of(times))

        def summed(time: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(np.searchsorted(periods, self.period_of(time)), values, len(periods))

        period = self.period_of(steps.time)
        cluster = numbered(steps.track, period, np.arange(len(period)) // CLUSTER_STEPS)
        when = steps.time[starts(cluster)]
        spread, time = (np.bincount(cluster, each) for each in diffusion_terms.T)
        of_steps = dict(zip("xyz", steps.shift_um.T, strict=True))
        of_steps |= {"duration": steps.duration, "single": ~steps.bridges}
        of_steps["middle"] = (steps.time - steps.duration / 2) * ~steps.bridges
        of_clusters = {name: np.bincount(cluster, values) for name, values in of_steps.items()}
        of_clusters |= {"spread": spread, "time": time, "spread2": spread**2, "cross": spread * time, "time2": time**2}
        of_clusters["clusters"] = np.sign(time)
        sums = {
            "frames": summed(times),
            "frame_time": summed(times, times),
            "free": summed(block.rows["time"][block.free]),
        }
        sums |= {name: summed(when, values) for name, values in of_clusters.items()}
        self._sums = pd.DataFrame(sums, periods).add(self._sums, fill_value=0)

    def table(self, volume_ul: float, has_diffusion: bool) -> pd.DataFrame:
        """Return one row for each period that has frames, by its number. Its time is the middle of its steps."""
        sums = self._sums
        diffusion = (sums["spread"] / sums["time"]).where(has_diffusion & (sums["time"] > 0))
        scatter = (sums["spread2"] - 2 * diffusion * sums["cross"] + diffusion**2 * sums["time2"]).clip(0)
        error = (scatter * sums["clusters"] / (sums["clusters"] - 3)).where(sums["clusters"] >= LEAST_CLUSTERS) ** 0.5
        columns = {
            "time_s": (sums["middle"] / sums["single"]).fillna(sums["frame_time"] / sums["frames"]),
            "frames": sums["frames"].astype(int),
            "particles": sums["free"] / sums["frames"],
            "concentration_per_ul": sums["free"] / sums["frames"] / volume_ul,
            **{f"v{axis}_um_s": sums[axis] / sums["duration"] for axis in "xyz"},
            "diffusion_um2_s": diffusion,
            "diffusion_error_um2_s": error / sums["time"],
        }
        return pd.DataFrame(columns)
