"""Moving all particles at once to where they best explain a frame."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ....optics import Array, ForwardModel, Noise, Patches, ResidualSpectrum, Scatterers, cuda_graph, inverse, product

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

Priors: TypeAlias = tuple[Array, Array, Array]  # the information in each ray, the damping and the prior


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
    sizes: np.ndarray  # of the particles in view, below which 10%, 50% and 90% of their light is scattered


def power_quantile(sizes: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """The size below which this share of the light is scattered. Faint false particles hardly move it."""
    return np.quantile(sizes, share, weights=sizes**2, method="inverted_cdf")


class GaussNewton:
    """Block Gauss-Newton with momentum: each particle takes the step that would be right if it moved alone."""

    def __init__(self, model: ForwardModel) -> None:
        self.model, self.backend, sampling = model, model.backend, model.sampling
        self.residuals = ResidualSpectrum(model)
        self._units = np.array([1, *sampling.radian_um, 1, sampling.radian_um[2]])
        self._largest_step = self.backend.upload(LARGEST_STEP * self._units)

    def evaluate(self, hologram: Array, particles: Scatterers | None = None) -> Fit:
        particles = particles or Scatterers.none()
        unexplained, residual, power = self._evaluate(hologram, *self._padded(particles))
        noise = self.residuals.noise(self.backend.download(power))
        whitened = residual * self.residuals.spread(self.backend.upload(noise.weights))
        information = float(self.model.ring_information(noise.weights).sum())
        seen = abs(particles.amplitude[self.model.sampling.in_view(particles.xyz_um)])
        sizes = power_quantile(seen, np.array([0.1, 0.5, 0.9])).astype(float) if seen.any() else np.ones(3)
        return Fit(hologram, particles, unexplained, residual, whitened, noise, information, sizes)

    def refine(self, fit: Fit, particles: Scatterers, steps: int) -> Scatterers:
        """Move `particles`, under the noise and the spread of particles that `fit` has shown so far."""
        if not len(particles):
            return particles
        padded, present = self._padded(particles)
        # A particle that is still growing must not take the long steps that its present size would allow.
        scale = np.maximum(abs(padded.amplitude), 0.5 * np.median(abs(particles.amplitude)))
        beliefs = self._beliefs(fit, DAMPING)
        moved = self._descend(fit.hologram, padded, present, scale, 2 * fit.noise.weights, beliefs, steps)
        return moved.map(self.backend.download)[: len(particles)]

    def information(self, fit: Fit, particles: Scatterers) -> np.ndarray:
        """`ForwardModel.information`, under the noise of `fit`."""
        blocks = self._information(self._padded(particles)[0], self.model.patch_information(fit.noise.weights))
        return self.backend.download(blocks)[: len(particles)]

    def uncertainty(self, fit: Fit, particles: Scatterers) -> tuple[np.ndarray, np.ndarray]:
        """Each particle's signal-to-noise ratio, and the (n, 3) standard errors of its position."""
        if not len(particles):
            return np.empty(0), np.empty((0, 3))
        squares = self._squared_uncertainty(self._padded(particles)[0], self._beliefs(fit, 1e-5))
        snr, error_um = (np.sqrt(self.backend.download(square)[: len(particles)]) for square in squares)
        return snr, error_um

    def _padded(self, particles: Scatterers) -> tuple[Scatterers, np.ndarray]:
        """With copies to fill the backend's room, and a mask that is 0 for the copies."""
        rows = np.arange(self.backend.room(len(particles)))
        return particles[rows % max(len(particles), 1)], (rows < len(particles)).astype(np.float32)

    @cuda_graph
    def _evaluate(self, hologram: Array, particles: Scatterers, present: Array) -> tuple[Array, Array, Array]:
        unexplained, residual = self._compare(hologram, self.model.patches(particles), particles.amplitude * present)
        return unexplained, residual, self.residuals.ring_sums(residual.real**2 + residual.imag**2)

    @cuda_graph
    def _descend(
        self,
        hologram: Array,
        particles: Scatterers,
        present: Array,
        scale: Array,
        ring_weights: Array,
        beliefs: Priors,
        steps: int,
    ) -> Scatterers:
        backend, xp, prior = self.backend, self.backend.xp, beliefs[2]
        size, phase = abs(particles.amplitude), xp.angle(particles.amplitude)
        weights, widest_um = self.residuals.spread(ring_weights), float(WIDEST_TAPER * self._units[TAPER])
        compliance = inverse(self._curvature(particles, scale, beliefs))
        velocity = 0
        for _ in range(steps):
            patches = self.model.patches(particles)
            residual = self._compare(hologram, patches, particles.amplitude * present)[1]
            pull = self.model.correlate(patches, residual * weights) * (scale * backend.cis(-phase))[:, None]
            slope = xp.concatenate([pull.imag, pull.real[:, ::3]], axis=1)
            slope[:, PHASE] -= prior[PHASE, PHASE] * phase
            slope[:, TAPER] -= prior[TAPER, TAPER] * particles.taper_um
            step = product(backend, compliance, slope[..., None])[..., 0]
            step[:, TURNS] *= (scale / xp.maximum(size, scale))[:, None]
            excess = abs(step) / self._largest_step
            for kind in (TURNS, SCALES):
                step[:, kind] /= xp.maximum(excess[:, kind].max(axis=1, keepdims=True), 1)
            velocity = MOMENTUM * velocity + RATE * step
            size, phase = xp.maximum(size + scale * velocity[:, SIZE], 0.02 * scale), phase + velocity[:, PHASE]
            taper_um = (particles.taper_um + velocity[:, TAPER]).clip(-widest_um, widest_um)
            particles = Scatterers(particles.xyz_um + velocity[:, 1:4], size * backend.cis(phase), taper_um)
        return particles

    @cuda_graph
    def _information(self, particles: Scatterers, rays: Array) -> Array:
        return self.model.information(particles, rays)

    @cuda_graph
    def _squared_uncertainty(self, particles: Scatterers, beliefs: Priors) -> tuple[Array, Array]:
        curvature = self._curvature(particles, abs(particles.amplitude), beliefs)
        covariance = inverse(curvature[:, TURNS, TURNS].astype(np.float64))
        return curvature[:, SIZE, SIZE], covariance.diagonal(axis1=1, axis2=2)[:, 1:]

    def _compare(self, hologram: Array, patches: Patches, amplitude: Array) -> tuple[Array, Array]:
        if len(amplitude):
            field = self.model.field(self.model.spectrum(patches, amplitude))
        else:
            field = self.backend.xp.ones(hologram.shape, np.complex64)
        unexplained = self.residuals.unexplained(hologram, field)
        return unexplained, self.residuals.spectrum(unexplained, field)

    def _curvature(self, particles: Scatterers, size: Array, beliefs: Priors) -> Array:
        """(n, 6, 6), of the log-posterior. Size and taper act on the spectrum as phase and z do, but for a factor i."""
        rays, damping, prior = beliefs
        curvature = self.backend.xp.zeros((len(particles), 6, 6), np.float32)
        curvature[:, TURNS, TURNS] = information = self.model.information(particles, rays)
        curvature[:, SCALES, SCALES] = information[:, ::3, ::3]
        return (curvature + damping) * size[:, None, None] ** 2 + prior

    def _beliefs(self, fit: Fit, damping: float) -> Priors:
        diagonals = damping * fit.information / self._units**2, self._prior(fit.particles)
        return self.model.patch_information(fit.noise.weights), np.diag(diagonals[0]), np.diag(diagonals[1])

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
