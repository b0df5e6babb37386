"""Simulated holograms of beads at random, with their known answers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ..acquisition.simulated import POLYSTYRENE_BEAD
from ..rig import POSITION, Detections, Frame, HoloflowError, Particle, Rig, Simulation, vectors
from ..simulation import Score, Sensor, Simulator, Spheres, score

FULLEST = 0.2  # the share of the volume that beads may fill; placed at random, they jam soon after
MOST_REDRAWS = 1000


@dataclass(frozen=True)
class Conditions:
    """What is in the cell. A spread of 0.1 draws each bead's value evenly from 10% below to 10% above."""

    beads: int  # in view; with `surround`, on average
    diameter_um: float | None = None  # None takes the rig's particle
    index: float | None = None
    diameter_spread: float = 0
    contrast_spread: float = 0  # of the difference between the bead's index and the medium's
    surround: bool = False  # beads outside the view too, which throw fringes into it
    noise: bool = False  # a camera's counts, in place of the exact intensity

    def __post_init__(self) -> None:
        if self.beads < 0:
            raise HoloflowError(f"The number of beads must be 0 or more, not {self.beads}")
        for what, spread in {"diameter": self.diameter_spread, "contrast": self.contrast_spread}.items():
            if not 0 <= spread < 1:
                raise HoloflowError(f"The {what} spread is a fraction from 0 to below 1, not {spread:g}")

    def particle(self, rig: Rig) -> Particle:
        """Return the mean bead."""
        given = {name: value for name in ("diameter_um", "index") if (value := getattr(self, name)) is not None}
        return (rig.particle or POLYSTYRENE_BEAD).model_copy(update=given)

    def simulation(self, rig: Rig) -> Simulation:
        """Return the rig's `[simulation]`, in which a bead that is given here replaces any mixture."""
        simulation, is_given = rig.simulation or Simulation(), (self.diameter_um, self.index) != (None, None)
        return simulation.model_copy(update={"particles": self.beads} | ({"kinds": None} if is_given else {}))


@dataclass(frozen=True)
class SimulatedHologram:
    """A hologram, and the n beads in its view."""

    frame: Frame
    truth_um: np.ndarray  # (n, 3)
    ballistic: float  # the share of the light at the camera that was never scattered
    diameter_um: np.ndarray  # (n,)
    index: np.ndarray  # (n,)

    def score(self, found: Detections, tolerance_um: tuple[float, ...] = (2, 2, 6)) -> Score:
        """Score the particles that were found against the true ones."""
        return score(vectors(found.particles, POSITION), self.truth_um, tolerance_um)


def shoot(rig: Rig, shape: tuple[int, int], conditions: Conditions, seed: int = 0) -> SimulatedHologram:
    """Simulate one (rows, columns) hologram. The same seed gives the same one, and is its frame's number."""
    rng, simulator = np.random.default_rng(seed), Simulator(rig, shape)
    beads = scatter(rig, simulator, conditions, rng)
    field = simulator.field(beads)
    intensity = simulator.intensity(beads) if simulator.source_spread_rad else abs(field) ** 2
    seen = simulator.in_view(beads.xyz_um)
    frame = Frame(seed, None, Sensor().expose(intensity, rng) if conditions.noise else intensity)
    ballistic = float(abs(field.mean()) ** 2 / intensity.mean())
    return SimulatedHologram(
        frame, beads.xyz_um[seen], ballistic, np.asarray(beads.diameter_um)[seen], np.asarray(beads.index)[seen]
    )


def scatter(rig: Rig, simulator: Simulator, conditions: Conditions, rng: np.random.Generator) -> Spheres:
    """Place beads at random in the simulator's cell, so that none overlaps another."""
    view_um = (np.array(simulator.shape[::-1]) - 1) * rig.pixel_um
    width_um = np.array(simulator.cell_um) if conditions.surround else view_um
    corners_um = np.array([[0, 0, rig.sample.z_min_um], [*width_um, rig.sample.z_max_um]])
    # The view narrows towards a point source, by these factors at the two ends of the sample.
    near, far = 1 - corners_um[:, 2] * simulator.light.curvature
    narrowing = (near**2 + near * far + far**2) / 3  # the mean of its area
    count = round(conditions.beads * (np.prod(width_um / view_um) / narrowing if conditions.surround else 1))

    def places(count: int, rng: np.random.Generator) -> np.ndarray:
        xyz_um = rng.uniform(corners_um[0], corners_um[1], (count, 3))
        if conditions.surround or near == far:
            return xyz_um
        side = np.cbrt(np.interp(xyz_um[:, 2:], corners_um[:, 2], [near**3, far**3]))  # even by volume
        return np.hstack([view_um / 2 + (xyz_um[:, :2] - view_um / 2) * side, (1 - side) / simulator.light.curvature])

    xyz_um, (sizes, contrasts, redraws, kinds) = places(count, rng), rng.spawn(4)
    beads = Spheres.draw(conditions.simulation(rig), conditions.particle(rig), xyz_um, kinds)
    beads = with_spreads(rig, conditions, beads, sizes, contrasts)
    volume_um3 = np.prod(corners_um[1] - corners_um[0]) * (1 if conditions.surround else narrowing)
    xyz_um = _separated(beads, float(volume_um3), simulator.cell_um, lambda count: places(count, redraws))
    return replace(beads, xyz_um=simulator.wrap(xyz_um))


def with_spreads(
    rig: Rig, conditions: Conditions, beads: Spheres, sizes: np.random.Generator, contrasts: np.random.Generator
) -> Spheres:
    """Spread the beads' diameters and indices. Each has a random stream of its own, so it changes no other draw."""
    count, contrast = len(beads.xyz_um), beads.index - rig.sample.medium_index
    diameter_um = beads.diameter_um * (1 + conditions.diameter_spread * sizes.uniform(-1, 1, count))
    index = beads.index + contrast * conditions.contrast_spread * contrasts.uniform(-1, 1, count)
    return replace(beads, diameter_um=diameter_um, index=index)


def _separated(
    beads: Spheres, volume_um3: float, cell_um: tuple[float, float], places: Callable[[int], np.ndarray]
) -> np.ndarray:
    """Return the positions, with one bead of each overlapping pair drawn again until none is left.

    The cell repeats, and a rod takes the room of the sphere around it.
    """
    xyz_um, diameter_um, periods_um = beads.xyz_um.copy(), beads.length_um, np.array([*cell_um, 0])
    filled = math.pi / 6 * np.sum(diameter_um**3) / volume_um3
    for _ in range(MOST_REDRAWS if filled < FULLEST else 0):
        tree = KDTree(np.hstack([xyz_um[:, :2] % cell_um, xyz_um[:, 2:]]), boxsize=periods_um)
        near = tree.sparse_distance_matrix(tree, diameter_um.max(initial=0), output_type="ndarray")
        touching = near["v"] < (diameter_um[near["i"]] + diameter_um[near["j"]]) / 2
        if not len(again := np.unique(near["j"][touching & (near["i"] < near["j"])])):
            return xyz_um
        xyz_um[again] = places(len(again))
    raise HoloflowError(f"The beads would fill {filled:.0%} of the sample and overlap: ask for fewer or smaller ones")
