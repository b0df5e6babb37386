"""Estimating from a frame what the rig file leaves out: the particle, and spherical aberration."""

import math
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from ....optics import Array, Backend, Light, Sampling, sphere_spectrum
from ....rig import Rig
from ..detect.detectors import Detector
from ..fit.amplitudes import are_alike, are_damped
from ..fit.crowding import is_crowded
from ..fit.gauss_newton import Fit, explained_share
from ..fit.operators import Operators
from ..fit.rounds import fit_frame
from ..spheres.model import SphereModel
from .first_estimate import FEW_PARTICLES, first_estimate, typical_particles
from .mean_particle import MeanParticle, Sphere, measure, nearest_sphere

WINDOW_SPOTS = 260  # a window this many resolutions across holds particles enough, and bounds the time taken
WINDOW_FRESNEL = 12  # but far behind a particle, as without a lens, it must be wider to hold enough rings
PASSES = 6
SETTLED = 0.05  # a pass that changes the model particle's spectrum by less is the last
TOLD_SCALE = 0.4  # in powers of e; a real objective loses less
MOST_WINDOWS = 4
LEAST_ABERRATION_RAD, MIXTURE_ABERRATION_RAD = 0.6, 4
PLAIN_SHARE = 0.5  # of the fringes; beads that explain less may not be all that is there
POINT_SPOTS, MANY_POINTS = 2.1, 40  # in resolutions across, and in number
TOLERATED_MISFIT = 0.05  # a declared particle stands unless another explains this much more
TOLERATED_SCALE = (0.5, 2)
OVERRULING_SHARE = 0.3  # of the fringes; specks in an empty cell must not overrule a declared particle


@dataclass(frozen=True)
class RigEstimate:
    """A rig with its estimates filled in, the model that suits its sample, and what one frame showed of both."""

    rig: Rig
    explained: float = 0.0
    sure: bool = False
    model: str = "beads"  # or "spheres"
    count: int = 0  # of the particles in the whole frame
    variance: float = 0.0  # of the hologram
    crowded: bool = False
    mixed: bool = False  # whether the beads differ
    aberration_error_rad: float = 0.0
    scale: float = 1.0  # the fringes' contrast, over what the particle would give
    has_small_bubbles: bool = False
    depths_um: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the particles
    # The work that was done on that frame, which need not be done again.
    operators: Operators | None = None
    fit: Fit | None = None
    spheres: SphereModel | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the beads are enough to be sure of, and alike or too small to differ in more than brightness."""
        if not (self.sure and self.rig.particle and self.count >= FEW_PARTICLES) or (
            self.fit and self.operators and are_damped(self.operators.sampling, self.fit)
        ):
            return False
        is_point = self.rig.particle.diameter_um < POINT_SPOTS * math.pi / Light.of(self.rig).band_k
        return self.explained > PLAIN_SHARE * (not self.mixed) and (
            not self.mixed or (is_point and self.count >= MANY_POINTS)
        )


@dataclass(frozen=True)
class RigTrial:
    """How a rig does on a frame."""

    estimate: RigEstimate  # with that rig
    merit: float  # the share that it explains, less a little for each doubling of the particles that it took
    mean: MeanParticle | None  # None if the fit found nothing that can be believed

    @classmethod
    def on(cls, rig: Rig, flat: Array, backend: Backend, share: float, detector: Detector | None = None) -> "RigTrial":
        """Fit a window that is this share of the frame. Without a detector the fit is a short one."""
        operators = Operators(rig, flat.shape, backend)
        empty = operators.solver.evaluate(operators.hologram(flat))
        fit = (
            fit_frame(operators, empty, detect=detector.for_frame(operators, flat))
            if detector
            else fit_frame(operators, empty, rounds=8)
        )
        explained, crowded, sampling = explained_share(empty, fit), is_crowded(operators, fit), operators.sampling
        mean = None if crowded else _measure_typical(operators, fit)
        count, mixed = round(mean.count / share) if mean else 0, not are_alike(sampling, fit)
        depths_um = fit.particles.xyz_um[sampling.in_view(fit.particles.xyz_um), 2]
        whole = fit if detector else replace(fit, hologram=fit.hologram[:0])
        estimate = RigEstimate(rig, explained, bool(mean), "beads", count, fit.variance, crowded, mixed)
        estimate = replace(estimate, depths_um=depths_um, operators=operators, fit=whole)
        return cls(estimate, explained - 0.05 * math.log2(1 + len(fit.particles)), mean)


def check_declared(rig: Rig, flat: Array, backend: Backend, detector: Detector) -> RigEstimate:
    """Fit a flat-fielded frame as the rig file describes it. The estimate is sure if nothing needs amending."""
    trial = RigTrial.on(rig, flat, backend, 1, detector)
    if not trial.mean:
        return trial.estimate
    sphere, error_rad = _with_aberration_if_clear(rig, trial.mean, declared=True, mixed=trial.estimate.mixed)
    holds = (
        _scale_fits(sphere)
        and sphere.misfit < TOLERATED_MISFIT
        and sphere.spherical_rad == (rig.optics.spherical_aberration_rad or 0)
    )
    return replace(trial.estimate, sure=holds, scale=sphere.scale, aberration_error_rad=error_rad)


def estimate_beads(rig: Rig, flat: Array, backend: Backend, least: int) -> RigEstimate | None:
    """Return the model particle and aberration that fit a flat-fielded frame, if it shows `least` clear foci."""
    for window in busiest_windows(rig, flat)[:MOST_WINDOWS]:
        if mean := first_estimate(rig, window, backend, least):
            return _converge(rig, window, backend, mean, window.size / flat.size)
    return None


def describe_changes(declared: Rig, estimate: RigEstimate) -> list[str]:
    """Return a sentence for each thing that has been estimated, or that differs from the rig file."""
    notes, rig = [], estimate.rig
    causes = (
        "If the rig file should be right, check wavelength_um, pixel_pitch_um and magnification: depths rest on them."
    )
    if rig.sample != declared.sample:
        notes.append(
            f"The fringes are those of particles across the focal plane, so z is searched from {rig.sample.z_min_um:g} "
            f"to {rig.sample.z_max_um:g} µm. If their index is below the medium's instead, declare the [particle]."
        )
    if rig.particle and rig.particle != declared.particle:
        lead = "The frames contradict the rig file's [particle], and are fitted" if declared.particle else "Fitted"
        found = f"as spheres {rig.particle.diameter_um:.3g} µm across, of index {rig.particle.index:.3f}"
        if estimate.model == "spheres":
            found = f"one by one; a typical object is {rig.particle.diameter_um:.3g} µm across"
        notes.append(f"{lead} {found}. {causes}" if declared.particle else f"{lead} {found}.")
    elif declared.particle and abs(math.log(estimate.scale)) > TOLD_SCALE:
        notes.append(
            f"The fringes have {estimate.scale:.2g} times the contrast that the rig file's [particle] gives. {causes}"
        )
    is_thin = estimate.model == "beads" and rig.particle and rig.particle.index < rig.sample.medium_index
    if not declared.particle and rig.sample == declared.sample and (is_thin or estimate.has_small_bubbles):
        notes.append(
            "Some particles look like small bubbles. Beads across the focal plane make the same fringes, and their "
            "depths would then have the wrong sign: declare the [particle] to settle which they are."
        )
    if (aberration := rig.optics.spherical_aberration_rad) != declared.optics.spherical_aberration_rad:
        notes.append(f"The frames show {aberration:.1f} rad of spherical aberration, and depths allow for it. {causes}")
    return notes


def _converge(rig: Rig, flat: Array, backend: Backend, mean: MeanParticle, share: float) -> RigEstimate:
    """Fit with the estimate, and estimate from the fit. The first one is biased, as it sees only the brightest."""
    trial = RigTrial.on(_amend(rig, mean, mixed=False)[0], flat, backend, share)
    estimate = replace(trial.estimate, rig=rig if rig.particle else trial.estimate.rig, sure=False)
    for remaining in reversed(range(PASSES)):
        if not trial.mean:
            break
        amended, error_rad = _amend(rig, trial.mean, trial.estimate.mixed)
        estimate = replace(trial.estimate, rig=amended, aberration_error_rad=error_rad)
        if not remaining or _settled(trial.estimate.rig, amended):
            break
        trial = RigTrial.on(amended, flat, backend, share)
    if rig.particle and estimate.rig.particle != rig.particle:
        declared = RigTrial.on(estimate.rig.model_copy(update={"particle": rig.particle}), flat, backend, share)
        plausible = declared.mean and _scale_fits(
            _with_aberration_if_clear(rig, declared.mean, True, estimate.mixed)[0]
        )
        if plausible and declared.merit > trial.merit - TOLERATED_MISFIT:
            return declared.estimate
        if estimate.explained < max(OVERRULING_SHARE, declared.estimate.explained):
            return replace(declared.estimate, rig=rig, sure=False)
    return estimate


def busiest_windows(rig: Rig, flat: Array) -> list[Array]:
    """Return parts that cover the frame, the busiest first."""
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


def _amend(rig: Rig, mean: MeanParticle, mixed: bool) -> tuple[Rig, float]:
    """The fewest changes to the rig file that account for the mean particle, and the error of its aberration."""
    sphere, error_rad = _with_aberration_if_clear(rig, mean, False, mixed)
    if rig.particle:
        declared = _with_aberration_if_clear(rig, mean, True, mixed)
        if _scale_fits(declared[0]) and declared[0].misfit < sphere.misfit + TOLERATED_MISFIT:
            sphere, error_rad = declared
    aberration_rad = sphere.spherical_rad or rig.optics.spherical_aberration_rad
    optics = rig.optics.model_copy(update={"spherical_aberration_rad": aberration_rad})
    return rig.model_copy(update={"particle": sphere.particle, "optics": optics}), error_rad


def _scale_fits(sphere: Sphere) -> bool:
    return TOLERATED_SCALE[0] < sphere.scale < TOLERATED_SCALE[1]


def _with_aberration_if_clear(rig: Rig, mean: MeanParticle, declared: bool, mixed: bool) -> tuple[Sphere, float]:
    """The nearest sphere, and the aberration that may be there beyond the one that it has."""
    particle, stated = rig.particle if declared else None, rig.optics.spherical_aberration_rad
    plain = nearest_sphere(mean, particle, stated or 0.0)
    if stated is not None:
        return replace(plain, spherical_rad=stated), 0
    if mean.count < FEW_PARTICLES:
        return plain, 0
    aberrated = nearest_sphere(mean, particle, None)
    # The mean of unlike spheres is no sphere, and bends in phase as if it were aberrated.
    least_rad = MIXTURE_ABERRATION_RAD if mixed and not declared else LEAST_ABERRATION_RAD
    if abs(aberrated.spherical_rad) > least_rad and aberrated.misfit < plain.misfit / 2:
        return aberrated, 0.05 * abs(aberrated.spherical_rad)
    return plain, min(abs(aberrated.spherical_rad), LEAST_ABERRATION_RAD) / 2


def _settled(before: Rig, after: Rig) -> bool:
    def seen(rig: Rig) -> np.ndarray:
        assert rig.particle
        light = Light.of(rig)
        k = np.linspace(0, light.band_k, 64)
        return sphere_spectrum(light, k, rig.particle.diameter_um, rig.particle.index) * light.transfer(k)

    return bool(np.linalg.norm(seen(after) - seen(before)) < SETTLED * np.linalg.norm(seen(after)))
