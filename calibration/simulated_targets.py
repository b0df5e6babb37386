"""The target of each calibration step, as the simulated camera sees it."""

import math
from itertools import islice

import numpy as np

from ..acquisition.simulated import POLYSTYRENE_BEAD, SimulatedCamera
from ..rig import Frame, Rig, Simulation
from ..simulation import Sensor, Simulator, Spheres
from .frames import TranslationStage

STUCK_BEADS = 24  # in view
STUCK_HEIGHT = 0.25  # of the cell, which leaves room to move them deeper
GRID_TURN_RAD = 0.1  # nobody mounts a target square


class SimulatedTargets:
    """Stands in for the user at the simulated camera, by simulating the target of each step."""

    def __init__(self, rig: Rig, stage: TranslationStage) -> None:
        self._rig, self._stage = rig, stage
        simulation = rig.simulation or Simulation()
        self._shape = (simulation.rows, simulation.columns)
        self._simulator, self._rng = Simulator(rig, self._shape), np.random.default_rng([simulation.seed, 2])
        cell_um, sample = self._simulator.cell_um, rig.sample
        z_um = sample.z_min_um + STUCK_HEIGHT * (sample.z_max_um - sample.z_min_um)
        view_um2 = math.prod(self._shape) * (rig.pixel_um * (1 - z_um * self._simulator.light.curvature)) ** 2
        count = round(STUCK_BEADS * math.prod(cell_um) / view_um2)
        self._stuck_um = self._rng.uniform((0, 0, z_um), (*cell_um, z_um), (count, 3))

    def capture(self, step: str, count: int, length_um: float) -> list[Frame]:
        """Return `count` frames of a step. `length_um` is the grid's period or the stage's move."""
        if step == "sample":
            pictures = [frame.pixels for frame in islice(SimulatedCamera(self._rig).frames(), count)]
        else:
            intensity = self._intensity(step, length_um)
            pictures = [Sensor().expose(intensity, self._rng) for _ in range(count)]
        camera = self._rig.camera
        x, y, columns, rows = camera.region or (0, 0, *self._shape[::-1])
        pictures = [(it >> 8).astype(np.uint8) if camera.pixel_format == "Mono8" else it for it in pictures]
        return [Frame(number, None, it[y : y + rows, x : x + columns]) for number, it in enumerate(pictures)]

    def _intensity(self, step: str, length_um: float) -> np.ndarray:
        rig = self._rig
        if step in ("dark", "background"):
            return np.full(self._shape, float(step == "background"))
        if step == "grid":
            y_um, x_um = np.indices(self._shape) * rig.pixel_um
            turned = (x_um + 1j * y_um) * np.exp(1j * GRID_TURN_RAD) * math.pi / length_um
            return (1 - 0.8 * np.cos(turned.real) ** 4) * (1 - 0.8 * np.cos(turned.imag) ** 4)
        deeper_um = length_um * rig.sample.medium_index / self._stage.immersion_index
        move_um = {"stuck": (0, 0, 0), "sideways": (length_um, 0, 0), "axial": (0, 0, deeper_um)}[step]
        bead = rig.particle or POLYSTYRENE_BEAD
        xyz_um = self._simulator.wrap(self._stuck_um + move_um)
        return self._simulator.intensity(Spheres(xyz_um, bead.diameter_um, bead.index))
