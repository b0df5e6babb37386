"""The pictures that take wave optics to compute. Each covers the same area as its frame."""

from functools import cached_property, partial

import numpy as np

from ..optics import (
    CPU,
    AngularSpectrum,
    ForwardModel,
    RadialModel,
    ResidualSpectrum,
    Sampling,
    Scatterers,
    resample,
    sphere_spectra,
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
        z_um = sampling.light.apparent_depth(z_um / self._calibrated("depth_scale", 1))
        pitch_um = (sampling.view_um[0] / rows, sampling.view_um[1] / columns)
        spectrum = AngularSpectrum(self._hologram(flat) - 1, sampling.light, pitch_um, z_um)
        return abs(spectrum.backpropagate(z_um))

    def residual(self, flat: np.ndarray, particles: np.ndarray) -> np.ndarray:
        """Return the frame less the fringes of identical beads at the reported positions, about a level of 1."""
        if not (len(particles) and self._rig.particle):
            return self._hologram(flat)
        xyz_um = apparent_um(particles, self._rig, flat.shape)
        beads, model = Scatterers.at(xyz_um, np.nan_to_num(particles["strength"])), self._model
        field = model.field(model.spectrum(model.patches(beads), beads.amplitude))
        return 1 + ResidualSpectrum(model).compare(self._hologram(flat), field)[0]

    def residual_of_spheres(self, flat: np.ndarray, particles: np.ndarray) -> np.ndarray:
        """Return the same for spheres that each have their own size. An unknown index is taken to be the rig's."""
        model, light, particle = self._radial_model, self._sampling.light, self._rig.particle
        index = np.nan_to_num(particles["refractive_index"], nan=particle.index if particle else np.nan)
        is_drawn = (particles["is_sphere"] != 0) & np.isfinite(particles["diameter_um"] + index)
        hologram, xyz_um = model.hologram(flat), apparent_um(particles[is_drawn], self._rig, flat.shape)
        if is_drawn.any():
            zoom, medium = light.zoom(xyz_um[:, 2]), self._rig.sample.medium_index
            diameter_um = zoom * particles["diameter_um"][is_drawn]  # a point source enlarges it, and keeps its phase
            forms = sphere_spectra(light, model.k, diameter_um, medium + (index[is_drawn] - medium) / zoom)
            spectra = forms * light.transfer(model.k) * model.propagators(xyz_um[:, 2])
            intensity = abs(1 + model.draw(xyz_um, model.cone_um(xyz_um[:, 2]) + diameter_um, spectra)) ** 2
            return 1 + hologram / (hologram.mean() or 1) * intensity.mean() - intensity
        return hologram

    @cached_property
    def _radial_model(self) -> RadialModel:
        return RadialModel(self._sampling, CPU)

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
