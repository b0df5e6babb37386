"""What the localiser asks of a model of the sample. There are two: `BeadModel` and `SphereModel`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ...optics import Array, Sampling


@dataclass(frozen=True)
class FrameFit:
    """A model's account of one frame. Positions are apparent ones, as under a plane wave."""

    particles: np.ndarray  # rows of `PARTICLE` for all objects in and around the view, doubtful ones too
    stands_for: np.ndarray  # how many real objects there are for each one like this that is fitted
    explained: float  # the share of the fringes' power; NaN without a fit
    variance: float  # of the hologram, whose mean is 1
    snr: float  # of one typical particle among all the others
    unexplained: Callable[[np.ndarray | None], Array]  # the hologram less all objects, or less those of a mask
    is_foreign: bool = False  # whether the frame holds something that the model cannot describe
    has_changed: bool = False  # whether its particles differ from those that the model was chosen for
    crowded: bool = False  # whether the fit has so many particles that they may be speckle, and are withheld
    gate: dict[str, Any] = field(default_factory=dict)  # the weights of the network's experts, by column


def is_same_hologram(one: Array, other: Array) -> bool:
    """Return whether two holograms are of the same frame, so that a fit of one needs no repeating."""
    return one.shape == other.shape and float(abs(one - other).max()) < 1e-5


class SampleModel(Protocol):
    """Fits one frame after another, each starting from the last."""

    sampling: Sampling

    def hologram(self, flat: Array) -> Array:
        """Return a flat-fielded frame on the model's own grid."""
        ...

    def fit(self, hologram: Array, flat: Array, shifts_um: np.ndarray | None) -> FrameFit:
        """Explain a hologram. `shifts_um` is how far each object of the last fit should have moved, if known."""
        ...
