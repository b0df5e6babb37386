"""Everything that is worked out once for a rig, a frame size and a model particle."""

from functools import partial
from typing import Self

import numpy as np

from ...optics import Array, Backend, Backpropagator, ForwardModel, Light, Sampling, resample, sphere_spectrum
from ...rig import Rig
from .refine import Refiner

KEPT_POWER = 0.97  # of what the particle scatters into the pupil; a large one leaves the rim dark


class Instrument:
    def __init__(self, model: ForwardModel) -> None:
        self.model, self.sampling, self.backend = model, model.sampling, model.backend
        self.refiner = Refiner(model)
        self.backpropagator = Backpropagator(model)

    @classmethod
    def of(cls, rig: Rig, shape: tuple[int, int], backend: Backend) -> Self:
        """For a rig that names its particle."""
        assert rig.particle
        light = Light.of(rig)
        form = partial(sphere_spectrum, light, diameter_um=rig.particle.diameter_um, index=rig.particle.index)
        k = np.linspace(0, light.band_k, 512)
        power = np.cumsum(abs(form(k)) ** 2 * k)
        band_k = 1.1 * float(k[np.searchsorted(power, KEPT_POWER * power[-1])])
        return cls(ForwardModel(Sampling.of(rig, shape, band_k), form, backend))

    def hologram(self, flat: Array) -> Array:
        """A frame that has been divided by its background, on the fine grid and with mean 1."""
        fine = resample(self.backend, self.backend.xp.asarray(flat, np.float32), self.sampling.fine)
        return fine / fine.mean()
