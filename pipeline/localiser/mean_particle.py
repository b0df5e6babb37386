"""The spectrum of a sample's mean particle, measured from a fit, and the sphere that has it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from ...optics import ForwardModel, Sampling, Scatterers, sphere_spectra
from ...rig import Particle
from .instrument import Instrument
from .refine import Fit

SCALE_COST = 0.02  # a scale off by a factor of e costs as much as this share of misfit: dark level and haze lower it
INDEX_RANGE = (1.0, 3.0)


@dataclass(frozen=True)
class MeanParticle:
    sampling: Sampling
    form: np.ndarray  # for each ring, as the camera sees it
    weights: np.ndarray  # how far each ring can be trusted
    count: int


@dataclass(frozen=True)
class Sphere:
    particle: Particle
    spherical_rad: float
    scale: float  # the measured amplitude over this sphere's
    misfit: float  # the share of the measured spectrum's power that this sphere leaves


def measure(instrument: Instrument, fit: Fit, particles: Scatterers) -> MeanParticle:
    """What the model gives these particles on average, plus the part of the residual that moves with them."""
    model, sampling, backend = instrument.model, instrument.sampling, instrument.backend
    points = Scatterers.at(particles.xyz_um).map(backend.upload)
    seen = model.ring_shares(points)
    narrowing = np.exp(particles.taper_um[:, 2:] * sampling.light.lag(sampling.ring_k))
    fitted = model.ring_form * (particles.amplitude[:, None] * narrowing * seen).sum(axis=0)

    flat = ForwardModel(sampling, lambda k: 1 / sampling.light.transfer(k), backend)
    moving = flat.spectrum(flat.patches(points), points.amplitude).conj() * fit.residual
    means = instrument.refiner.spectrometer.ring_means
    leftover = (means(moving.real) + 1j * means(moving.imag)) * sampling.cell_um2
    coverage = seen.sum(axis=0) + 1e-6
    weights = coverage * sampling.ring_k
    # The outermost rings are blurred by the band's own edge, and the innermost hold the background.
    weights[:2] = weights[-2:] = 0
    return MeanParticle(sampling, (fitted + leftover) / coverage, weights, len(particles))


def nearest_sphere(mean: MeanParticle, particle: Particle | None, spherical_rad: float | None) -> Sphere:
    """The best match to `mean`. Whichever of `particle` and `spherical_rad` is None is estimated.

    A common shift in depth is always free, since a wrong model will have moved every particle by it.
    """
    sampling, k = mean.sampling, mean.sampling.ring_k
    light = replace(sampling.light, spherical_rad=0.0)
    root = np.sqrt(mean.weights / (mean.weights @ abs(mean.form) ** 2))
    target = mean.form * root
    turns = np.stack([light.lag(k) * sampling.focus_depth_um, (k / light.pupil_k) ** 4])

    def forms(diameter_um: np.ndarray, index: np.ndarray) -> np.ndarray:
        return sphere_spectra(light, k, diameter_um, index) * light.transfer(k) * root

    # A coarse search of everything, since the misfit has many minima.
    diameters_um, indices = _spheres_to_try(sampling) if particle is None else np.array([[*vars(particle).values()]]).T
    aberrations = np.arange(-16, 16.1) if spherical_rad is None else [spherical_rad]
    phases = np.array([(shift, a) for shift in np.arange(-4, 4.01, 0.08) for a in aberrations])
    table = forms(diameters_um, indices)
    norms = np.linalg.norm(table, axis=1)
    turned = target * np.exp(-1j * phases @ turns)
    overlap = ((table / norms[:, None]).astype(np.complex64).view(np.float32)) @ turned.astype(np.complex64).view(np.float32).T
    best = overlap.max(axis=1).clip(1e-6, None)
    row = np.argmin(1 - best**2 + SCALE_COST * np.log(best / norms) ** 2)
    start = np.array([diameters_um[row], indices[row], *phases[overlap[row].argmax()], math.log(best[row] / norms[row])])
    free = np.array([particle is None, particle is None, True, spherical_rad is None, True])

    def unpack(values: np.ndarray) -> np.ndarray:
        full = start.copy()
        full[free] = values
        return full

    def misfits(values: np.ndarray) -> np.ndarray:
        full = unpack(values)
        difference = forms(full[:1], full[1:2])[0] * np.exp(full[4] + 1j * full[2:4] @ turns) - target
        return np.append(difference.view(float), math.sqrt(SCALE_COST) * full[4])

    lower = np.array([0.011, INDEX_RANGE[0], -np.inf, -50, -np.inf])[free]
    upper = np.array([98, INDEX_RANGE[1], np.inf, 50, np.inf])[free]
    solution = least_squares(misfits, start[free].clip(lower, upper), bounds=(lower, upper), x_scale="jac", max_nfev=40)
    diameter_um, index, _, aberration, log_scale = map(float, unpack(solution.x))
    found = particle or Particle(diameter_um=round(diameter_um, 3), index=round(index, 5))
    return Sphere(found, round(aberration, 2), math.exp(log_scale), float(np.sum(solution.fun[:-1] ** 2)))


def _spheres_to_try(sampling: Sampling) -> tuple[np.ndarray, np.ndarray]:
    light = sampling.light
    delays_rad = np.concatenate([np.geomspace(0.005, 0.5, 12), np.arange(0.75, 8, 0.35)])
    sizes_um = np.geomspace(0.15, 16, 44) * sampling.resolution_um
    diameter_um, delay_rad = (a.ravel() for a in np.meshgrid(sizes_um, np.append(delays_rad, -delays_rad[::2])))
    index = light.medium_index * (1 + delay_rad / (light.wavenumber * diameter_um))
    possible = (index >= INDEX_RANGE[0]) & (index <= INDEX_RANGE[1]) & (diameter_um < 98)
    return diameter_um[possible], index[possible]
