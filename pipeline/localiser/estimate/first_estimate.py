"""Measuring a sample's particles before anything is known of them."""

import math

import numpy as np

from ....optics import Array, Backend, Scatterers
from ....rig import Rig
from ..detect.peaks import plain_peaks
from ..fit.gauss_newton import Fit, power_quantile
from ..fit.neighbours import suppress_non_maxima
from ..fit.operators import Operators
from .mean_particle import MeanParticle, measure

FOCUS_SNR, FITTED_SNR = 4.6, 6  # before and after a fit
PROBE_PHASE_RAD = 0.75 * math.pi  # half way from a faint particle's to an opaque one's
FEW_PARTICLES = 10  # too few for their depths and shapes to average out


def first_estimate(rig: Rig, flat: Array, backend: Backend, least: int) -> MeanParticle | None:
    """Measure the clearest foci with a probe that assumes nothing of their size or strength, if there are `least`."""

    def probe(strength_um2: float) -> tuple[Operators, Fit]:
        form = strength_um2 * np.exp(1j * PROBE_PHASE_RAD)
        operators = Operators(rig, flat.shape, backend, lambda k: np.full(k.shape, form))
        return operators, operators.solver.evaluate(operators.hologram(flat))

    operators, empty = probe(1)
    foci = plain_peaks(operators.backpropagator, empty, 0, math.inf)
    foci = foci[operators.sampling.in_view(foci.xyz_um)]
    snr = operators.solver.uncertainty(empty, foci)[0]
    # To this probe a large particle is several foci along one axis.
    foci = foci[(snr > FOCUS_SNR) & suppress_non_maxima(operators.sampling, foci.xyz_um, snr, across=5, along=24)]
    if not len(foci):
        return None
    strength_um2 = float(power_quantile(abs(foci.amplitude), 0.5))
    operators, empty = probe(strength_um2)
    foci = Scatterers.at(foci.xyz_um, foci.amplitude / strength_um2)[abs(foci.amplitude) > 0.3 * strength_um2]
    fit = operators.solver.evaluate(empty.hologram, operators.solver.refine(empty, foci, steps=6))
    foci = typical_particles(operators, fit)
    return measure(operators, fit, foci) if len(foci) >= least else None


def typical_particles(operators: Operators, fit: Fit) -> Scatterers:
    """Leave out clumps and specks."""
    particles = fit.particles[operators.sampling.in_view(fit.particles.xyz_um)]
    snr = operators.solver.uncertainty(fit, particles)[0]
    particles = particles[snr > FITTED_SNR]
    if len(particles) < 5 and not (snr > 1.25 * FITTED_SNR).any():  # noise may get one or two that far
        return Scatterers.none()
    size = abs(particles.amplitude)
    # Weighing by size, not power, keeps one bright clump from counting as typical.
    typical = np.quantile(size, 0.5, weights=size, method="inverted_cdf")
    return particles[(size > typical / 3) & (size < 2.5 * typical)]
