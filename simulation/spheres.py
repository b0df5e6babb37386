"""The particles of a simulated sample, and how a `[simulation]` table's mixture is drawn."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..rig import Particle, Simulation

SIZE_STEP = 0.005  # diameters differ by whole multiples of this share, which bounds the Mie fields to be computed


@dataclass(frozen=True)
class Spheres:
    """The true positions and properties of n particles. Each property is an (n,) array, or one value for all.

    A particle whose aspect ratio is over 1 is a rod: a sphere stretched by that factor, across the beam.
    """

    xyz_um: np.ndarray  # (n, 3)
    diameter_um: np.ndarray | float
    index: np.ndarray | float
    smear_um: np.ndarray | None = None  # (n, 3), the distance moved during the exposure
    absorption_index: np.ndarray | float = 0.0  # the imaginary part of the refractive index
    aspect_ratio: np.ndarray | float = 1.0
    direction_deg: np.ndarray | float = 0.0  # of a rod, from x towards y

    @property
    def length_um(self) -> np.ndarray:
        """Each particle's greatest extent, as an (n,) array."""
        return np.broadcast_to(np.multiply(self.diameter_um, self.aspect_ratio), len(self.xyz_um))

    @classmethod
    def draw(cls, simulation: Simulation, bead: Particle, xyz_um: np.ndarray, rng: np.random.Generator) -> Self:
        """Put a particle at each of the (n, 3) positions. They are like `bead`, unless the table lists kinds."""
        count, kinds = len(xyz_um), [kind.model_dump() for kind in simulation.kinds or [bead]]
        shares = np.array([kind.get("share", 1.0) for kind in kinds])
        drawn = rng.permutation(np.searchsorted(np.cumsum(shares) / shares.sum(), (np.arange(count) + 0.5) / count))
        sigma = math.sqrt(math.log1p((simulation.size_spread or 0) ** 2))
        factor = np.exp(SIZE_STEP * np.rint(rng.normal(-(sigma**2) / 2, sigma, count) / SIZE_STEP))  # log-normal

        def each(name: str, default: float = 0.0) -> np.ndarray:
            return np.array([kind.get(name, default) for kind in kinds], float)[drawn]

        shape = each("aspect_ratio", 1.0), rng.uniform(0, 180, count)
        return cls(xyz_um, each("diameter_um") * factor, each("index"), None, each("absorption_index"), *shape)
