"""Choosing the model for a sample from one of its frames, and estimating what the rig file leaves out."""

import math
from dataclasses import replace

import numpy as np

from ....optics import Array, Backend, Light
from ....rig import Particle, Rig, Sample
from ..detect.detectors import Detector
from ..model import FrameFit
from ..spheres.members import Members
from ..spheres.model import SphereModel
from ..spheres.outlines import depth_of_focus_um
from ..spheres.unknowns import contrasts, diameters_um
from .first_estimate import FEW_PARTICLES
from .rig import MANY_POINTS, POINT_SPOTS, RigEstimate, check_declared, estimate_beads

LARGEST_BEAD, LONGEST_DELAY_RAD = 3.0, 6.5  # in resolutions, and in phase; a larger sphere is a lens
WEAK_DELAY_RAD = 3.3  # past this a bead's amplitude stops growing with its size, and cannot show that beads are alike
FAINT_DELAY_RAD = 0.5  # a large sphere that delays the light less is more likely a blemish of the background
MANY = 200  # objects in a frame; the sphere model would take seconds for more
MIRRORED_SHARE = 0.2  # of the clearest spheres, that must fit better beyond the focal plane for it to be searched
SIZE_AGREEMENT, CONTRAST_AGREEMENT = 0.04, 0.15  # within which a few spheres count as beads of one kind
ALIKE_SHARE = 0.85
CLEAR = 0.02  # the absorption index below which a bead's phase alone can stand for it
ABERRATION_EVIDENCE, LEAST_ABERRATION_RAD = 3, 0.3  # in standard errors; less is carried in the depths' errors


def estimate_sample(rig: Rig, flat: Array, backend: Backend, detector: Detector, fit: bool = True) -> RigEstimate:
    """Return the rig and the model that suit a flat-fielded frame.

    The bead model is the quicker, and is chosen for small beads that are alike or many. Without `fit` it always is.
    """
    declared = None
    if rig.particle and (not fit or _is_bead(rig, rig.particle)):
        declared = check_declared(rig, flat, backend, detector)
        if declared.sure and (not fit or _suffices(declared)):
            return declared
    spheres = SphereModel(rig, flat.shape, backend)
    survey = spheres.fitter.survey(spheres.hologram(flat))
    if _may_be_mirrored(rig) and spheres.solver.mirrored(survey).sum() > MIRRORED_SHARE * len(survey.members):
        deepest_um = max(abs(rig.sample.z_min_um), abs(rig.sample.z_max_um))
        both_sides = estimate_sample(with_depths(rig, -deepest_um, deepest_um), flat, backend, detector, fit)
        return _one_side_if_enough(rig, both_sides)
    if beads := _as_beads(rig, flat, backend, spheres, survey.members, fit):
        return beads
    if declared and declared.crowded:
        return declared
    found = _from_spheres(rig, spheres, spheres.fit(survey.hologram, flat, None), fit, declared)
    return _as_large_beads(found, flat, backend, detector) or found


def _as_large_beads(found: RigEstimate, flat: Array, backend: Backend, detector: Detector) -> RigEstimate | None:
    """The estimate as beads, if those are alike and more than the spheres that were found.

    Weak spheres of one size share a spectrum however large they are, and the bead model needs no rings to find them.
    So it does better where they crowd the focal plane or the view's edge.
    """
    rig, particle = found.rig, found.rig.particle
    is_weak = _is_bead(rig, particle, WEAK_DELAY_RAD, 2 * LARGEST_BEAD) and not _is_bead(rig, particle)
    if not (found.model == "spheres" and found.count >= FEW_PARTICLES and is_weak) or _is_two_sided(rig):
        return None
    beads = check_declared(rig, flat, backend, detector)
    are_more = beads.count > found.count and beads.explained > ALIKE_SHARE * found.explained
    return beads if beads.sure and not beads.mixed and are_more else None


def _as_beads(
    rig: Rig, flat: Array, backend: Backend, spheres: SphereModel, surveyed: Members, fit: bool
) -> RigEstimate | None:
    """The estimate as beads, if the surveyed spheres are small and there prove to be enough of them.

    The sphere model is quick for a few, and tells a size from the damping of partly coherent light.
    """
    is_large = np.array([not _is_bead(rig, _median_sphere(rig, each[None])) for each in surveyed.unknowns], bool)
    is_large &= abs(spheres.solver.spectra.delays_rad(surveyed.unknowns)) > FAINT_DELAY_RAD
    is_few = fit and len(surveyed) and spheres.fitter.foci_seen <= MANY_POINTS / 2
    if is_few or 2 * is_large.sum() > len(is_large) or not (beads := estimate_beads(rig, flat, backend, FEW_PARTICLES)):
        return None
    has_large = surveyed.gain[is_large].sum() > (1 - ALIKE_SHARE) * surveyed.gain.sum()
    is_enough = beads.crowded or beads.count >= (MANY if has_large else MANY_POINTS)
    return beads if not fit or (is_enough and _suffices(beads)) else None


def _suffices(estimate: RigEstimate) -> bool:
    """Whether the bead model is as good as the sphere model here, or the only one that can cope."""
    if estimate.crowded or estimate.count > MANY:
        return True
    return (
        not _is_two_sided(estimate.rig)
        and _is_bead(estimate.rig, estimate.rig.particle, WEAK_DELAY_RAD)
        and estimate.is_plain
    )


def _is_two_sided(rig: Rig) -> bool:
    return rig.sample.z_min_um < 0 < rig.sample.z_max_um


def _is_bead(
    rig: Rig, particle: Particle | None, longest_rad: float = LONGEST_DELAY_RAD, largest: float = LARGEST_BEAD
) -> bool:
    """Whether a sphere is small and weak enough for the bead model."""
    light = Light.of(rig)
    if not particle or light.curvature:  # a point source gives each depth its own apparent size
        return False
    delay_rad = light.wavenumber * particle.diameter_um * abs(particle.index / light.medium_index - 1)
    return particle.diameter_um < largest * math.pi / light.band_k and delay_rad < longest_rad


def _median_sphere(rig: Rig, unknowns: np.ndarray) -> Particle:
    middle = unknowns[np.argsort(diameters_um(unknowns))[[len(unknowns) // 2]]]
    contrast = float(contrasts(middle)[0].real)
    index = max(rig.sample.medium_index + math.copysign(max(abs(contrast), 1e-4), contrast), 1)
    index += 1e-4 * (index == rig.sample.medium_index)
    return Particle.model_construct(
        diameter_um=max(float(f"{diameters_um(middle)[0]:.4g}"), 0.01), index=round(index, 5)
    )


def _may_be_mirrored(rig: Rig) -> bool:
    """Whether the sample could lie across the focal plane from its depths. Without a lens, that is the sensor."""
    is_lensless = rig.optics.source_distance_um or rig.optics.magnification == 1 <= rig.optics.numerical_aperture
    return not (_is_two_sided(rig) or is_lensless)


def _one_side_if_enough(declared: Rig, estimate: RigEstimate) -> RigEstimate:
    """Narrow an estimate for both sides of the focal plane to the side that holds all its particles."""
    z_min_um, z_max_um = declared.sample.z_min_um, declared.sample.z_max_um
    share = np.mean(estimate.depths_um * (z_min_um + z_max_um) > 0) if len(estimate.depths_um) else 1
    if MIRRORED_SHARE / 2 < share < 1 - MIRRORED_SHARE / 2:
        return estimate
    depths_um = (z_min_um, z_max_um) if share > 0.5 else (-z_max_um, -z_min_um)
    return replace(estimate, rig=with_depths(estimate.rig, *depths_um), fit=None, spheres=None)


def with_depths(rig: Rig, z_min_um: float, z_max_um: float) -> Rig:
    """Return the rig with another range of depths."""
    sample: Sample = rig.sample.model_copy(update={"z_min_um": z_min_um, "z_max_um": z_max_um})
    return rig.model_copy(update={"sample": sample})


def _from_spheres(
    rig: Rig, spheres: SphereModel, result: FrameFit, fit: bool, declared: RigEstimate | None
) -> RigEstimate:
    """The estimate that a full fit of spheres gives. A few beads that prove alike are left to the bead model."""
    assert spheres.last
    population, rows = spheres.solver.population, result.particles
    seen = spheres.sampling.in_view(spheres.last.members.unknowns) & (rows["confidence"] > 0.9)
    if not seen.any():
        return replace(declared, sure=False) if declared else RigEstimate(rig, model="spheres", spheres=spheres)
    members, rows = spheres.last.members[seen], rows[seen]
    particle = _median_sphere(rig, members.unknowns)
    if not members.are_spheres.any():
        particle = particle.model_copy(update={"diameter_um": float(f"{np.median(rows['diameter_um']):.4g}")})
    if rig.particle and _agrees(rig, rig.particle, particle, rows, slack=3):
        particle = rig.particle
    z_um, (log_gain, damping, aberration_rad) = members.unknowns[:, 2], population.shared.tolist()
    has_side = abs(z_um) > depth_of_focus_um(spheres.solver.model, diameters_um(members.unknowns)) / 2
    rig, error_rad = rig.model_copy(update={"particle": particle}), math.sqrt(population.covariance[-1, -1])
    if abs(aberration_rad) > max(ABERRATION_EVIDENCE * error_rad, LEAST_ABERRATION_RAD):
        total_rad = round(aberration_rad + (rig.optics.spherical_aberration_rad or 0), 2)
        rig = rig.model_copy(update={"optics": rig.optics.model_copy(update={"spherical_aberration_rad": total_rad})})
    else:
        error_rad = math.hypot(error_rad, aberration_rad)
    found = RigEstimate(rig, result.explained, True, "spheres", len(rows), result.variance, spheres=spheres)
    found = replace(found, depths_um=z_um[has_side], aberration_error_rad=error_rad, scale=math.exp(log_gain))
    delay_rad = spheres.solver.spectra.delays_rad(members.unknowns)
    is_bubble = (
        members.are_spheres
        & (np.real(delay_rad) > -LONGEST_DELAY_RAD)
        & (np.real(delay_rad) < -abs(np.imag(delay_rad)))
    )
    found = replace(found, has_small_bubbles=_may_be_mirrored(rig) and is_bubble.mean() > MIRRORED_SHARE)

    agreeing = [
        _agrees(rig, particle, _median_sphere(rig, each[None]), row[None], 1)
        for each, row in zip(members.unknowns, rows, strict=True)
    ]
    are_alike = min(np.mean(agreeing), np.average(agreeing, weights=members.gain)) >= ALIKE_SHARE
    is_confirmed = declared and declared.sure and not declared.mixed and declared.explained > ALIKE_SHARE
    are_alike = (are_alike and len(rows) >= 3) or (is_confirmed and _is_bead(rig, particle, WEAK_DELAY_RAD))
    are_clear = members.are_spheres.mean() >= ALIKE_SHARE and np.median(np.imag(contrasts(members.unknowns))) < CLEAR
    is_points = len(rows) >= MANY_POINTS and particle.diameter_um < POINT_SPOTS * spheres.sampling.resolution_um
    if is_points and np.quantile(diameters_um(members.unknowns), 0.9) < 1.5 * particle.diameter_um:
        are_alike = are_clear = True  # near enough, for many points
        found = replace(found, mixed=True)
    if fit and not (are_alike and are_clear and not damping and _is_bead(rig, particle) and not _is_two_sided(rig)):
        return found
    same = declared if declared and declared.rig == rig else RigEstimate(rig)
    return replace(found, model="beads", fit=same.fit, operators=same.operators)


def _agrees(rig: Rig, particle: Particle, other: Particle, rows: np.ndarray, slack: float) -> bool:
    """Whether two spheres are the same, to within the errors of these rows and the spread of real beads."""
    error = np.median(np.nan_to_num(rows["diameter_error_um"] / rows["diameter_um"], nan=0.25))
    contrast = (other.index - rig.sample.medium_index) / (particle.index - rig.sample.medium_index)
    size = abs(math.log(other.diameter_um / particle.diameter_um))
    return size < slack * SIZE_AGREEMENT + 2 * error and abs(contrast - 1) < slack * CONTRAST_AGREEMENT + 4 * error
