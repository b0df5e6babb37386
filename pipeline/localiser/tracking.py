"""The tracker's side of the localiser: numbering what was found, and saying where it will be next."""

import numpy as np

from ...optics import Sampling
from ...rig import ERROR, POSITION, VELOCITY, vectors
from ..flow import Tracker


class TrackedParticles:
    """Links the objects of successive fits, in true coordinates."""

    def __init__(self) -> None:
        self._tracker = Tracker()
        self._xyz_um = np.empty((0, 3))

    def shifts_um(self, time: float, sampling: Sampling) -> np.ndarray:
        """Return how far each object of the last frame should appear to have moved by `time`, as (n, 3)."""
        expected_um = self._tracker.predict(time).xyz_um[: len(self._xyz_um)]
        return sampling.apparent(expected_um) - sampling.apparent(self._xyz_um)

    def update(self, time: float, apparent: np.ndarray, sampling: Sampling) -> np.ndarray:
        """Return rows of `PARTICLE` in true coordinates, with track numbers, velocities and refined diameters."""
        rows = apparent.copy()
        self._xyz_um, error_um = sampling.true(vectors(rows, POSITION), vectors(rows, ERROR))
        sizes = rows["diameter_um"], rows["diameter_error_um"]
        numbers, velocity = self._tracker.update(time, self._xyz_um, error_um, *sizes)
        rows["particle"], refined = numbers, self._tracker.diameters(numbers)
        rows["diameter_um"], rows["diameter_error_um"] = np.where(np.isnan(refined[0]), sizes, refined)
        for name, column in zip(POSITION + VELOCITY + ERROR, (*self._xyz_um.T, *velocity.T, *error_um.T), strict=True):
            rows[name] = column
        return rows
