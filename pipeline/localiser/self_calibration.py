"""Estimating from a frame what the rig file leaves out: the particle, and spherical aberration."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from ...optics import Array, Backend, Light, Sampling, Scatterers, sphere_spectrum
from ...rig import Rig
from .crowding import is_crowded
from .fit import fit_frame
from .instrument import Instrument
from .mean_particle import MeanParticle, Sphere, measure, nearest_sphere
from .neighbours import unrivalled
from .propose import plain_peaks
from .refine import Fit
from .sizes import power_quantile
from .trust import explained_share

WINDOW_SPOTS = 260  # a window this many resolutions across holds particles enough, and bounds the time taken
PASSES = 6
SETTLED = 0.05  # a pass that changes the model particle's spectrum by less is the last
FOCUS_SNR, CLEAR_SNR = 4.6, 6  # before and after a fit
PROBE_PHASE_RAD = 0.75 * math.pi  # half way from a faint particle's to an opaque one's
LEAST_ABERRATION_RAD = 0.6
FEW_PARTICLES = 10  # too few for their depths and shapes to average out
SIZE_CLASSES = list(pairwise((0.5, 2.0, 4.0, 7.0, 12.0, 24.0)))  # diameters, in resolutions
TOLERATED_MISFIT = 0.05  # a declared particle stands unless another explains this much more
TOLERATED_SCALE = (0.5, 2)
OVERRULING_SHARE = 0.3  # of the fringes; specks in an empty cell must not overrule a declared particle


@dataclass(frozen=True)
class Estimate:
    rig: Rig
    explained: float = 0.0  # by that rig, in the frame that it was estimated from
    sure: bool = False


def calibrate(rig: Rig, flat: Array, backend: Backend) -> Estimate:
    """The rig that fits a frame that has been divided by its background."""
    for window in busiest_windows(rig, flat):
        if mean := _first_look(rig, window, backend):
            return _converge(rig, window, backend, mean)
    return Estimate(rig)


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
class Trial:
    """How a rig does on a frame."""

    rig: Rig
    explained: float
    merit: float  # the same, less a little for each doubling of the particles that it took
    mean: MeanParticle | None  # None if the fit found nothing that can be believed


def _converge(rig: Rig, flat: Array, backend: Backend, first_look: MeanParticle) -> Estimate:
    """Fit with the estimate, and estimate from the fit. The first look is biased, as it sees only the brightest."""

    def attempt(candidate: Rig) -> Trial:
        instrument = Instrument(candidate, flat.shape, backend)
        empty = instrument.refiner.evaluate(instrument.hologram(flat))
        fit = fit_frame(instrument, empty, rounds=8)
        explained = explained_share(empty, fit)
        mean = None if is_crowded(instrument, fit) else _measure_typical(instrument, fit)
        return Trial(candidate, explained, explained - 0.05 * math.log2(1 + len(fit.particles)), mean)

    candidates = [_amend(rig, first_look)]
    if first_look.count < FEW_PARTICLES:
        # Their twin images do not average out, and can make the first look mistake their size.
        spheres = (nearest_sphere(first_look, None, first_look.sampling.light.spherical_rad, it) for it in SIZE_CLASSES)
        candidates += [rig.model_copy(update={"particle": sphere.particle}) for sphere in spheres]
    trial = max(map(attempt, candidates), key=lambda each: each.merit)
    estimate = Estimate(rig if rig.particle else trial.rig, trial.explained)
    for remaining in reversed(range(PASSES)):
        if not trial.mean:
            break
        estimate = Estimate(_amend(rig, trial.mean), trial.explained, sure=True)
        if not remaining or _settled(trial.rig, estimate.rig):
            break
        trial = attempt(estimate.rig)

    if rig.particle and estimate.rig.particle != rig.particle:
        declared = attempt(estimate.rig.model_copy(update={"particle": rig.particle}))
        plausible = declared.mean and _scale_fits(_with_aberration_if_clear(rig, declared.mean, declared=True))
        if plausible and declared.merit > trial.merit - TOLERATED_MISFIT:
            return Estimate(declared.rig, declared.explained, sure=True)
        if estimate.explained < OVERRULING_SHARE:
            return Estimate(rig, estimate.explained)
    return estimate


def busiest_windows(rig: Rig, flat: Array) -> list[Array]:
    """Parts that cover the frame, the busiest first."""
    side = round(WINDOW_SPOTS * Sampling.of(rig, flat.shape).resolution_um / rig.pixel_um)
    starts = (np.linspace(0, max(n - side, 0), math.ceil(n / side), dtype=int) for n in flat.shape)
    return sorted((flat[y : y + side, x : x + side] for y, x in product(*starts)), key=lambda part: -float(part.var()))


def _first_look(rig: Rig, flat: Array, backend: Backend) -> MeanParticle | None:
    """Measure the clearest foci with a probe that assumes nothing of their size or strength."""
    sampling = Sampling.of(rig, flat.shape)

    def probe(strength_um2: float) -> tuple[Instrument, Fit]:
        form = strength_um2 * np.exp(1j * PROBE_PHASE_RAD)
        instrument = Instrument(rig, flat.shape, backend, lambda k: np.full(k.shape, form))
        return instrument, instrument.refiner.evaluate(instrument.hologram(flat))

    instrument, empty = probe(1)
    foci = plain_peaks(instrument.backpropagator, empty, 0, math.inf)
    foci = foci[sampling.in_view(foci.xyz_um)]
    snr = instrument.refiner.uncertainty(empty, foci)[0]
    # To this probe a large particle is several foci along one axis.
    foci = foci[(snr > FOCUS_SNR) & unrivalled(sampling, foci.xyz_um, snr, across=5, along=24)]
    if not len(foci):
        return None
    strength_um2 = power_quantile(abs(foci.amplitude), 0.5)
    instrument, empty = probe(strength_um2)
    foci = Scatterers.at(foci.xyz_um, foci.amplitude / strength_um2)[abs(foci.amplitude) > 0.3 * strength_um2]
    fit = instrument.refiner.evaluate(empty.hologram, instrument.refiner.refine(empty, foci, steps=6))
    return _measure_typical(instrument, fit)


def _measure_typical(instrument: Instrument, fit: Fit) -> MeanParticle | None:
    particles = typical_particles(instrument, fit)
    return measure(instrument, fit, particles) if len(particles) else None


def typical_particles(instrument: Instrument, fit: Fit) -> Scatterers:
    """Leave out clumps and specks."""
    particles = fit.particles[instrument.sampling.in_view(fit.particles.xyz_um)]
    snr = instrument.refiner.uncertainty(fit, particles)[0]
    particles = particles[snr > CLEAR_SNR]
    if len(particles) < 5 and not (snr > 1.25 * CLEAR_SNR).any():  # noise may get one or two that far
        return Scatterers.none()
    size = abs(particles.amplitude)
    # Weighing by size, not power, keeps one bright clump from counting as typical.
    typical = np.quantile(size, 0.5, weights=size, method="inverted_cdf")
    return particles[(size > typical / 3) & (size < 2.5 * typical)]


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
