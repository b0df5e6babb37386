"""Simulated samples with known answers, for the benchmarks and the tests."""

from dataclasses import dataclass

import numpy as np

from holoflow.optics import Score, Sensor, Simulator, Spheres, score
from holoflow.rig import POSITION, Camera, Detections, Frame, Optics, Particle, Rig, Sample, vectors

PUBLISHED = Rig(
    optics=Optics(wavelength_um=0.6328, numerical_aperture=0.4, magnification=20),
    camera=Camera(pixel_pitch_um=3.45),
    sample=Sample(medium_index=1.33, z_min_um=3, z_max_um=503),
    particle=Particle(diameter_um=1.0, index=1.59),
)


def vary(rig: Rig, **values: float | None) -> Rig:
    """The rig with these keys changed, whichever table each is in; `particle=None` leaves that table out."""
    tables = rig.model_dump()
    for key, value in values.items():
        next((table for table in tables.values() if isinstance(table, dict) and key in table), tables)[key] = value
    return Rig.model_validate(tables)


@dataclass(frozen=True)
class Shot:
    frame: Frame
    truth_um: np.ndarray  # (n, 3), the beads in view
    ballistic: float

    def score(self, found: Detections, tolerance_um: tuple[float, ...] = (2, 2, 6)) -> Score:
        return score(vectors(found.particles, POSITION), self.truth_um, tolerance_um)


def shoot(rig: Rig, shape: tuple[int, int], beads: int, seed: int = 0, real: bool = False) -> Shot:
    """`beads` in view and no noise, as published; or, if `real`, beads all around the view too, and camera noise."""
    assert rig.particle
    rng, simulator = np.random.default_rng(seed), Simulator(rig, shape)
    view_um = (np.array(shape[::-1]) - 1) * rig.pixel_um
    width_um = np.array(simulator.cell_um) if real else view_um
    count = round(beads * np.prod(width_um / view_um))
    xyz_um = simulator.wrap(rng.uniform([0, 0, rig.sample.z_min_um], [*width_um, rig.sample.z_max_um], (count, 3)))
    field = simulator.field(Spheres(xyz_um, rig.particle.diameter_um, rig.particle.index))
    intensity = abs(field) ** 2
    frame = Frame(seed, None, Sensor().expose(intensity, rng) if real else intensity)
    return Shot(frame, xyz_um[simulator.in_view(xyz_um)], float(abs(field.mean()) ** 2 / intensity.mean()))
