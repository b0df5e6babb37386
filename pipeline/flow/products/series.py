"""The same sums for each period of time."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from .blocks import Steps
from .channel import Channel, relative_speed
from .moments import MOTION, SPREAD, clusters
from .sums import Estimate, Sums

MOST_PERIODS = 128  # unless the user sets their length


class Period:
    def __init__(self) -> None:
        self.frames = self.free = 0
        self.time = 0.0  # summed over the frames
        self.motion, self.spread = Sums(MOTION), Sums(SPREAD)

    def merge(self, other: "Period") -> None:
        self.frames, self.free, self.time = self.frames + other.frames, self.free + other.free, self.time + other.time
        self.motion.merge(other.motion)
        self.spread.merge(other.spread)


class Series:
    """With no `length`, periods start one frame long and double whenever there would be too many."""

    def __init__(self, length: float | None) -> None:
        self._length, self._fixed = length or np.nan, length is not None
        self._origin = np.nan
        self._periods: dict[int, Period] = defaultdict(Period)

    def add_frames(self, times: np.ndarray, free_times: np.ndarray, interval: float) -> None:
        if np.isnan(self._origin):
            # Half a frame early, so that no time stamp's jitter or rounding decides its period.
            self._length = self._length if self._fixed else interval
            self._origin = times[0] - min(interval, self._length) / 2
        while not self._fixed and abs(times - self._origin).max() > MOST_PERIODS * self._length:
            halves, self._periods, self._length = self._periods, defaultdict(Period), 2 * self._length
            for number, half in halves.items():
                self._periods[number // 2].merge(half)
        for period, rows in self._split(times):
            period.frames += len(rows)
            period.time += times[rows].sum()
        for period, rows in self._split(free_times):
            period.free += len(rows)

    def add_motion(self, steps: Steps, records: np.ndarray) -> None:
        cluster = clusters(steps)
        for period, rows in self._split(steps.time):
            period.motion.add(records[rows], cluster[rows])

    def add_spread(self, steps: Steps, records: np.ndarray) -> None:
        cluster = clusters(steps)
        for period, rows in self._split(steps.time):
            period.spread.add(records[rows], cluster[rows])

    def table(self, channel: Channel, diffusion: Callable[[np.void], float], volume_ul: float) -> pd.DataFrame:
        return pd.DataFrame([_row(self._periods[n], channel, diffusion, volume_ul) for n in sorted(self._periods)])

    def _split(self, times: np.ndarray) -> Iterator[tuple[Period, np.ndarray]]:
        number = np.floor((times - self._origin) / self._length).astype(np.int64)
        for each, rows in pd.Series(number).groupby(number).indices.items():
            yield self._periods[int(each)], np.asarray(rows)  # pyright: ignore[reportArgumentType]


def _row(period: Period, channel: Channel, diffusion: Callable[[np.void], float], volume_ul: float) -> dict[str, float]:
    sums, along, shape = period.motion.total, channel.along, channel.shape
    row = {"time_s": period.time / period.frames, "frames": period.frames, "particles": period.free / period.frames}
    row["concentration_per_ul"] = row["particles"] / volume_ul
    row |= dict(zip(("vx_um_s", "vy_um_s", "vz_um_s"), sums["shift"][0] / (sums["time"][0] or np.nan), strict=True))
    gain = Estimate()
    if along is not None and shape is not None:
        gain = period.motion.estimate(lambda sums: relative_speed(sums, along, shape))
    for name, unit in (("peak_speed", "um_s"), ("flow_rate", "um2_s"), ("wall_shear_rate", "per_s")):
        overall = channel.quantities.get(f"{name}_{unit}", Estimate()).value
        row[f"{name}_{unit}"], row[f"{name}_error_{unit}"] = gain.value * overall, gain.error * abs(overall)
    row["diffusion_um2_s"], row["diffusion_error_um2_s"] = period.spread.estimate(diffusion)
    return row
