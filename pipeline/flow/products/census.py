"""Counting: frames, free particles and stuck beads."""

from collections.abc import Sequence

import pandas as pd

from ....rig import POSITION, Detections
from .blocks import Block
from .statistics import Estimate
from .steps import chosen


class Census:
    """Counts what the blocks hold."""

    def __init__(self) -> None:
        self.frames = self.uncounted_frames = self.doubted_frames = self.steps = self.free_rows = self.stuck_rows = 0
        self.blocks, self._squared_stays = 0, 0.0
        self._stuck: dict[int, tuple[float, ...]] = {}

    def add(self, frames: Sequence[Detections], block: Block) -> None:
        """Take in a block and the frames that it was cut from."""
        self.blocks += 1
        self.frames += len(frames)
        self.doubted_frames += sum(bool(found.note) for found in frames)
        self.steps += len(block.steps.time)
        self.free_rows += int(block.free.sum())
        self._squared_stays += block.squared_stays
        stuck = chosen(block.rows, block.counts & block.rows["stuck"])
        self.stuck_rows += len(stuck)
        rows = pd.DataFrame(stuck["xyz_um"], columns=list(POSITION)).assign(time=stuck["time"])
        beads = rows.groupby(stuck["particle"]).agg(
            **{name: (name, "mean") for name in POSITION}, first=("time", "min"), last=("time", "max")
        )
        for particle, *xyz_um, first, last in beads.itertuples():
            self._stuck[particle] = (*xyz_um, self._stuck[particle][3] if particle in self._stuck else first, last)

    def per_frame(self) -> Estimate:
        """Return the mean number of free particles. They arrive at random, and each is counted throughout its stay."""
        return Estimate(self.free_rows / self.frames, self._squared_stays**0.5 / self.frames)

    def stuck(self) -> pd.DataFrame:
        """Return one row for each stuck bead."""
        rows = [(particle, *bead) for particle, bead in sorted(self._stuck.items())]
        return pd.DataFrame(rows, columns=["particle", *POSITION, "first_time_s", "last_time_s"])

    def notes(self) -> list[str]:
        """Say what was left out, and what the localiser doubted."""
        notes = []
        if self._stuck:
            share = self.stuck_rows / (self.stuck_rows + self.free_rows)
            notes.append(f"{len(self._stuck)} stuck beads, with {share:.1%} of the detections, are left out.")
        if self.uncounted_frames:
            notes.append(
                f"{self.uncounted_frames} frames were skipped or could not be read, and do not count as empty."
            )
        if self.doubted_frames:
            notes.append(f"The localiser left a note on {self.doubted_frames} of the {self.frames} frames.")
        return notes
