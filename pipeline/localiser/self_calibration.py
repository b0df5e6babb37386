"""Estimating from a frame what the rig file leaves out: the particle, and spherical aberration."""

import math
from itertools import product

import numpy as np

from ...optics import Array, Backend, ForwardModel, Sampling, Scatterers
from ...rig import Rig
from .fit import fit_frame, power_quantile
from .instrument import Instrument
from .mean_particle import MeanParticle, Sphere, measure, nearest_sphere
from .neighbours import unrivalled
from .propose import plain_peaks
from .refine import Fit, E

WINDOW_SPOTS = 280  # a window this many resolutions across holds particles enough, and bounds the time taken
PASSES = 3
CLEAR_SNR = 6
PROBE_PHASE_RAD = 0.75 * math.pi  # half way from a faint particle's to an opaque one's
LEAST_ABERRATION_RAD = 0.6
LEAST_FOR_ABERRATION = 10  # particles; in fewer, their own shape could pass for it
TOLERATED_MISFIT = 0.05  # a declared particle stands unless another explains this much more
TOLERATED_SCALE = (0.5, 2)


def calibrate(rig: Rig, flat: Array, backend: Backend) -> Rig | None:
    """The rig that fits a frame that has been divided by its background; None if no particle stands out in it."""
    window = _busiest_window(rig, flat)
    mean = _first_look(rig, window, backend)
    if mean is None:
        return None
    estimate = _amend(rig, mean)
    for _ in range(PASSES):
        instrument = Instrument.of(estimate, window.shape, backend)
        fit = fit_frame(instrument, instrument.refiner.evaluate(instrument.hologram(window), Scatterers.none()), rounds=4)
        if (mean := _measure_typical(instrument, fit)) is None:
            break
        before, estimate = estimate, _amend(rig, mean)
        if _settled(before, estimate):
            break
    return estimate


def _busiest_window(rig: Rig, flat: Array) -> Array:
    side = round(WINDOW_SPOTS * Sampling.of(rig, flat.shape).resolution_um / rig.pixel_um)
    starts = (np.linspace(0, max(n - side, 0), math.ceil(n / side), dtype=int) for n in flat.shape)
    return max((flat[y : y + side, x : x + side] for y, x in product(*starts)), key=lambda window: float(window.var()))


def _first_look(rig: Rig, flat: Array, backend: Backend) -> MeanParticle | None:
    """Measure the clearest foci with a probe that assumes nothing of their size or strength."""
    sampling = Sampling.of(rig, flat.shape)

    def probe(strength_um2: float) -> tuple[Instrument, Fit]:
        form = strength_um2 * np.exp(1j * PROBE_PHASE_RAD)
        instrument = Instrument(ForwardModel(sampling, lambda k: np.full(k.shape, form), backend))
        return instrument, instrument.refiner.evaluate(instrument.hologram(flat), Scatterers.none())

    instrument, empty = probe(1)
    foci = plain_peaks(instrument.backpropagator, empty, 0, math.inf)
    foci = foci[sampling.in_view(foci.xyz_um)]
    snr = instrument.refiner.uncertainty(empty, foci)[0]
    foci = foci[(snr > E('CS',4.6)) & unrivalled(sampling, foci.xyz_um, snr, across=5, along=4)]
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
    if not len(particles):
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
    optics = rig.optics.model_copy(update={"spherical_aberration_rad": sphere.spherical_rad or None})
    return rig.model_copy(update={"particle": sphere.particle, "optics": optics})


def _with_aberration_if_clear(rig: Rig, mean: MeanParticle, declared: bool) -> Sphere:
    particle, stated = rig.particle if declared else None, rig.optics.spherical_aberration_rad
    plain = nearest_sphere(mean, particle, stated or 0.0)
    if E('V',0): print('  ',mean.count,plain)
    if stated is not None or mean.count < LEAST_FOR_ABERRATION:
        return plain
    aberrated = nearest_sphere(mean, particle, None)
    if E('V',0): print('     ',aberrated)
    clear = abs(aberrated.spherical_rad) > LEAST_ABERRATION_RAD and aberrated.misfit < plain.misfit / 2
    return aberrated if clear else plain


def _settled(before: Rig, after: Rig) -> bool:
    assert before.particle and after.particle
    aberrations = [rig.optics.spherical_aberration_rad or 0 for rig in (before, after)]
    return math.isclose(before.particle.diameter_um, after.particle.diameter_um, rel_tol=0.03) and np.ptp(aberrations) < 0.3
