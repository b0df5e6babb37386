"""The tracker's side of the localiser: numbering what was found, and starting the next fit from it."""

import numpy as np

from ...optics import Scatterers
from ...rig import ERROR, POSITION, VELOCITY, particles_from
from ..flow import Tracker
from .quality.candidates import Candidates

KEPT = 0.5  # of what sets a particle apart from the others; the rest was the speckle that lit it in that frame


class TrackedParticles:
    def __init__(self) -> None:
        self._tracker = Tracker()
        self._last, self._numbers = Candidates.none(), np.empty(0, np.int64)

    def expected(self, time: float) -> Scatterers:
        """The last frame's particles, moved to where their tracks should be at `time`."""
        last, parts = self._last, self._last.parts
        if not len(parts):
            return parts
        prediction = self._tracker.predict(time)
        _, tracks, objects = np.intersect1d(prediction.particle, self._numbers, return_indices=True)
        shift_um = np.zeros(last.xyz_um.shape, np.float32)
        shift_um[objects] = prediction.xyz_um[tracks] - last.xyz_um[objects]
        # Particles that really differ keep their size; beads of one kind start nearer to their common one.
        size = abs(parts.amplitude)
        typical = np.median(size)
        size = size + (1 - KEPT) * (typical - size) * (abs(size - typical) < 0.4 * typical)
        amplitude = size * np.exp(1j * KEPT * np.angle(parts.amplitude))
        return Scatterers(parts.xyz_um + shift_um[last.owner], amplitude.astype(np.complex64), parts.taper_um)

    def update(self, time: float, found: Candidates) -> np.ndarray:
        """`found` as rows of `PARTICLE`, with their tracks' numbers and velocities."""
        rows = particles_from(found.confidence, ())
        rows["confidence"], rows["strength"], rows["diameter_um"] = found.confidence, found.strength, found.diameter_um
        measured = found.xyz_um, found.error_um, rows["diameter_um"], rows["diameter_error_um"]
        self._numbers, velocity = self._tracker.update(time, *measured)
        self._last, rows["particle"] = found, self._numbers
        refined_um, rows["diameter_error_um"] = self._tracker.diameters(self._numbers)
        rows["diameter_um"] = np.where(np.isnan(refined_um), rows["diameter_um"], refined_um)
        columns = np.hstack([found.xyz_um, velocity, found.error_um]).T
        for name, column in zip(POSITION + VELOCITY + ERROR, columns, strict=True):
            rows[name] = column
        return rows
