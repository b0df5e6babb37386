"""Beads that drift with a flow and diffuse, between reflecting walls."""

import math
from dataclasses import replace

import numpy as np

from ..rig import HoloflowError, Particle, Sample, Simulation
from .spheres import Spheres

THERMAL_ENERGY_J = 1.380649e-23 * 293.15  # at 20 °C
WATER_VISCOSITY_PA_S = 1.002e-3
SUBSTEPS = 4  # per frame; enough to keep beads on the vortex's streamlines
CHANNEL_SHARE = 0.8  # of the view's height, which a pipe or duct takes up at most unless its size is given
ODD = np.arange(1, 100, 2)  # the terms of the duct's series


def diffusion_um2_s(diameter_um: np.ndarray | float, aspect_ratio: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the Stokes-Einstein diffusion coefficient in water. A rod's is Perrin's mean over its directions."""
    stretch = np.sqrt(np.square(aspect_ratio) - 1).clip(1e-12)
    sphere_um2_s = 1e12 * THERMAL_ENERGY_J / (3 * math.pi * WATER_VISCOSITY_PA_S * diameter_um * 1e-6)
    return sphere_um2_s * (np.arcsinh(stretch) / stretch)


class Suspension:
    """Particles in the flow of a `[simulation]` table. They are like `bead`, unless the table lists kinds.

    It repeats in x and y with the periods `cell_um`, so the (n, 3) `xyz_um` are never wrapped and row i is always
    particle i. `view_um` is the view in the focal plane, which narrows towards a point source.
    """

    def __init__(
        self,
        simulation: Simulation,
        sample: Sample,
        bead: Particle,
        cell_um: tuple[float, float],
        view_um: tuple[float, float],
        source_distance_um: float | None = None,
    ) -> None:
        self._simulation, self._time_s = simulation, 0.0
        self._cell_um, self._rng = np.array(cell_um), np.random.default_rng(simulation.seed)
        self._centre_um = np.array([*view_um, sample.z_min_um + sample.z_max_um]) / 2
        self._has_sides = simulation.flow in ("pipe", "duct")
        source_um = source_distance_um or math.inf
        height_um = view_um[1] * (1 - sample.z_max_um / source_um)
        self._half_um = _channel_um(simulation, sample, height_um, self._has_sides) / 2
        low_um, high_um = np.array([[0, 0, 0], [*cell_um, 0]], float)
        walled = slice(1 if self._has_sides else 2, 3)
        low_um[walled], high_um[walled] = (self._centre_um + np.outer([-1, 1], [0, *self._half_um]))[:, walled]
        cells_in_view = view_um[0] / cell_um[0] * (1 if self._has_sides else view_um[1] / cell_um[1])
        narrowing = 1 - self._centre_um[2] / source_um
        cells_in_view *= narrowing if self._has_sides else narrowing**2 + (self._half_um[1] / source_um) ** 2 / 3
        count = round(simulation.particles / cells_in_view)
        self.xyz_um = self._rng.uniform(low_um, high_um, (count, 3))
        if simulation.flow == "pipe":
            radius, angle = np.sqrt(self._rng.random((count, 1))), 2 * math.pi * self._rng.random(count)
            self.xyz_um[:, 1:] = self._centre_um[1:] + self._half_um * radius * np.column_stack(
                [np.cos(angle), np.sin(angle)]
            )
        self._spheres = Spheres.draw(simulation, bead, self.xyz_um, np.random.default_rng([simulation.seed, 2]))

    def spheres(self, exposure_s: float) -> Spheres:
        """Return the particles as they are now, with the distance that each moves during this exposure."""
        return replace(self._spheres, xyz_um=self.xyz_um, smear_um=self.velocity_um_s(self.xyz_um) * exposure_s)

    def velocity_um_s(self, xyz_um: np.ndarray, later_s: float = 0.0) -> np.ndarray:
        """Return the flow at (n, 3) positions, now or that much later."""
        simulation, velocity = self._simulation, np.zeros_like(xyz_um)
        across, deep = ((xyz_um - self._centre_um)[:, 1:] / self._half_um).T  # from -1 to 1 between walls
        match simulation.flow:
            case "poiseuille":
                velocity[:, 0] = 1 - deep**2
            case "pipe":
                velocity[:, 0] = 1 - across**2 - deep**2
            case "duct":
                velocity[:, 0] = self._duct(across, deep) / self._duct(np.zeros(1), np.zeros(1))
            case "shear":
                velocity[:, 0] = (1 + deep) / 2
            case "vortex":  # Taylor-Green: it repeats with the cell and, having no divergence, keeps the density even
                x, y = (2 * math.pi * (xyz_um - self._centre_um)[:, :2] / self._cell_um).T
                turning = np.column_stack([-np.cos(x) * np.sin(y), np.sin(x) * np.cos(y)])
                velocity[:, :2] = turning * self._cell_um / self._cell_um.max()
        pulse = math.sin(2 * math.pi * (simulation.pulse_hz or 0) * (self._time_s + later_s))
        return (simulation.speed_um_s + (simulation.pulse_um_s or 0) * pulse) * velocity

    def advance(self, duration_s: float) -> None:
        """Move the beads on by this time."""
        xyz_um, step_s = self.xyz_um, duration_s / SUBSTEPS
        for elapsed_s in np.arange(SUBSTEPS) * step_s:
            midway_um = xyz_um + self.velocity_um_s(xyz_um, elapsed_s) * step_s / 2
            xyz_um = xyz_um + self.velocity_um_s(midway_um, elapsed_s + step_s / 2) * step_s
        step_um = np.sqrt(2 * diffusion_um2_s(self._spheres.diameter_um, self._spheres.aspect_ratio) * duration_s)
        xyz_um += self._rng.normal(0, step_um[:, None], xyz_um.shape)

        place = (xyz_um - self._centre_um)[:, 1:] / self._half_um
        if self._simulation.flow == "pipe":
            radius = np.linalg.norm(place, axis=1, keepdims=True).clip(1e-12)
            place *= _reflected(radius) / radius
        else:
            place = np.where([self._has_sides, True], _reflected(place), place)
        xyz_um[:, 1:] = self._centre_um[1:] + place * self._half_um
        self.xyz_um, self._time_s = xyz_um, self._time_s + duration_s

    def _duct(self, across: np.ndarray, deep: np.ndarray) -> np.ndarray:
        """Σ sin(nπ (1 + t) / 2) (1 - cosh(nπas / 2) / cosh(nπa / 2)) / n³ over odd n, where a is width over depth."""
        rate, across = ODD * math.pi / 2 * self._half_um[0] / self._half_um[1], abs(across)[:, None].clip(0, 1)
        sides = (np.exp(rate * (across - 1)) + np.exp(-rate * (across + 1))) / (1 + np.exp(-2 * rate))
        return (np.sin(np.outer(1 + deep, ODD * math.pi / 2)) * (1 - sides)) @ ODD**-3.0


def _channel_um(simulation: Simulation, sample: Sample, height_um: float, has_sides: bool) -> np.ndarray:
    """Return the channel's width along y and its depth."""
    range_um = sample.z_max_um - sample.z_min_um
    depth_um = simulation.channel_depth_um or min(range_um, CHANNEL_SHARE * height_um if has_sides else math.inf)
    width_um = (simulation.channel_width_um or depth_um) if has_sides else height_um
    if depth_um > range_um or width_um > height_um:
        raise HoloflowError(
            f"The simulated channel is {width_um:g} µm wide and {depth_um:g} µm deep, but must fit the view: "
            f"{height_um:g} µm along y, and {range_um:g} µm from z_min_um to z_max_um"
        )
    return np.array([width_um, depth_um])


def _reflected(place: np.ndarray) -> np.ndarray:
    """Fold values back between -1 and 1."""
    return 1 - abs((place + 1) % 4 - 2)
