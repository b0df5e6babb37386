"""The unknowns of the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .backend.arrays import Array


@dataclass(frozen=True)
class Scatterers:
    """Particles as variations on one model particle.

    Each multiplies the model particle's spectrum by amplitude · exp(-i k·r) · exp((kz - K) · (i z + taper)).
    The taper is an imaginary depth: it narrows the spectrum, as a larger diameter does.
    """

    xyz_um: Array  # (n, 3)
    amplitude: Array  # (n,) complex
    taper_um: Array  # (n,)

    @classmethod
    def at(cls, xyz_um: np.ndarray, amplitude: np.ndarray | complex = 1) -> Self:
        """Return untapered particles at (n, 3) positions."""
        count = len(xyz_um)
        return cls(xyz_um.astype(np.float32), np.full(count, amplitude, np.complex64), np.zeros(count, np.float32))

    @classmethod
    def none(cls) -> Self:
        """Return no particles."""
        return cls.at(np.zeros((0, 3)))

    def map(self, function: Callable[[Array], Array]) -> Self:
        """Return the particles with `function` applied to each of their arrays."""
        return type(self)(function(self.xyz_um), function(self.amplitude), function(self.taper_um))

    def __len__(self) -> int:
        return len(self.xyz_um)

    def __getitem__(self, which: Array) -> Self:
        return self.map(lambda column: column[which])

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))
