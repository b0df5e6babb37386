"""Estimating from a frame what the rig file leaves out: the particle, and spherical aberration."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ....optics import Array, Backend, Light, Sampling, sphere_spectrum
from ....rig import Rig
from ..fit.crowding import is_crowded
from ..fit.gauss_newton import Fit
from ..fit.operators import Operators
from ..fit.rounds import fit_frame
from ..quality.notes import explained_share
from .first_estimate import FEW_PARTICLES, first_estimate, typical_particles
from .mean_particle import MeanParticle, Sphere, measure, nearest_sphere

WINDOW_SPOTS = 260  # a window this many resolutions across holds particles enough, and bounds the time taken
WINDOW_FRESNEL = 12  # but far behind a particle, as without a lens, it must be wider to hold enough rings
PASSES = 6
SETTLED = 0.05  # a pass that changes the model particle's spectrum by less is the last
LEAST_ABERRATION_RAD = 0.6
TOLERATED_MISFIT = 0.05  # a declared particle stands unless another explains this much more
TOLERATED_SCALE = (0.5, 2)
OVERRULING_SHARE = 0.3  # of the fringes; specks in an empty cell must not overrule a declared particle


@dataclass(frozen=True)
class RigEstimate:
    rig: Rig
    explained: float = 0.0  # by that rig, in the frame that it was estimated from
    sure: bool = False


def estimate_rig(rig: Rig, flat: Array, backend: Backend) -> RigEstimate:
    """The rig that fits a frame that has been divided by its background."""
    for window in busiest_windows(rig, flat):
        if mean := first_estimate(rig, window, backend):
            return _converge(rig, window, backend, mean)
    return RigEstimate(rig)


def describe_changes(declared: Rig, estimated: Rig) -> list[str]:
    notes = []
    if estimated.particle and estimated.particle != declared.particle:
        found = f"spheres {estimated.particle.diameter_um:.3g} µm across, of index {estimated.particle.index:.3f}"
        lead = "The frames contradict the rig file's [particle], and are fitted" if declared.particle else "Fitted"
        notes.append(f"{lead} as {found}.")
    if (aberration := estimated.optics.spherical_aberration_rad) != declared.optics.spherical_aberration_rad:
        notes.append(f"The frames show {aberration:.1f} rad of spherical aberration, and depths allow for it.")
    return notes


@dataclass(frozen=True)
class RigTrial:
    """How a rig does on a frame."""

    rig: Rig
    explained: float
    merit: float  # the same, less a little for each doubling of the particles that it took
    mean: MeanParticle | None  # None if the fit found nothing that can be believed


def _converge(rig: Rig, flat: Array, backend: Backend, mean: MeanParticle) -> RigEstimate:
    """Fit with the estimate, and estimate from the fit. The first look is biased, as it sees only the brightest."""

    def attempt(candidate: Rig) -> RigTrial:
        operators = Operators(candidate, flat.shape, backend)
        empty = operators.solver.evaluate(operators.hologram(flat))
        fit = fit_frame(operators, empty, rounds=8)
        explained = explained_share(empty, fit)
        mean = None if is_crowded(operators, fit) else _measure_typical(operators, fit)
        return RigTrial(candidate, explained, explained - 0.05 * math.log2(1 + len(fit.particles)), mean)

    trial = attempt(_amend(rig, mean))
    estimate = RigEstimate(rig if rig.particle else trial.rig, trial.explained)
    for remaining in reversed(range(PASSES)):
        if not trial.mean:
            break
        few = max(mean.count, trial.mean.count) < 3  # the first look has then done better than a fit can
        estimate = RigEstimate(trial.rig if few else _amend(rig, trial.mean), trial.explained, sure=True)
        if not remaining or _settled(trial.rig, estimate.rig):
            break
        trial = attempt(estimate.rig)

    if rig.particle and estimate.rig.particle != rig.particle:
        declared = attempt(estimate.rig.model_copy(update={"particle": rig.particle}))
        plausible = declared.mean and _scale_fits(_with_aberration_if_clear(rig, declared.mean, declared=True))
        if plausible and declared.merit > trial.merit - TOLERATED_MISFIT:
            return RigEstimate(declared.rig, declared.explained, sure=True)
        if estimate.explained < OVERRULING_SHARE:
            return RigEstimate(rig, estimate.explained)
    return estimate


def busiest_windows(rig: Rig, flat: Array) -> list[Array]:
    """Parts that cover the frame, the busiest first."""
    sampling, deepest_um = Sampling.of(rig, flat.shape), max(abs(rig.sample.z_min_um), abs(rig.sample.z_max_um))
    fresnel_um = math.sqrt(2 * math.pi / sampling.light.wavenumber * deepest_um)
    side = round(max(WINDOW_SPOTS * sampling.resolution_um, WINDOW_FRESNEL * fresnel_um) / rig.pixel_um)
    starts = (np.linspace(0, max(n - side, 0), math.ceil(n / side), dtype=int) for n in flat.shape)
    return sorted((flat[y : y + side, x : x + side] for y, x in product(*starts)), key=lambda part: -float(part.var()))


def _measure_typical(operators: Operators, fit: Fit) -> MeanParticle | None:
    particles = typical_particles(operators, fit)
    if not len(particles):
        return None
    # Specks fitted around a particle have taken up just the misfit that is to be measured.
    solid = abs(fit.particles.amplitude) >= 0.99 * abs(particles.amplitude).min()
    return measure(operators, operators.solver.evaluate(fit.hologram, fit.particles[solid]), particles)


def _amend(rig: Rig, mean: MeanParticle) -> Rig:
    """The fewest changes to the rig file that account for the mean particle."""
    sphere = _with_aberration_if_clear(rig, mean, declared=False)
    if rig.particle:
        declared = _with_aberration_if_clear(rig, mean, declared=True)
        if _scale_fits(declared) and declared.misfit < sphere.misfit + TOLERATED_MISFIT:
            sphere = declared
    optics = rig.optics.model_copy(
        update={"spherical_aberration_rad": sphere.spherical_rad or rig.optics.spherical_aberration_rad}
    )
    return rig.model_copy(update={"particle": sphere.particle, "optics": optics})


def _scale_fits(sphere: Sphere) -> bool:
    return TOLERATED_SCALE[0] < sphere.scale < TOLERATED_SCALE[1]


def _with_aberration_if_clear(rig: Rig, mean: MeanParticle, declared: bool) -> Sphere:
    particle, stated = rig.particle if declared else None, rig.optics.spherical_aberration_rad
    plain = nearest_sphere(mean, particle, stated or 0.0)
    if stated is not None:
        return replace(plain, spherical_rad=stated)
    if mean.count < FEW_PARTICLES:
        return plain
    aberrated = nearest_sphere(mean, particle, None)
    clear = abs(aberrated.spherical_rad) > LEAST_ABERRATION_RAD and aberrated.misfit < plain.misfit / 2
    return aberrated if clear else plain


def _settled(before: Rig, after: Rig) -> bool:
    def seen(rig: Rig) -> np.ndarray:
        assert rig.particle
        light = Light.of(rig)
        k = np.linspace(0, light.band_k, 64)
        return sphere_spectrum(light, k, rig.particle.diameter_um, rig.particle.index) * light.transfer(k)

    return bool(np.linalg.norm(seen(after) - seen(before)) < SETTLED * np.linalg.norm(seen(after)))
