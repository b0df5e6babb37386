"""The pictures that take wave optics to compute. Each covers the same area as its frame."""

from functools import cached_property, partial

import numpy as np

from ..optics import (
    CPU,
    AngularSpectrum,
    ForwardModel,
    ResidualSpectrum,
    Sampling,
    Scatterers,
    resample,
    sphere_spectrum,
)
from ..rig import Rig
from .view import apparent_um


class Waves:
    """Refocuses frames of one rig and one shape, and subtracts their particles' fringes."""

    def __init__(self, rig: Rig, shape: tuple[int, ...]) -> None:
        self._rig, self._sampling = rig, Sampling.of(rig, shape)

    def refocused(self, flat: np.ndarray, z_um: float) -> np.ndarray:
        """Return the amplitude of the scattered field at a depth, where a particle in focus is a bright spot."""
        sampling, (rows, columns) = self._sampling, self._sampling.fine
        z_um /= self._calibrated("depth_scale", 1)
        pitch_um = (sampling.view_um[0] / rows, sampling.view_um[1] / columns)
        spectrum = AngularSpectrum(self._hologram(flat) - 1, sampling.light, pitch_um, z_um)
        return abs(spectrum.backpropagate(z_um))

    def residual(self, flat: np.ndarray, particles: np.ndarray) -> np.ndarray:
        """Return the frame less the fringes of the reported particles, about a level of 1."""
        if not (len(particles) and self._rig.particle):
            return self._hologram(flat)
        xyz_um = apparent_um(particles, self._rig)
        beads, model = Scatterers.at(xyz_um, np.nan_to_num(particles["strength"])), self._model
        field = model.field(model.spectrum(model.patches(beads), beads.amplitude))
        return 1 + ResidualSpectrum(model).unexplained(self._hologram(flat), field)

    @cached_property
    def _model(self) -> ForwardModel:
        assert self._rig.particle
        form = partial(sphere_spectrum, self._sampling.light, **self._rig.particle.model_dump())
        return ForwardModel(self._sampling, form, CPU)

    def _hologram(self, flat: np.ndarray) -> np.ndarray:
        fine = resample(CPU, flat, self._sampling.fine)
        return fine / (fine.mean() or 1)

    def _calibrated(self, name: str, default: float) -> float:
        return self._rig.calibration.value(name, default) if self._rig.calibration else default
