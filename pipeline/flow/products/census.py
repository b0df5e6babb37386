"""Counting: frames, free particles and the depths that they fill, and stuck beads."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ....rig import POSITION, Detections
from ...measures import UM3_PER_UL
from .blocks import Block
from .sums import Estimate

DEPTH_BINS = 4096
LEAST_TRACKS = 50  # fewer leave depths empty by chance
STRAYS = 0.01  # the share of steps at each end that may be wrong links beyond a wall


class Census:
    def __init__(self, bounds_um: np.ndarray) -> None:
        self._bounds_um = bounds_um
        self.frames = self.doubted_frames = self.steps = 0
        self._free = self._squared_stays = 0.0
        self._edges_um = np.linspace(bounds_um[2, 0], bounds_um[2, 1], DEPTH_BINS + 1)
        self._depths = np.zeros(DEPTH_BINS)
        self._stuck: dict[int, tuple[float, ...]] = {}

    def add(self, frames: Sequence[Detections], block: Block) -> None:
        self.frames += len(frames)
        self.doubted_frames += sum(bool(found.note) for found in frames)
        self.steps += len(block.steps.time)
        self._free += len(block.free_times)
        self._squared_stays += block.squared_stays
        z_um = block.steps.midpoint_um[:, 2].clip(*self._bounds_um[2])
        self._depths += np.histogram(z_um, DEPTH_BINS, tuple(self._bounds_um[2]))[0]
        rows = pd.DataFrame(block.stuck["xyz_um"], columns=list(POSITION)).assign(time=block.stuck["time"])
        beads = rows.groupby(block.stuck["particle"]).agg(
            **{name: (name, "mean") for name in POSITION}, first=("time", "min"), last=("time", "max")
        )
        for particle, *xyz_um, first, last in beads.itertuples():
            self._stuck[particle] = (*xyz_um, self._stuck[particle][3] if particle in self._stuck else first, last)

    def filled_um(self) -> np.ndarray:
        """The range of depths that holds the sample: the bounds, less what is too long empty for chance."""
        tracks = self._free**2 / (self._squared_stays or np.inf)
        if tracks < LEAST_TRACKS or not self.steps:
            return self._bounds_um[2]
        low, high = np.searchsorted(np.cumsum(self._depths), np.array([STRAYS, 1 - STRAYS]) * self.steps)
        inner_um = self._edges_um[[low, high + 1]]
        span_um = np.ptp(inner_um) / (1 - 2 * STRAYS)
        ends_um = inner_um + np.array([-STRAYS, STRAYS]) * span_um
        by_chance_um = span_um * (5 / tracks + 3 * np.sqrt(STRAYS / tracks))
        return np.where((ends_um - self._bounds_um[2]) * [1, -1] > by_chance_um, ends_um, self._bounds_um[2])

    def volume_ul(self) -> float:
        return float(np.ptp(self._bounds_um[:2], axis=1).prod() * np.ptp(self.filled_um()) / UM3_PER_UL)

    def per_frame(self) -> Estimate:
        """Particles arrive at random, and each is counted in every frame of its stay."""
        return Estimate(self._free / self.frames, self._squared_stays**0.5 / self.frames)

    def stuck(self) -> pd.DataFrame:
        rows = [(particle, *bead) for particle, bead in sorted(self._stuck.items())]
        return pd.DataFrame(rows, columns=["particle", *POSITION, "first_time_s", "last_time_s"])
