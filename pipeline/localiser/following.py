"""The tracker's side of the localiser: numbering what was found, and starting the next fit from it."""

import numpy as np

from ...optics import Scatterers
from ...rig import ERROR, PARTICLE, POSITION, VELOCITY
from ..flow import Tracker
from .report import Findings


class Follower:
    def __init__(self) -> None:
        self._tracker = Tracker()
        self._last, self._numbers = Findings.none(""), np.empty(0, np.int64)

    def expected(self, time: float) -> Scatterers:
        """The last frame's particles, moved to where their tracks should be at `time`."""
        prediction, last = self._tracker.predict(time), self._last
        _, tracks, objects = np.intersect1d(prediction.particle, self._numbers, return_indices=True)
        shift_um = np.zeros(last.xyz_um.shape, np.float32)
        shift_um[objects] = prediction.xyz_um[tracks] - last.xyz_um[objects]
        return Scatterers(last.parts.xyz_um + shift_um[last.owner], last.parts.amplitude, last.parts.taper_um)

    def update(self, time: float, found: Findings) -> np.ndarray:
        """`found` as rows of `PARTICLE`, with their tracks' numbers and velocities."""
        self._numbers, velocity = self._tracker.update(time, found.xyz_um, found.error_um)
        self._last = found
        rows = np.empty(len(self._numbers), PARTICLE)
        rows["particle"], rows["confidence"], rows["strength"] = self._numbers, found.confidence, found.strength
        for name, column in zip(POSITION + VELOCITY + ERROR, np.hstack([found.xyz_um, velocity, found.error_um]).T, strict=True):
            rows[name] = column
        return rows
