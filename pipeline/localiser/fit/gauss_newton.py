"""Moving all beads at once to where they best explain a frame.

Let r be the residual's spectrum, w the noise weights, and J the derivatives of one bead's spectrum by its six unknowns.
Each bead takes the Gauss-Newton step that would be right if it moved alone,

    step = (Re Jᴴ w J + damping + P)⁻¹ (Re Jᴴ w r - P · unknowns),

where P is the prior's precision. Neighbours move too, so a share `RATE` of the step is taken, with momentum.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ....optics import (
    Array,
    ForwardModel,
    Noise,
    Patches,
    Queued,
    ResidualSpectrum,
    Sampling,
    Scatterers,
    applied,
    cuda_graph,
    inverse,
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
LEAST_SIZE = 0.02  # of a bead's size before its steps; at 0 it would lose its phase


class Priors(NamedTuple):
    """What the curvature of every bead's log-posterior is made from."""

    rays: Array  # the information in each ray of a patch
    damping: Array  # (6, 6, 1), for a bead of unit amplitude
    precision: Array  # (6, 6, 1): P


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
    variance: float  # of the hologram: the square of its fringes' contrast
    unexplained_variance: float
    blocks: np.ndarray | None = None  # the particles' `Rays.information`, if it has been worked out
    is_solved: bool = False  # whether message passing has shown that these many particles are not just speckle

    def keeping(self, sampling: Sampling, particles: Scatterers, keep: np.ndarray) -> "Fit":
        """Return the fit with some of these particles, which are its own but for small changes."""
        kept, blocks = particles[keep], None if self.blocks is None else self.blocks[..., keep]
        return replace(self, particles=kept, amplitudes=amplitude_quantiles(sampling, kept), blocks=blocks)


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
        # In a narrow view, even a bead in its middle has only a part of a whole cone's information.
        self._damping = DAMPING / float(np.clip(sampling.narrowness**2, 1, 10))
        self._largest_step = self.backend.upload((LARGEST_STEP * self._units)[:, None])

    def evaluate(self, hologram: Array, particles: Scatterers | None = None) -> Fit:
        """Compare these particles, or none, with a hologram."""
        return self.backend.collect(self.queue_evaluation(hologram, particles))[0]

    def queue_evaluation(self, hologram: Array, particles: Scatterers | None = None) -> Queued[Fit]:
        """Start to `evaluate`, without waiting for the device."""
        padded, present = self._padded(particles) if particles else (None, None)
        unexplained, residual, powers = self._evaluate(hologram, padded, present)
        return Queued([powers], partial(self._fit, hologram, particles or Scatterers.none(), unexplained, residual))

    def refine(self, fit: Fit, particles: Scatterers, steps: int) -> Scatterers:
        """Move `particles`, under the noise and the spread of particles that `fit` has shown so far."""
        if not particles:
            return particles
        # Many beads' steps add up, to the edge of Marchenko and Pastur's law, and a longer one would overshoot.
        rate = min(
            RATE, round(2 / (1 + math.sqrt(6 * len(particles) / self.model.sampling.independent_values)) ** 2, 1)
        )
        return self.backend.collect(self.queue_steps(fit.hologram, fit, particles, (rate,) * steps)[0])[0].particles

    def queue_steps(
        self, hologram: Array, fit: Fit, particles: Scatterers, rates: tuple[float, ...], momentum: float = MOMENTUM
    ) -> tuple[Queued[Fit], Array]:
        """Start a step at each rate, under the noise and the priors of `fit`, which may be of an earlier hologram.

        The new fit has the moved particles, but the residual from before the last step, which costs nothing more.
        That residual is also returned, for further work on the device.
        """
        padded, present = self._padded(particles)
        # A particle that is still growing must not take the long steps that its present amplitude would allow.
        scale = np.maximum(abs(padded.amplitude), 0.5 * np.median(abs(particles.amplitude)))
        arguments = padded, present, scale, 2 * fit.noise.weights, self._priors(fit, self._damping), rates, momentum
        moved, blocks, unexplained, residual, powers = self._descend(hologram, *arguments)

        def finish(xyz_um: Array, amplitude: Array, taper_um: Array, blocks: Array, powers: Array) -> Fit:
            moved = Scatterers(xyz_um, amplitude, taper_um)[: len(particles)]
            new = self._fit(hologram, moved, unexplained, residual, powers)
            return replace(new, blocks=blocks[..., : len(particles)] * (new.information / fit.information))

        return Queued([*vars(moved).values(), blocks, powers], finish), residual

    def overlaps(self, residual: Array, ring_weights: np.ndarray, particles: Scatterers) -> list[np.ndarray]:
        """Return `ForwardModel.correlate` of a residual under these weights, and `Rays.information`."""
        rays, padded = self.model.patch_information(ring_weights), self._padded(particles)[0]
        both = self.backend.download_all(*self._overlaps(residual, padded, 2 * ring_weights, rays))
        return [each[..., : len(particles)] for each in both]

    def uncertainty(self, fit: Fit, particles: Scatterers) -> Uncertainty:
        """Return how well the noise of `fit` lets these particles be determined."""
        priors = self._priors(fit, 1e-5)
        spread_um = float(priors.precision[TAPER, TAPER, 0]) ** -0.5
        if not len(particles):
            return Uncertainty(np.empty(0), np.empty((0, 3)), np.empty(0), spread_um)
        if particles is fit.particles and fit.blocks is not None:
            blocks = fit.blocks
        else:
            blocks = self.backend.download(self._information(self._padded(particles)[0], priors.rays))
        turning, scaling = _curvatures(blocks[..., : len(particles)], abs(particles.amplitude), priors)
        position = inverse(turning).diagonal()[:, POSITION]
        return Uncertainty(np.sqrt(scaling[0, 0]), np.sqrt(position), np.sqrt(inverse(scaling)[1, 1]), spread_um)

    def _fit(
        self, hologram: Array, particles: Scatterers, unexplained: Array, residual: Array, powers: np.ndarray
    ) -> Fit:
        noise, amplitudes = self.residuals.noise(powers[:-2]), amplitude_quantiles(self.model.sampling, particles)
        information = float(self.model.ring_information(noise.weights).sum())
        return Fit(hologram, particles, unexplained, residual, noise, information, amplitudes, *powers[-2:].tolist())

    def _padded(self, particles: Scatterers) -> tuple[Scatterers, np.ndarray]:
        """With copies to fill the backend's room, and a mask that is 0 for the copies."""
        rows = np.arange(self.backend.room(len(particles)))
        padded = particles.map(lambda column: column.take(rows, 0, mode="wrap"))
        return padded, (rows < len(particles)).astype(np.float32)

    @cuda_graph
    def _evaluate(self, hologram: Array, particles: Scatterers | None, present: Array) -> tuple[Array, ...]:
        light = (self.model.patches(particles), particles.amplitude * present) if particles else (None, None)
        unexplained, residual = self._compare(hologram, *light)
        return unexplained, residual, self._powers(hologram, unexplained, residual)

    @cuda_graph
    def _descend(
        self,
        hologram: Array,
        particles: Scatterers,
        present: Array,
        scale: Array,
        ring_weights: Array,
        priors: Priors,
        rates: tuple[float, ...],
        momentum: float,
    ) -> tuple[Scatterers, Array, Array, Array, Array]:
        backend, xp, precision = self.backend, self.backend.xp, priors.precision
        size, phase = abs(particles.amplitude), xp.angle(particles.amplitude)
        weights, widest_um = self.residuals.spread(ring_weights), float(WIDEST_TAPER * self._units[TAPER])
        blocks = self.model.rays.information(particles, priors.rays)
        curvatures = _curvatures(blocks, scale, priors)
        turning, scaling = map(inverse, curvatures)
        metric = curvatures[0] / (curvatures[1][0, 0] * LARGEST_TURN_RAD**2)  # the mean square phase of a turn
        velocity = unexplained = residual = 0
        for rate in rates:
            patches = self.model.patches(particles)
            unexplained, residual = self._compare(hologram, patches, particles.amplitude * present)
            overlap = self.model.correlate(patches, residual * weights) * (scale * backend.cis(-phase))
            gradient = xp.concatenate([overlap.imag, overlap.real[PHASE_AND_Z]])
            gradient[PHASE] -= precision[PHASE, PHASE] * phase
            gradient[TAPER] -= precision[TAPER, TAPER] * particles.taper_um
            turn = applied(turning, gradient[TURNS]) * (scale / xp.maximum(size, scale))
            turn /= xp.sqrt(xp.maximum((turn * applied(metric, turn)).sum(axis=0), 1))
            step = xp.concatenate([turn, applied(scaling, gradient[SCALES])])
            excess = abs(step) / self._largest_step
            for kind in (TURNS, SCALES):
                step[kind] /= xp.maximum(excess[kind].max(axis=0), 1)
            velocity = momentum * velocity + rate * step
            size, phase = xp.maximum(size + scale * velocity[AMPLITUDE], LEAST_SIZE * scale), phase + velocity[PHASE]
            taper_um = (particles.taper_um + velocity[TAPER]).clip(-widest_um, widest_um)
            particles = Scatterers(particles.xyz_um + velocity[POSITION].T, size * backend.cis(phase), taper_um)
        return particles, blocks, unexplained, residual, self._powers(hologram, unexplained, residual)

    @cuda_graph
    def _overlaps(
        self, residual: Array, particles: Scatterers, ring_weights: Array, rays: Array
    ) -> tuple[Array, Array]:
        weighted = residual * self.residuals.spread(ring_weights)
        return self.model.correlate(self.model.patches(particles), weighted), self.model.rays.information(
            particles, rays
        )

    @cuda_graph
    def _information(self, particles: Scatterers, rays: Array) -> Array:
        return self.model.rays.information(particles, rays)

    def _powers(self, hologram: Array, unexplained: Array, residual: Array) -> Array:
        """The residual's power in each ring, and then the variances of the hologram and of what is unexplained."""
        xp = self.backend.xp
        variances = xp.stack([hologram.var(), unexplained.var()]).astype(np.float64)
        return xp.concatenate([self.residuals.ring_power(residual), variances])

    def _compare(self, hologram: Array, patches: Patches | None, amplitude: Array) -> tuple[Array, Array]:
        residuals = self.residuals
        if patches is None:
            unexplained = hologram - 1
            return unexplained, residuals.spectrum(unexplained.astype(np.complex64))
        field = self.model.field(self.model.spectrum(patches, amplitude))
        unexplained, change = residuals.compare(hologram, field)
        return unexplained, residuals.spectrum(change)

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
        return Priors(
            rays, np.diag(damping * fit.information / self._units**2)[..., None], np.diag(spread**-2)[..., None]
        )


def _curvatures(blocks: Array, amplitude: Array, priors: Priors) -> tuple[Array, ...]:
    """Of the log-posterior: (4, 4, n) in the turns and (2, 2, n) in the scales. The two do not mix."""
    return tuple(
        (block + priors.damping[kind, kind]) * amplitude**2 + priors.precision[kind, kind]
        for block, kind in ((blocks, TURNS), (blocks[PHASE_AND_Z, PHASE_AND_Z], SCALES))
    )
