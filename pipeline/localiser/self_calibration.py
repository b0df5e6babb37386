"""Estimating from a frame what the rig file leaves out: the particle, and spherical aberration."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ...optics import Array, Backend, Sampling, Scatterers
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
PASSES = 3
FOCUS_SNR, CLEAR_SNR = 4.6, 6  # before and after a fit
PROBE_PHASE_RAD = 0.75 * math.pi  # half way from a faint particle's to an opaque one's
LEAST_ABERRATION_RAD = 0.6
LEAST_FOR_ABERRATION = 10  # particles; in fewer, their own shape could pass for it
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
    for window in _windows(rig, flat):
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


def _converge(rig: Rig, flat: Array, backend: Backend, mean: MeanParticle) -> Estimate:
    """Fit with the estimate, and estimate from the fit. The first look is biased, as it sees only the brightest."""
    estimate = Estimate(_amend(rig, mean))
    for _ in range(PASSES):
        before = estimate.rig
        instrument = Instrument(before, flat.shape, backend)
        empty = instrument.refiner.evaluate(instrument.hologram(flat))
        fit = fit_frame(instrument, empty, rounds=6)
        explained, typical = explained_share(empty, fit), _measure_typical(instrument, fit)
        if not typical or is_crowded(instrument.sampling, empty, fit):
            return Estimate(rig if rig.particle else before, explained)
        estimate = Estimate(_amend(rig, typical), explained, sure=True)
        if _settled(before, estimate.rig):
            break
    if rig.particle and estimate.rig.particle != rig.particle and estimate.explained < OVERRULING_SHARE:
        return Estimate(rig, estimate.explained)
    return estimate


def _windows(rig: Rig, flat: Array) -> list[Array]:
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
    foci = foci[(snr > FOCUS_SNR) & unrivalled(sampling, foci.xyz_um, snr, across=5, along=4)]
    if not len(foci):
        return None
    strength_um2 = power_quantile(abs(foci.amplitude), 0.5)
    instrument, empty = probe(strength_um2)
    foci = Scatterers.at(foci.xyz_um, foci.amplitude / strength_um2)[abs(foci.amplitude) > 0.3 * strength_um2]
    fit = instrument.refiner.evaluate(empty.hologram, instrument.refiner.refine(empty, foci, steps=6))
    return _measure_typical(instrument, fit)


def _measure_typical(instrument: Instrument, fit: Fit) -> MeanParticle | None:
    """Leave out clumps and specks."""
    particles = fit.particles[instrument.sampling.in_view(fit.particles.xyz_um)]
    snr = instrument.refiner.uncertainty(fit, particles)[0]
    particles = particles[snr > CLEAR_SNR]
    if len(particles) < 5 and not (snr > 1.25 * CLEAR_SNR).any():  # noise may get one or two that far
        return None
    size = abs(particles.amplitude)
    # Weighing by size, not power, keeps one bright clump from counting as typical.
    typical = np.quantile(size, 0.5, weights=size, method="inverted_cdf")
    return measure(instrument, fit, particles[(size > typical / 3) & (size < 2.5 * typical)])


def _amend(rig: Rig, mean: MeanParticle) -> Rig:
    """The fewest changes to the rig file that account for the mean particle."""
    sphere = _with_aberration_if_clear(rig, mean, declared=False)
    if rig.particle:
        declared = _with_aberration_if_clear(rig, mean, declared=True)
        scale_fits = TOLERATED_SCALE[0] < declared.scale < TOLERATED_SCALE[1]
        if scale_fits and declared.misfit < sphere.misfit + TOLERATED_MISFIT:
            sphere = declared
    optics = rig.optics.model_copy(
        update={"spherical_aberration_rad": sphere.spherical_rad or rig.optics.spherical_aberration_rad}
    )
    return rig.model_copy(update={"particle": sphere.particle, "optics": optics})


def _with_aberration_if_clear(rig: Rig, mean: MeanParticle, declared: bool) -> Sphere:
    particle, stated = rig.particle if declared else None, rig.optics.spherical_aberration_rad
    plain = nearest_sphere(mean, particle, stated or 0.0)
    if stated is not None:
        return replace(plain, spherical_rad=stated)
    if mean.count < LEAST_FOR_ABERRATION:
        return plain
    aberrated = nearest_sphere(mean, particle, None)
    clear = abs(aberrated.spherical_rad) > LEAST_ABERRATION_RAD and aberrated.misfit < plain.misfit / 2
    return aberrated if clear else plain


def _settled(before: Rig, after: Rig) -> bool:
    diameters_um = [rig.particle.diameter_um for rig in (before, after) if rig.particle]
    aberrations = [rig.optics.spherical_aberration_rad or 0 for rig in (before, after)]
    return bool(np.ptp(np.log(diameters_um)) < 0.03 and np.ptp(aberrations) < 0.3)
