"""The unknowns of the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .arrays import Array


@dataclass(frozen=True)
class Scatterers:
    """Particles as variations on one model particle.

    Particle j multiplies the model particle's spectrum by aⱼ · exp((i rⱼ + tⱼ) · (-kx, -ky, lag)), where r is its
    position. The taper t is the imaginary twin of the position. Its x and y tilt the spectrum, as slanting light
    from other particles does; its z narrows the spectrum, as a larger diameter does.
    """

    xyz_um: Array  # (n, 3)
    amplitude: Array  # (n,) complex
    taper_um: Array  # (n, 3)

    @classmethod
    def at(cls, xyz_um: np.ndarray, amplitude: np.ndarray | complex = 1) -> Self:
        xyz_um = np.asarray(xyz_um, np.float32)
        return cls(xyz_um, np.full(len(xyz_um), amplitude, np.complex64), np.zeros_like(xyz_um))

    @classmethod
    def none(cls) -> Self:
        return cls.at(np.zeros((0, 3)))

    def map(self, function: Callable[[Array], Array]) -> Self:
        return type(self)(function(self.xyz_um), function(self.amplitude), function(self.taper_um))

    def __len__(self) -> int:
        return len(self.xyz_um)

    def __getitem__(self, which: Array) -> Self:
        return self.map(lambda column: column[which])

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))
