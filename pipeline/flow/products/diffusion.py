"""The mean squared displacement, and the diffusion coefficient from the axes that the flow leaves alone."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .blocks import Steps
from .channel import Channel, across
from .sums import SIGNIFICANT, BinnedRatio

LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)  # in steps
BENT = 0.25  # a change of the curve's slope by this share is not plain diffusion


class MeanSquaredDisplacement:
    def __init__(self) -> None:
        self._means = BinnedRatio(len(LAGS), 4)

    def add(self, steps: Steps) -> None:
        """Take in steps that have had the drift taken out."""
        path = np.cumsum(np.vstack([np.zeros(4), np.column_stack([steps.shift_um, steps.duration])]), axis=0)
        for number, lag in enumerate(LAGS):
            start = steps.followed(lag - 1)
            if len(start):
                moved = path.take(start + lag, 0) - path.take(start, 0)
                moved[:, :3] **= 2
                self._means.add(np.full(len(start), number), steps.track[start], moved, np.ones(len(start)))

    def table(self) -> pd.DataFrame:
        mean, error = self._means.ratios()
        columns = {"lag_s": mean[:, 3], "pairs": self._means.samples}
        columns |= {f"msd_{axis}_um2": mean[:, number] for number, axis in enumerate("xyz")}
        columns |= {f"msd_{axis}_error_um2": error[:, number] for number, axis in enumerate("xyz")}
        return pd.DataFrame(columns).query("pairs > 0")


def estimator(
    channel: Channel, motion: np.void, spread: np.void, interval: float
) -> tuple[str, Callable[[np.void], float]]:
    """Which axes to trust, in words, and the diffusion coefficient on them as a function of `SPREAD` sums.

    Along a fast flow, a small error in the drift outweighs the diffusion. Depth is the last resort: it is
    the least precise axis, and walls confine it.
    """
    drift_um2 = np.trace(motion["persistence"]) * interval**2 / (motion["persistence_time2"] or np.inf)
    brownian_um2 = np.trace(spread["sideways"]) * interval / (spread["time"] or np.inf)
    if channel.kind == "still" or drift_um2 < brownian_um2 / 4:
        return "in x and y", lambda sums: np.trace(sums["sideways"]) / (4 * sums["time"])
    persistence, ways = np.linalg.eigh(motion["persistence"] + motion["persistence"].T)
    if channel.along is None and persistence[0] / 2 > motion["depth_persistence"]:
        return "in depth", lambda sums: sums["depth"] / (2 * sums["time"])
    way = ways[:, 0] if channel.along is None else across(channel.along)
    return "across the flow", lambda sums: way @ sums["sideways"] @ way / (2 * sums["time"])


def bent_axes(msd: pd.DataFrame) -> list[str]:
    """The axes whose curve clearly leaves the line through its first two points."""
    if len(msd) < 4:
        return []
    lag = msd["lag_s"].to_numpy()[:6]
    value, error = (msd[[f"msd_{axis}{kind}_um2" for axis in "xyz"]].to_numpy()[:6] for kind in ("", "_error"))
    reach = (lag[-1] - lag[0]) / (lag[1] - lag[0])
    line = value[0] + reach * (value[1] - value[0])
    bent = abs(value[-1] - line) > np.maximum(BENT * line, SIGNIFICANT * (error[-1] + reach * error[0]))
    return [axis for axis, is_bent in zip("xyz", bent, strict=True) if is_bent]
