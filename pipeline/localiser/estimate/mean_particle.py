"""The spectrum of a sample's mean particle, measured from a fit, and the sphere that has it."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from ....optics import ForwardModel, Sampling, Scatterers, sphere_spectra
from ....rig import Particle
from ..fit.gauss_newton import Fit
from ..fit.operators import Operators

SCALE_COST = 0.02  # a scale off by a factor of e costs as much as this share of misfit: dark level and haze lower it
STRONGEST_TWIN = 0.9  # a whole twin would hide half of a spectrum altogether
SPOTS = (0.15, 24.0)
INDEX_RANGE = (1.0, 3.0)
LARGEST_UM = 98  # as in a rig file


@dataclass(frozen=True)
class MeanParticle:
    """The measured form factor of the mean of `count` particles."""

    sampling: Sampling
    form: np.ndarray  # for each ring, as the camera sees it
    weights: np.ndarray  # how far each ring can be trusted
    count: int
    twin: np.ndarray | complex = 0j  # the particles' twin images, relative to them; many average out

    def as_recorded(self, form: np.ndarray, power: float = 1) -> np.ndarray:
        """Return a spectrum plus its twin image, or that linear map to any power."""
        unit = np.exp(1j * np.angle(self.twin))
        even, odd = (1 + abs(self.twin)) ** power, (1 - abs(self.twin)) ** power
        return (even + odd) / 2 * form + (even - odd) / 2 * unit * form.conj()


@dataclass(frozen=True)
class Sphere:
    """The sphere and the aberration that match a mean particle."""

    particle: Particle
    spherical_rad: float
    scale: float  # the measured amplitude over this sphere's
    misfit: float  # the share of the measured spectrum's power that this sphere leaves


def measure(operators: Operators, fit: Fit, particles: Scatterers) -> MeanParticle:
    """Return what the model gives these particles on average, plus the part of the residual that moves with them."""
    model, sampling, backend = operators.model, operators.sampling, operators.backend
    points, seen = Scatterers.at(particles.xyz_um).map(backend.upload), model.host_rays.ring_shares(particles)
    narrowing = np.exp(particles.taper_um[:, None] * sampling.light.relative_kz(sampling.ring_k))
    fitted = model.ring_form_factor * (particles.amplitude[:, None] * narrowing * seen).sum(axis=0)

    flat = ForwardModel(sampling, lambda k: 1 / sampling.light.transfer(k), backend)
    moving = flat.spectrum(flat.patches(points), points.amplitude).conj() * fit.residual
    means = operators.solver.residuals.ring_means
    leftover = (means(moving.real) + 1j * means(moving.imag)) * sampling.padded_um2
    coverage = seen.sum(axis=0) + 1e-6
    weights = coverage * sampling.ring_k * sampling.light.apodisation(sampling.ring_k) ** 2
    # The outermost rings are blurred by the band's own edge, and the innermost hold the background.
    weights[:2] = weights[-2:] = 0
    light, k, z_um = sampling.light, sampling.ring_k, particles.xyz_um[:, 2:]
    across_ring = np.sinc(z_um * light.slope(k) * (k[1] - k[0]) / np.pi)
    twin = STRONGEST_TWIN * (seen**2 * across_ring * np.exp(-2j * light.relative_kz(k) * z_um)).sum(axis=0) / coverage
    mean = MeanParticle(sampling, fitted / coverage, weights, len(particles), twin)
    return replace(mean, form=mean.form + mean.as_recorded(leftover / coverage, -1))


def nearest_sphere(
    mean: MeanParticle, particle: Particle | None, spherical_rad: float | None, spots: tuple[float, float] = SPOTS
) -> Sphere:
    """Return the best match to `mean`. Whichever of `particle` and `spherical_rad` is None is estimated.

    `spots` bounds the diameter, in resolutions. A common shift in depth is always free, since a wrong model will
    have moved every particle by it.
    """
    sampling, k = mean.sampling, mean.sampling.ring_k
    light = replace(sampling.light, spherical_rad=0.0)
    root = np.sqrt(mean.weights / (mean.weights @ abs(mean.as_recorded(mean.form, 0.5)) ** 2))
    target = mean.form * root
    # Phase per focal depth of shift, and per radian of aberration.
    turns = np.stack([light.relative_kz(k) * sampling.focus_depth_um, (k / light.pupil_k) ** 4])

    def forms(spheres: np.ndarray) -> np.ndarray:
        return sphere_spectra(light, k, spheres[:, 0], spheres[:, 1]) * light.transfer(k) * root

    # The misfit has many minima, so first comes a coarse search of everything.
    spheres = np.array([[particle.diameter_um, particle.index]]) if particle else spheres_to_try(sampling, spots)
    aberrations = np.arange(-16, 16.1) if spherical_rad is None else [spherical_rad]
    phases = np.array(list(product(np.arange(-8, 8.01, 0.1), aberrations)))
    sphere, phase, scale = _best_pair(mean, forms(spheres), np.exp(1j * phases @ turns), target)
    unknowns = np.array([*spheres[sphere], *phases[phase], math.log(scale)])
    free = np.array([not particle, not particle, True, spherical_rad is None, True])

    def misfits(values: np.ndarray) -> np.ndarray:
        unknowns[free] = values
        difference = forms(unknowns[None, :2])[0] * np.exp(unknowns[4] + 1j * unknowns[2:4] @ turns) - target
        return np.append(mean.as_recorded(difference, 0.5).view(float), math.sqrt(SCALE_COST) * unknowns[4])

    sizes_um = (
        min(spots[0] * sampling.resolution_um, LARGEST_UM / 2),
        min(spots[1] * sampling.resolution_um, LARGEST_UM),
    )
    bounds = np.array([sizes_um, INDEX_RANGE, (-np.inf, np.inf), (-50, 50), (-np.inf, np.inf)])[free].T
    solution = least_squares(misfits, unknowns[free].clip(*bounds), bounds=tuple(bounds), x_scale="jac", max_nfev=40)
    unknowns[free] = solution.x
    diameter_um, index, _, aberration, log_scale = unknowns.tolist()
    found = particle or Particle(diameter_um=round(diameter_um, 3), index=round(index, 5))
    misfit = float(np.sum(solution.fun[:-1] ** 2))
    return Sphere(found, round(aberration, 2), math.exp(log_scale), misfit)


def _best_pair(mean: MeanParticle, forms: np.ndarray, turns: np.ndarray, target: np.ndarray) -> tuple[int, int, float]:
    """The rows of `forms` and of `turns` whose product is nearest to `target` as recorded, and the scale between."""

    def real_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left.astype(np.complex64).view(np.float32) @ right.astype(np.complex64).view(np.float32).T

    norms = np.linalg.norm(forms, axis=1, keepdims=True)
    overlaps = real_products(forms / norms, mean.as_recorded(target) * turns.conj()).clip(1e-6, None)
    scales = overlaps / (1 + real_products((forms / norms) ** 2, mean.twin * turns.conj() ** 2))
    turn = (overlaps * scales).argmax(axis=1)
    overlap, scale = (np.take_along_axis(table, turn[:, None], axis=1)[:, 0] for table in (overlaps, scales))
    row = int(np.argmin(SCALE_COST * np.log(scale / norms[:, 0]) ** 2 - overlap * scale))
    return row, int(turn[row]), float(scale[row] / norms[row, 0])


def spheres_to_try(sampling: Sampling, spots: tuple[float, float]) -> np.ndarray:
    """Return rows of diameter and index, evenly spread in what the camera can tell apart."""
    light = sampling.light
    delays_rad = np.concatenate([np.geomspace(0.005, 0.5, 12), np.arange(0.75, 32, 0.35)])
    sizes_um = np.geomspace(*spots, math.ceil(10 * math.log(spots[1] / spots[0]))) * sampling.resolution_um
    diameter_um, delay_rad = (a.ravel() for a in np.meshgrid(sizes_um, np.append(delays_rad, -delays_rad[::2])))
    index = light.medium_index * (1 + delay_rad / (light.wavenumber * diameter_um))
    # Only small particles are made of exotic stuff, and large ones of high index would swell the table.
    highest = np.where(delay_rad < 8, INDEX_RANGE[1], light.medium_index + 0.4)
    possible = (index >= INDEX_RANGE[0]) & (index <= highest)
    # A sphere that delays the light by more, as a droplet in air does, is little but a shadow. A few stand for all.
    dense = np.array(list(product(sizes_um, light.medium_index + np.array([0.2, 0.33, 0.5]))))
    beyond = light.wavenumber * dense[:, 0] * (dense[:, 1] / light.medium_index - 1) > delays_rad[-1]
    return np.vstack([np.column_stack([diameter_um, index])[possible], dense[beyond & (dense[:, 1] < INDEX_RANGE[1])]])
