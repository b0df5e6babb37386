"""Moving all particles at once to where they best explain a frame."""

import math
from dataclasses import dataclass

import numpy as np

from ...optics import Array, ForwardModel, Noise, Patches, Scatterers, Spectrometer

RATE = 0.8  # of each particle's own Newton step, since its neighbours move too
MOMENTUM = 0.45
DAMPING = 0.001  # of a whole cone's information; it steadies particles that are seen through a sliver

# A particle's unknowns are its phase, x, y and z, which turn its spectrum, and its size and taper, which scale it.
# Each is measured here by what it does at the band's rim: in radians, or in powers of e.
TURNS, SCALES = slice(0, 4), slice(4, 6)
PHASE, SIZE, TAPER = 0, 4, 5
LARGEST_STEP = np.array([0.6, 1.2, 1.2, 1.8, 0.3, 0.5])
PHASE_SPREAD, TAPER_SPREAD = 0.2, 0.12  # among beads of one kind, each lit by the others' speckle
WIDEST_TAPER = 4


@dataclass(frozen=True)
class Fit:
    """Particles, on the host, and what they leave of a hologram, on the device."""

    hologram: Array
    particles: Scatterers
    unexplained: Array  # on the fine grid
    residual: Array  # its spectrum
    whitened: Array  # the same, over the noise
    noise: Noise
    information: float  # the squared signal-to-noise ratio of a model particle whose whole cone is seen


class Refiner:
    """Block Gauss-Newton with momentum: each particle takes the step that would be right if it moved alone."""

    def __init__(self, model: ForwardModel) -> None:
        self.model, self.backend, sampling = model, model.backend, model.sampling
        self.spectrometer = Spectrometer(model)
        self._units = np.array([1, *sampling.radian_um, 1, sampling.radian_um[2]])

    def evaluate(self, hologram: Array, particles: Scatterers | None = None) -> Fit:
        particles = particles or Scatterers.none()
        on_device = particles.map(self.backend.upload)
        unexplained, residual = self._compare(hologram, self.model.patches(on_device), on_device.amplitude)
        noise = self.spectrometer.noise(residual)
        whitened = residual * self.spectrometer.spread(noise.weights)
        information = float(self.model.ring_information(noise.weights).sum())
        return Fit(hologram, particles, unexplained, residual, whitened, noise, information)

    def refine(self, fit: Fit, particles: Scatterers, steps: int) -> Scatterers:
        """Move `particles`, under the noise and the spread of particles that `fit` has shown so far."""
        if not len(particles):
            return particles
        backend, xp = self.backend, self.backend.xp
        # A particle that is still growing must not take the long steps that its present size would allow.
        scale = backend.upload(np.maximum(abs(particles.amplitude), 0.5 * np.median(abs(particles.amplitude))))
        particles = particles.map(backend.upload)
        size, phase = abs(particles.amplitude), xp.angle(particles.amplitude)
        weights = self.spectrometer.spread(2 * fit.noise.weights)
        prior = self._prior(fit.particles)
        inverse = xp.linalg.inv(self._curvature(fit, particles, scale, DAMPING))
        largest, widest_um = backend.upload(LARGEST_STEP * self._units), float(WIDEST_TAPER * self._units[TAPER])
        velocity = 0
        for _ in range(steps):
            patches = self.model.patches(particles)
            residual = self._compare(fit.hologram, patches, particles.amplitude)[1]
            pull = self.model.correlate(patches, residual * weights) * (scale * backend.cis(-phase))[:, None]
            slope = xp.concatenate([pull.imag, pull.real[:, ::3]], axis=1)
            slope[:, PHASE] -= float(prior[PHASE]) * phase
            slope[:, TAPER] -= float(prior[TAPER]) * particles.taper_um
            step = (inverse @ slope[..., None])[..., 0]
            step[:, TURNS] *= (scale / xp.maximum(size, scale))[:, None]
            for kind in (TURNS, SCALES):
                step[:, kind] /= xp.maximum((abs(step[:, kind]) / largest[kind]).max(axis=1, keepdims=True), 1)
            velocity = MOMENTUM * velocity + RATE * step
            size, phase = xp.maximum(size + scale * velocity[:, SIZE], 0.02 * scale), phase + velocity[:, PHASE]
            taper_um = (particles.taper_um + velocity[:, TAPER]).clip(-widest_um, widest_um)
            particles = Scatterers(particles.xyz_um + velocity[:, 1:4], size * backend.cis(phase), taper_um)
        return particles.map(backend.download)

    def uncertainty(self, fit: Fit, particles: Scatterers) -> tuple[np.ndarray, np.ndarray]:
        """Each particle's signal-to-noise ratio, and the (n, 3) standard errors of its position."""
        on_device = particles.map(self.backend.upload)
        curvature = self.backend.download(self._curvature(fit, on_device, abs(on_device.amplitude), 1e-5))
        variances = np.linalg.inv(curvature[:, TURNS, TURNS].astype(float)).diagonal(axis1=1, axis2=2)
        return np.sqrt(curvature[:, SIZE, SIZE]), np.sqrt(variances[:, 1:])

    def _compare(self, hologram: Array, patches: Patches, amplitude: Array) -> tuple[Array, Array]:
        if len(amplitude):
            field = self.model.field(self.model.spectrum(patches, amplitude))
        else:
            field = self.backend.xp.ones(hologram.shape, np.complex64)
        unexplained = self.spectrometer.unexplained(hologram, field)
        return unexplained, self.spectrometer.spectrum(unexplained, field)

    def _curvature(self, fit: Fit, particles: Scatterers, size: Array, damping: float) -> Array:
        """(n, 6, 6), of the log-posterior. Size and taper act on the spectrum as phase and z do, but for a factor i."""
        upload = self.backend.upload
        curvature = self.backend.xp.zeros((len(particles), 6, 6), np.float32)
        curvature[:, TURNS, TURNS] = information = self.model.information(particles, fit.noise.weights)
        curvature[:, SCALES, SCALES] = information[:, ::3, ::3]
        curvature += upload(np.diag(damping * fit.information / self._units**2))
        return curvature * size[:, None, None] ** 2 + upload(np.diag(self._prior(fit.particles)))

    def _prior(self, population: Scatterers) -> np.ndarray:
        """1 / variance for each unknown. It relaxes where the particles differ more than beads of one kind."""
        spread = np.full(6, math.inf)
        for unknown, least, values in (
            (PHASE, PHASE_SPREAD, np.angle(population.amplitude)),
            (TAPER, TAPER_SPREAD, population.taper_um),
        ):
            seen = math.sqrt(np.sum(values**2) / max(len(values), 1))
            spread[unknown] = max(least * self._units[unknown], 1.3 * seen)  # the prior has shrunk what is seen
        return spread**-2
