"""Beads that drift with a flow and diffuse, between walls at the ends of the rig's depth range."""

import math

import numpy as np

from ..rig import Sample, Simulation

THERMAL_ENERGY_J = 1.380649e-23 * 293.15  # at 20 °C
WATER_VISCOSITY_PA_S = 1.002e-3
SUBSTEPS = 4  # per frame; enough to keep beads on the vortex's streamlines


def diffusion_um2_s(diameter_um: float) -> float:
    """The Stokes-Einstein diffusion coefficient of a sphere in water."""
    return 1e12 * THERMAL_ENERGY_J / (3 * math.pi * WATER_VISCOSITY_PA_S * diameter_um * 1e-6)


class Suspension:
    """It repeats in x and y with the periods `cell_um`, so positions are never wrapped and row i is always bead i."""

    def __init__(
        self,
        simulation: Simulation,
        sample: Sample,
        diameter_um: float,
        cell_um: tuple[float, float],
        view_um: tuple[float, float],
    ) -> None:
        self._simulation, self._diffusion_um2_s = simulation, diffusion_um2_s(diameter_um)
        self._floor_um, self._depth_um = sample.z_min_um, sample.z_max_um - sample.z_min_um
        self._cell_um, self._centre_um = np.array(cell_um), np.array(view_um) / 2
        self._rng = np.random.default_rng(simulation.seed)
        count = round(simulation.particles * math.prod(cell_um) / math.prod(view_um))
        self.xyz_um = self._rng.uniform((0, 0, sample.z_min_um), (*cell_um, sample.z_max_um), (count, 3))

    def velocity_um_s(self, xyz_um: np.ndarray) -> np.ndarray:
        height = (xyz_um[:, 2] - self._floor_um) / self._depth_um
        velocity = np.zeros_like(xyz_um)
        match self._simulation.flow:
            case "poiseuille":
                velocity[:, 0] = 4 * height * (1 - height)
            case "shear":
                velocity[:, 0] = height
            case "vortex":  # Taylor-Green: it repeats with the cell and, having no divergence, keeps the density even
                x, y = (2 * math.pi * (xyz_um[:, :2] - self._centre_um) / self._cell_um).T
                turning = np.column_stack([-np.cos(x) * np.sin(y), np.sin(x) * np.cos(y)])
                velocity[:, :2] = turning * self._cell_um / self._cell_um.max()
        return self._simulation.speed_um_s * velocity

    def advance(self, duration_s: float) -> None:
        xyz_um, step_s = self.xyz_um, duration_s / SUBSTEPS
        for _ in range(SUBSTEPS):
            midway_um = xyz_um + self.velocity_um_s(xyz_um) * step_s / 2
            xyz_um = xyz_um + self.velocity_um_s(midway_um) * step_s
        xyz_um += self._rng.normal(0, math.sqrt(2 * self._diffusion_um2_s * duration_s), xyz_um.shape)
        folded_um = (xyz_um[:, 2] - self._floor_um) % (2 * self._depth_um)  # the walls reflect
        xyz_um[:, 2] = self._floor_um + np.minimum(folded_um, 2 * self._depth_um - folded_um)
        self.xyz_um = xyz_um
