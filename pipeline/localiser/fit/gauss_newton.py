"""Moving all beads at once to where they best explain a frame.

Let r be the residual's spectrum, w the noise weights, and J the derivatives of one bead's spectrum by its six unknowns.
Each bead takes the Gauss-Newton step that would be right if it moved alone,

    step = (Re Jᴴ w J + damping + P)⁻¹ (Re Jᴴ w r - P · unknowns),

where P is the prior's precision. Neighbours move too, so a share `RATE` of the step is taken, with momentum.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....optics import (
    Array,
    ForwardModel,
    Noise,
    Patches,
    ResidualSpectrum,
    Sampling,
    Scatterers,
    cuda_graph,
    inverse,
    product,
)

RATE = 0.8
MOMENTUM = 0.35
DAMPING = 0.002  # of a whole cone's information; it steadies particles that are seen through a sliver
# A bead's phase, x, y and z turn its spectrum. Its amplitude and taper scale it, as phase and z do but for a factor i.
PHASE, X, Y, Z, AMPLITUDE, TAPER = range(6)
TURNS, POSITION, SCALES = slice(PHASE, AMPLITUDE), slice(X, AMPLITUDE), slice(AMPLITUDE, None)
PHASE_AND_Z = slice(PHASE, AMPLITUDE, Z - PHASE)
# Each unknown is measured here by what it does at the band's rim: in radians, or in powers of e.
LARGEST_STEP = np.array([1.2, 2.5, 2.5, 3.5, 0.5, 0.5])
LARGEST_TURN_RAD = 0.6  # over the rays that are seen; a bead outside the view may so slide far along its streak
PHASE_SPREAD, TAPER_SPREAD = 0.2, 0.12  # among beads of one kind, each lit by the others' speckle
WIDEST_TAPER = 4


class Priors(NamedTuple):
    """What the curvature of every bead's log-posterior is made from."""

    rays: Array  # the information in each ray of a patch
    damping: Array  # (6, 6), for a bead of unit amplitude
    precision: Array  # (6, 6): P


class Uncertainty(NamedTuple):
    """How well a frame determines each of n beads."""

    snr: np.ndarray  # (n,)
    error_um: np.ndarray  # (n, 3): the standard errors of its position
    taper_error_um: np.ndarray  # (n,), under the prior
    taper_spread_um: float  # of that prior


@dataclass(frozen=True)
class Fit:
    """Particles, on the host, and what they leave of a hologram, on the device."""

    hologram: Array
    particles: Scatterers
    unexplained: Array  # on the fine grid
    residual: Array  # its spectrum
    noise: Noise
    information: float  # the squared signal-to-noise ratio of a model particle whose whole cone is seen
    amplitudes: np.ndarray  # of the particles in view, below which 10%, 50% and 90% of their light is scattered

    @cached_property
    def variance(self) -> float:
        """The hologram's variance, which is the square of its fringes' contrast."""
        return float(self.hologram.var())


def explained_share(empty: Fit, fit: Fit) -> float:
    """Return the share of the power within the band that a fit explains."""
    return max(1 - fit.noise.power / empty.noise.power, 0)


def power_quantile(amplitudes: np.ndarray, share: np.ndarray | float) -> np.ndarray:
    """Return the amplitude below which this share of the light is scattered. Faint false particles hardly move it."""
    ordered = np.sort(amplitudes)
    power = np.cumsum(ordered**2, dtype=float)
    return ordered[np.searchsorted(power, share * power[-1])]


def amplitude_quantiles(sampling: Sampling, particles: Scatterers) -> np.ndarray:
    """Return `Fit.amplitudes` for these particles."""
    seen = abs(particles.amplitude[sampling.in_view(particles.xyz_um)])
    return power_quantile(seen, np.array([0.1, 0.5, 0.9])).astype(float) if seen.any() else np.ones(3)


class GaussNewton:
    """Block Gauss-Newton with momentum, for the beads of one forward model."""

    def __init__(self, model: ForwardModel) -> None:
        self.model, self.backend, sampling = model, model.backend, model.sampling
        self.residuals = ResidualSpectrum(model)
        self._units = np.array([1, *sampling.radian_um, 1, sampling.radian_um[2]])
        self._largest_step = self.backend.upload(LARGEST_STEP * self._units)

    def evaluate(self, hologram: Array, particles: Scatterers | None = None) -> Fit:
        """Compare these particles, or none, with a hologram."""
        particles = particles or Scatterers.none()
        unexplained, residual, power = self._evaluate(hologram, *self._padded(particles))
        return self._fit(hologram, particles, unexplained, residual, self.backend.download(power))

    def refine(self, fit: Fit, particles: Scatterers, steps: int) -> Scatterers:
        """Move `particles`, under the noise and the spread of particles that `fit` has shown so far."""
        return self.advance(fit, particles, steps)[1] if len(particles) else particles

    def advance(
        self, fit: Fit, particles: Scatterers, steps: int, momentum: float = MOMENTUM
    ) -> tuple[Fit, Scatterers]:
        """Do as `refine` does, but return first the fit that the last step started from, which costs nothing more."""
        padded, present = self._padded(particles)
        # A particle that is still growing must not take the long steps that its present amplitude would allow.
        scale = np.maximum(abs(padded.amplitude), 0.5 * np.median(abs(particles.amplitude)))
        arguments = padded, present, scale, 2 * fit.noise.weights, self._priors(fit, DAMPING), steps, momentum
        moved, unexplained, residual, power = self._descend(fit.hologram, *arguments)
        *columns, power = self.backend.download_all(*vars(moved).values(), power)
        moved = Scatterers(*columns)[: len(particles)]
        return self._fit(fit.hologram, moved, unexplained, residual, power), moved

    def information(self, fit: Fit, particles: Scatterers) -> np.ndarray:
        """Return `ForwardModel.information`, under the noise of `fit`."""
        blocks = self._information(self._padded(particles)[0], self.model.patch_information(fit.noise.weights))
        return self.backend.download(blocks)[: len(particles)]

    def uncertainty(self, fit: Fit, particles: Scatterers) -> Uncertainty:
        """Return how well the noise of `fit` lets these particles be determined."""
        priors = self._priors(fit, 1e-5)
        spread_um = priors.precision[TAPER, TAPER] ** -0.5
        if not len(particles):
            return Uncertainty(np.empty(0), np.empty((0, 3)), np.empty(0), spread_um)
        roots = np.sqrt(self.backend.download(self._squared_uncertainty(self._padded(particles)[0], priors)))
        return Uncertainty(
            roots[: len(particles), 0], roots[: len(particles), 1:4], roots[: len(particles), 4], spread_um
        )

    def _fit(
        self, hologram: Array, particles: Scatterers, unexplained: Array, residual: Array, power: np.ndarray
    ) -> Fit:
        noise = self.residuals.noise(power)
        information = float(self.model.ring_information(noise.weights).sum())
        return Fit(
            hologram,
            particles,
            unexplained,
            residual,
            noise,
            information,
            amplitude_quantiles(self.model.sampling, particles),
        )

    def _padded(self, particles: Scatterers) -> tuple[Scatterers, np.ndarray]:
        """With copies to fill the backend's room, and a mask that is 0 for the copies."""
        rows = np.arange(self.backend.room(len(particles)))
        return particles[rows % max(len(particles), 1)], (rows < len(particles)).astype(np.float32)

    @cuda_graph
    def _evaluate(self, hologram: Array, particles: Scatterers, present: Array) -> tuple[Array, Array, Array]:
        patches = self.model.patches(particles) if len(particles) else None
        unexplained, residual = self._compare(hologram, patches, particles.amplitude * present)
        return unexplained, residual, self.residuals.ring_power(residual)

    @cuda_graph
    def _descend(
        self,
        hologram: Array,
        particles: Scatterers,
        present: Array,
        scale: Array,
        ring_weights: Array,
        priors: Priors,
        steps: int,
        momentum: float,
    ) -> tuple[Scatterers, Array, Array, Array]:
        backend, xp, precision = self.backend, self.backend.xp, priors.precision
        size, phase = abs(particles.amplitude), xp.angle(particles.amplitude)
        weights, widest_um = self.residuals.spread(ring_weights), float(WIDEST_TAPER * self._units[TAPER])
        curvatures = self._curvatures(particles, scale, priors)
        turning, scaling = map(inverse, curvatures)
        metric = curvatures[0] / (curvatures[1][:, :1, :1] * LARGEST_TURN_RAD**2)  # the mean square phase of a turn
        velocity = unexplained = residual = 0
        for _ in range(steps):
            patches = self.model.patches(particles)
            unexplained, residual = self._compare(hologram, patches, particles.amplitude * present)
            overlap = self.model.correlate(patches, residual * weights) * (scale * backend.cis(-phase))[:, None]
            gradient = xp.concatenate([overlap.imag, overlap.real[:, PHASE_AND_Z]], axis=1)
            gradient[:, PHASE] -= precision[PHASE, PHASE] * phase
            gradient[:, TAPER] -= precision[TAPER, TAPER] * particles.taper_um
            turn = (
                product(backend, turning, gradient[:, TURNS, None]) * (scale / xp.maximum(size, scale))[:, None, None]
            )
            turn /= xp.sqrt(xp.maximum((turn * product(backend, metric, turn)).sum(axis=1, keepdims=True), 1))
            step = xp.concatenate([turn, product(backend, scaling, gradient[:, SCALES, None])], axis=1)[..., 0]
            excess = abs(step) / self._largest_step
            for kind in (TURNS, SCALES):
                step[:, kind] /= xp.maximum(excess[:, kind].max(axis=1, keepdims=True), 1)
            velocity = momentum * velocity + RATE * step
            size, phase = xp.maximum(size + scale * velocity[:, AMPLITUDE], 0.02 * scale), phase + velocity[:, PHASE]
            taper_um = (particles.taper_um + velocity[:, TAPER]).clip(-widest_um, widest_um)
            particles = Scatterers(particles.xyz_um + velocity[:, POSITION], size * backend.cis(phase), taper_um)
        return particles, unexplained, residual, self.residuals.ring_power(residual)

    @cuda_graph
    def _information(self, particles: Scatterers, rays: Array) -> Array:
        return self.model.information(particles, rays)

    @cuda_graph
    def _squared_uncertainty(self, particles: Scatterers, priors: Priors) -> Array:
        turning, scaling = (
            each.astype(np.float64) for each in self._curvatures(particles, abs(particles.amplitude), priors)
        )
        position = inverse(turning).diagonal(axis1=1, axis2=2)[:, POSITION]
        return self.backend.xp.concatenate([scaling[:, 0, :1], position, inverse(scaling)[:, 1, 1:]], axis=1)

    def _compare(self, hologram: Array, patches: Patches | None, amplitude: Array) -> tuple[Array, Array]:
        if patches is None:
            field = self.backend.xp.ones(hologram.shape, np.complex64)
        else:
            field = self.model.field(self.model.spectrum(patches, amplitude))
        unexplained = self.residuals.unexplained(hologram, field)
        return unexplained, self.residuals.spectrum(unexplained, field)

    def _curvatures(self, particles: Scatterers, amplitude: Array, priors: Priors) -> tuple[Array, Array]:
        """Of the log-posterior: (n, 4, 4) in the turns and (n, 2, 2) in the scales. The two do not mix."""
        information, power = self.model.information(particles, priors.rays), amplitude[:, None, None] ** 2
        return tuple(  # pyright: ignore[reportReturnType]
            (block + priors.damping[kind, kind]) * power + priors.precision[kind, kind]
            for block, kind in ((information, TURNS), (information[:, PHASE_AND_Z, PHASE_AND_Z], SCALES))
        )

    def _priors(self, fit: Fit, damping: float) -> Priors:
        """The prior relaxes where the particles differ more than beads of one kind."""
        spread, particles = np.full(6, math.inf), fit.particles
        for unknown, least, values in (
            (PHASE, PHASE_SPREAD, np.angle(particles.amplitude)),
            (TAPER, TAPER_SPREAD, particles.taper_um),
        ):
            seen = math.sqrt(np.sum(values**2) / max(len(values), 1))
            spread[unknown] = max(least * self._units[unknown], 1.3 * seen)  # the prior has shrunk what is seen
        rays = self.model.patch_information(fit.noise.weights)
        return Priors(rays, np.diag(damping * fit.information / self._units**2), np.diag(spread**-2))
