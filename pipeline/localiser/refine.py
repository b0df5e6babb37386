"""Moving all particles at once to where they best explain a frame."""

from dataclasses import dataclass

import numpy as np

from ...optics import Array, ForwardModel, Noise, Patches, Scatterers, Spectrometer
import os
E=lambda n,d: float(os.environ.get(n,d))
RATE = E('RATE',0.8)  # of each particle's own Newton step: its neighbours move too
MOMENTUM = E('MOM',0.45)
DAMPING = E('DAMP',0.001)  # of a whole cone's information; it steadies particles that are seen through a sliver

# Unknowns are in units that turn the spectrum at the band's rim by a radian, or scale it by e.
# Rows: (phase, x, y, z) and (size, then the taper's x, y and z).
LARGEST_STEP = np.array([[0.6, 1.2, 1.2, 1.8], [0.3, 0.3, 0.3, 0.5]])
LEAST_SPREAD = np.array([[E('PH',0.25), np.inf, np.inf, np.inf], [np.inf, E('TILT',0.1), E('TILT',0.1), E('WID',0.15)]])  # of the priors
WIDEST_TAPER = np.array([1, 1, 4])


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
    """Block Gauss-Newton with momentum.

    Each particle has one 4 x 4 block, which serves two sets of unknowns: its phase and position, which turn its
    spectrum, and its size and taper, which scale it.
    """

    def __init__(self, model: ForwardModel) -> None:
        self.model, self.backend, sampling = model, model.backend, model.sampling
        self.spectrometer = Spectrometer(sampling, self.backend)
        self.units = np.array([1, 1 / sampling.band_k, 1 / sampling.band_k, sampling.focus_depth_um / (2 * np.pi)])

    def evaluate(self, hologram: Array, particles: Scatterers) -> Fit:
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
        particles = particles.map(backend.upload)
        weights = self.spectrometer.spread(2 * fit.noise.weights)
        prior = backend.upload(self._prior(fit.particles))
        largest, widest_um = backend.upload(LARGEST_STEP * self.units), backend.upload(WIDEST_TAPER * self.units[1:])
        size, phase = abs(particles.amplitude), xp.angle(particles.amplitude)
        # A particle that is still growing must not take the long steps that its present size would allow.
        scale = xp.maximum(size, 0.5 * xp.median(size))
        inverse = xp.linalg.inv(self._blocks(fit, particles, scale, DAMPING))
        velocity = 0
        for _ in range(steps):
            patches = self.model.patches(particles)
            residual = self._compare(fit.hologram, patches, particles.amplitude)[1]
            pull = self.model.correlate(patches, residual * weights) * (scale * backend.cis(-phase))[:, None]
            slope = xp.stack([pull.imag, pull.real], axis=1)
            slope[:, 0, 0] -= prior[0, 0] * phase
            slope[:, 1, 1:] -= prior[1, 1:] * particles.taper_um
            step = (inverse @ slope[..., None])[..., 0]
            step[:, 0] *= (scale / xp.maximum(size, scale))[:, None]
            step /= (abs(step) / largest).max(axis=2, keepdims=True).clip(1, None)
            velocity = MOMENTUM * velocity + RATE * step
            size, phase = xp.maximum(size + scale * velocity[:, 1, 0], 0.02 * scale), phase + velocity[:, 0, 0]
            taper_um = (particles.taper_um + velocity[:, 1, 1:]).clip(-widest_um, widest_um)
            particles = Scatterers(particles.xyz_um + velocity[:, 0, 1:], size * backend.cis(phase), taper_um)
        return particles.map(backend.download)

    def uncertainty(self, fit: Fit, particles: Scatterers) -> tuple[np.ndarray, np.ndarray]:
        """Each particle's signal-to-noise ratio, and the (n, 3) standard errors of its position."""
        on_device = particles.map(self.backend.upload)
        blocks = self.backend.download(self._blocks(fit, on_device, abs(on_device.amplitude), 1e-6)).astype(float)
        return np.sqrt(blocks[:, 1, 0, 0]), np.sqrt(np.linalg.inv(blocks[:, 0]).diagonal(axis1=1, axis2=2)[:, 1:])

    def _compare(self, hologram: Array, patches: Patches, amplitude: Array) -> tuple[Array, Array]:
        if len(amplitude):
            field = self.model.field(self.model.spectrum(patches, amplitude))
        else:
            field = self.backend.xp.ones(hologram.shape, np.complex64)
        unexplained = self.spectrometer.unexplained(hologram, field)
        return unexplained, self.spectrometer.spectrum(unexplained, field)

    def _blocks(self, fit: Fit, particles: Scatterers, size: Array, damping: float) -> Array:
        """(n, 2, 4, 4): the curvature of the log-posterior in each particle's two sets of unknowns."""
        upload = self.backend.upload
        data = self.model.information(particles, fit.noise.weights)
        data += upload(np.diag(damping * fit.information / self.units**2))
        return (data * size[:, None, None] ** 2)[:, None] + upload(self._prior(fit.particles)[:, :, None] * np.eye(4))

    def _prior(self, population: Scatterers) -> np.ndarray:
        """1 / variance for each unknown. Where the particles differ more than beads of one kind, it relaxes."""
        spread = LEAST_SPREAD * self.units
        if len(population):
            spread[0, 0] = max(spread[0, 0], 1.3 * np.sqrt(np.mean(np.angle(population.amplitude) ** 2)))
            spread[1, 1:] = np.maximum(spread[1, 1:], 1.3 * np.sqrt(np.mean(population.taper_um**2, axis=0)))
        return spread**-2
