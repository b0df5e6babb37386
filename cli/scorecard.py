"""A run on the simulated camera, scored against what was simulated."""

import time

from ..acquisition.simulated import SimulatedCamera
from ..rig import POSITION, Detections, Frame, Record, Rig, vectors
from ..simulation import Score, score


class Scorecard:
    """Scores each frame's detections against the simulated beads, and prints as a summary."""

    def __init__(self, rig: Rig) -> None:
        self.last: tuple[Frame, Detections] | None = None
        self._truth = enumerate(SimulatedCamera(rig).truth())
        self._score = Score()
        self._frames, self._first_s, self._last_s = 0, 0.0, 0.0

    def take(self, record: Record) -> None:
        """Take in the run's next record."""
        if isinstance(record, Frame):  # its detections come next
            self._frame = record
        elif isinstance(record, Detections):
            self.last = self._frame, record
            true_um = next(xyz_um for number, (_, xyz_um) in self._truth if number == record.frame)
            self._score += score(vectors(record.particles, POSITION), true_um)
            self._frames, self._last_s = self._frames + 1, time.perf_counter()
            self._first_s = self._first_s or self._last_s

    def __str__(self) -> str:
        total, span_s = self._score, self._last_s - self._first_s
        rate = f", at {(self._frames - 1) / span_s:.1f} frames a second" if span_s else ""
        return (
            f"Against the truth: Jaccard {total.jaccard:.3f} ({total.hits} found, {total.missed} missed, "
            f"{total.false} false){rate}\n"
            f"Errors (rms): {total.xy_rms_um:.3f} µm sideways, {total.z_rms_um:.3f} µm in depth"
        )
