"""Astigmatism and coma, from the part of a fit's residual that moves with the particles."""

import numpy as np

from ..optics import PATCH, Scatterers, plane_waves
from ..pipeline.localiser import Fit, Operators

OWN = 4  # a particle's own phase, x, y and z come first among the unknowns, and then the pupil's modes


def pupil_equations(operators: Operators, fit: Fit, particles: Scatterers) -> np.ndarray:
    """Return each particle's normal equations for the pupil's modes, as (n, 4, 4 + 1) with the right side last.

    The particle is free to move meanwhile: coma looks much like a shift, and in half a cone astigmatism like defocus.
    """
    model, sampling = operators.model, operators.sampling

    def phases(shape: tuple[int, ...]) -> np.ndarray:
        ky, kx = plane_waves(shape, sampling.pitch_um)
        own = [np.ones(shape), kx, ky, sampling.light.relative_kz(np.hypot(ky, kx))]
        return np.array([*own, *sampling.light.pupil_modes(ky, kx)], np.float32)

    patches = model.patches(particles)
    weighted = fit.residual * operators.solver.residuals.spread(model.backend.upload(2 * fit.noise.weights))
    overlaps = [model.correlate(patches, weighted * phase)[0] for phase in phases(sampling.padded_grid)]
    slope = (np.column_stack(overlaps) * particles.amplitude.conj()[:, None]).imag

    rays = phases((PATCH, PATCH))
    products = rays[:, None] * rays * model.patch_information(fit.noise.weights)
    down, across = (model.host_rays.seen(particles, axis) * abs(particles.amplitude)[:, None] for axis in (0, 1))
    curvature = np.einsum("ny,ijyx,nx->nij", down, products, across, optimize=True)

    equations = np.concatenate([curvature, slope[:, :, None]], axis=2)
    absorbed = np.linalg.pinv(curvature[:, :OWN, :OWN], hermitian=True) @ equations[:, :OWN, OWN:]
    return equations[:, OWN:, OWN:] - curvature[:, OWN:, :OWN] @ absorbed


def pupil_step_rad(equations: np.ndarray) -> np.ndarray:
    """Solve all the particles' equations together, and return the change in each of the four modes."""
    total = equations.sum(axis=0)
    return np.linalg.lstsq(total[:, :-1], total[:, -1])[0]
