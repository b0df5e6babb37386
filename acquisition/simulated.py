"""A camera that films a simulated suspension. The same rig gives the same film, so its truth can be had anywhere."""

import time
from collections.abc import Iterable, Iterator

import numpy as np

from ..optics import Sensor, Simulator, Spheres
from ..rig import Frame, Particle, Rig, Simulation
from .suspension import Suspension

# What is simulated where the rig file does not say.
POLYSTYRENE_BEAD = Particle(diameter_um=1.0, index=1.59)
FRAME_RATE_HZ = 30.0
EXPOSURE_S = 1e-3


class SimulatedCamera:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._simulation = rig.simulation or Simulation()
        self._particle = rig.particle or POLYSTYRENE_BEAD
        self._simulator = Simulator(rig, (self._simulation.rows, self._simulation.columns))
        self.frame_rate_hz = rig.camera.frame_rate_hz or FRAME_RATE_HZ

    def frames(self) -> Iterator[Frame]:
        """An endless film, as fast as it can be computed."""
        noise = np.random.default_rng([self._simulation.seed, 1])
        for number, spheres in enumerate(self._scenes()):
            pixels = Sensor().expose(self._simulator.intensity(spheres), noise)
            yield Frame(number, number / self.frame_rate_hz, pixels)

    def truth(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each frame, the numbers of the beads in view and their (n, 3) positions at mid-exposure."""
        for spheres in self._scenes():
            beads = np.flatnonzero(self._simulator.in_view(spheres.xyz_um))
            yield beads, spheres.xyz_um[beads]

    def _scenes(self) -> Iterator[Spheres]:
        rig, simulation, particle = self._rig, self._simulation, self._particle
        view_um = (simulation.columns * rig.pixel_um, simulation.rows * rig.pixel_um)
        suspension = Suspension(simulation, rig.sample, particle.diameter_um, self._simulator.cell_um, view_um)
        while True:
            smear_um = suspension.velocity_um_s(suspension.xyz_um) * (rig.camera.exposure_s or EXPOSURE_S)
            yield Spheres(self._simulator.wrap(suspension.xyz_um), particle.diameter_um, particle.index, smear_um)
            suspension.advance(1 / self.frame_rate_hz)


def paced(frames: Iterable[Frame], frame_rate_hz: float) -> Iterator[Frame]:
    """No faster than a camera would give them. A machine that cannot keep up gets slow motion, not lost frames."""
    due_s = time.monotonic()
    for frame in frames:
        due_s = max(due_s, now_s := time.monotonic())
        time.sleep(due_s - now_s)
        yield frame
        due_s += 1 / frame_rate_hz
