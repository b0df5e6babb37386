"""The model for objects of any size, index and shape, whose time grows with particles times area."""

import math

import numpy as np

from ....optics import Array, Backend, RadialModel, Sampling
from ....rig import Rig
from ..model import FrameFit, is_same_hologram
from ..stopwatch import Stopwatch
from .measurements import measure
from .members import Members
from .population import Population
from .rounds import SphereFitter
from .solver import SphereFit, SphereSolver


class SphereModel:
    """Fits each object as a sphere of its own, or within an outline. `last` is the latest fit."""

    def __init__(self, rig: Rig, shape: tuple[int, ...], backend: Backend) -> None:
        self.sampling, self.stopwatch = Sampling.of(rig, shape), Stopwatch()
        radial = RadialModel(self.sampling, backend)
        self.solver = SphereSolver(radial, Population.unseen(rig, radial.resolution_um))
        self.fitter, self.hologram = SphereFitter(self.solver), radial.hologram
        self.last: SphereFit | None = None

    def fit(self, hologram: Array, flat: Array, shifts_um: np.ndarray | None) -> FrameFit:
        """Explain a hologram. `shifts_um` is how far each object of the last fit should have moved, if known."""
        solver, last = self.solver, self.last
        with self.stopwatch("fit"):
            if last and is_same_hologram(last.hologram, hologram):  # the estimate has fitted this very frame
                fit = last
            else:
                self.last = fit = self.fitter.fit(hologram, last and _expected(last, shifts_um))
        with self.stopwatch("report"):
            particles = measure(solver, fit)

        def unexplained(kept: np.ndarray | None) -> Array:
            return (fit if kept is None else solver.evaluate(fit, fit.members[kept])).residual.image

        explained, stands_for = (
            max(1 - fit.residual.power / (fit.empty.power + 1e-20), 0),
            particles["confidence"].round(),
        )
        # Where nothing is found, the frame is as good as one of particles too faint to tell from each other.
        snr = math.sqrt(np.median(fit.members.gain) * (1 - explained)) if stands_for.any() else 1
        return FrameFit(
            particles, np.maximum(stands_for, particles["confidence"]), explained, fit.empty.power, snr, unexplained
        )


def _expected(last: SphereFit, shifts_um: np.ndarray | None) -> Members:
    members = last.members[np.arange(len(last.members))]
    members.unknowns[:, :3] += 0 if shifts_um is None else shifts_um
    return members
