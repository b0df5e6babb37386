"""Choosing the model for a sample from one of its frames, and estimating what the rig file leaves out."""

import math
from dataclasses import replace

import numpy as np

from ....optics import Array, Backend, Light
from ....rig import Optics, Particle, Rig, Sample
from ..detect.detectors import Detector
from ..model import FrameFit
from ..spheres.model import SphereModel
from ..spheres.outlines import depth_of_focus_um
from ..spheres.population import SHARED_DAMPING
from ..spheres.unknowns import contrasts, diameters_um
from .first_estimate import FEW_PARTICLES
from .rig import MANY_POINTS, RigEstimate, check_declared, estimate_beads

LARGEST_BEAD, LONGEST_DELAY_RAD = 3.0, 6.5  # in resolutions, and in phase; a larger sphere is a lens
MANY = 200  # objects in a frame; the sphere model would take seconds for more
MIRRORED_SHARE = 0.2  # of the clearest spheres, that must fit better beyond the focal plane for it to be searched
SIZE_AGREEMENT, CONTRAST_AGREEMENT = 0.04, 0.15  # within which a few spheres count as beads of one kind
ALIKE_SHARE = 0.85
CLEAR = 0.02  # the absorption index below which a bead's phase alone can stand for it
ABERRATION_EVIDENCE = 3  # standard errors


def estimate_sample(rig: Rig, flat: Array, backend: Backend, detector: Detector, fit: bool = True) -> RigEstimate:
    """Return the rig and the model that suit a flat-fielded frame.

    The bead model is the quicker, and is chosen for small beads that are alike or many. Without `fit` it always is.
    """
    declared = (
        check_declared(rig, flat, backend, detector)
        if rig.particle and (not fit or _is_bead(rig, rig.particle))
        else None
    )
    if declared and declared.sure and (not fit or _suffices(declared)):
        return declared
    spheres = SphereModel(rig, flat.shape, backend)
    hologram = spheres.hologram(flat)
    survey = spheres.fitter.survey(hologram)
    if _may_be_mirrored(rig) and spheres.solver.mirrored(survey).sum() > MIRRORED_SHARE * len(survey.members):
        deepest_um = max(abs(rig.sample.z_min_um), abs(rig.sample.z_max_um))
        both_sides = estimate_sample(_with_depths(rig, -deepest_um, deepest_um), flat, backend, detector, fit)
        return _one_side_if_enough(rig, both_sides)
    unknowns = survey.members.unknowns
    are_small = not len(unknowns) or _is_bead(rig, _median_sphere(rig, unknowns))
    is_large = [not _is_bead(rig, _median_sphere(rig, each[None])) for each in unknowns]
    has_large = bool(survey.members.gain[is_large].sum() > (1 - ALIKE_SHARE) * survey.members.gain.sum())
    # The sphere model is quick for a few, and tells a size from the damping of partly coherent light.
    is_busy = not fit or not len(unknowns) or spheres.fitter.foci_seen > MANY_POINTS / 2
    beads = estimate_beads(rig, flat, backend, FEW_PARTICLES) if are_small and is_busy else None
    if beads and (
        not fit or (_suffices(beads) and (beads.crowded or beads.count >= (MANY if has_large else MANY_POINTS)))
    ):
        return beads
    if declared and declared.crowded:
        return declared
    return _from_spheres(rig, spheres, spheres.fit(hologram, flat, None), fit, declared)


def _suffices(estimate: RigEstimate) -> bool:
    """Whether the bead model is as good as the sphere model here, or the only one that can cope."""
    if estimate.crowded or estimate.count > MANY:
        return True
    return not _is_two_sided(estimate.rig) and _is_bead(estimate.rig, estimate.rig.particle) and estimate.is_plain


def _is_two_sided(rig: Rig) -> bool:
    return rig.sample.z_min_um < 0 < rig.sample.z_max_um


def _is_bead(rig: Rig, particle: Particle | None) -> bool:
    light = Light.of(rig)
    if not particle or light.curvature:  # a point source gives each depth its own apparent size
        return False
    delay_rad = light.wavenumber * particle.diameter_um * abs(particle.index / light.medium_index - 1)
    return particle.diameter_um < LARGEST_BEAD * math.pi / light.band_k and delay_rad < LONGEST_DELAY_RAD


def _median_sphere(rig: Rig, unknowns: np.ndarray) -> Particle:
    middle = unknowns[np.argsort(diameters_um(unknowns))[[len(unknowns) // 2]]]
    contrast = float(contrasts(middle)[0].real)
    index = max(rig.sample.medium_index + math.copysign(max(abs(contrast), 1e-4), contrast), 1)
    index += 1e-4 * (index == rig.sample.medium_index)
    return Particle.model_construct(
        diameter_um=max(float(f"{diameters_um(middle)[0]:.4g}"), 0.01), index=round(index, 5)
    )


def _may_be_mirrored(rig: Rig) -> bool:
    """Whether the sample could lie across the focal plane from its stated depths. Without a lens, that is the sensor."""
    is_lensless = rig.optics.source_distance_um or rig.optics.magnification == 1 <= rig.optics.numerical_aperture
    return not (_is_two_sided(rig) or is_lensless)


def _one_side_if_enough(declared: Rig, estimate: RigEstimate) -> RigEstimate:
    """Narrow an estimate for both sides of the focal plane to the side that holds all its particles."""
    z_min_um, z_max_um = declared.sample.z_min_um, declared.sample.z_max_um
    share = np.mean(estimate.depths_um * (z_min_um + z_max_um) > 0) if len(estimate.depths_um) else 1
    if MIRRORED_SHARE / 2 < share < 1 - MIRRORED_SHARE / 2:
        return estimate
    depths_um = (z_min_um, z_max_um) if share > 0.5 else (-z_max_um, -z_min_um)
    return replace(estimate, rig=_with_depths(estimate.rig, *depths_um), fit=None, spheres=None)


def _with_depths(rig: Rig, z_min_um: float, z_max_um: float) -> Rig:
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
    unknowns, rows = spheres.last.members.unknowns[seen], rows[seen]
    particle = _median_sphere(rig, unknowns)
    if not (rows["is_sphere"] == 1).any():
        particle = particle.model_copy(update={"diameter_um": float(f"{np.median(rows['diameter_um']):.4g}")})
    if rig.particle and _agrees(rig, rig.particle, particle, rows, slack=3):
        particle = rig.particle
    found = RigEstimate(rig.model_copy(update={"particle": particle}), result.explained, True, "spheres", len(rows))
    has_side = abs(unknowns[:, 2]) > depth_of_focus_um(spheres.solver.model, diameters_um(unknowns)) / 2
    found = replace(found, spheres=spheres, depths_um=unknowns[has_side, 2], variance=result.variance)
    agreeing = [_agrees(rig, particle, _median_sphere(rig, unknowns[[at]]), rows[[at]], 1) for at in range(len(rows))]
    light = np.average(agreeing, weights=spheres.last.members.gain[seen])
    are_alike = min(np.mean(agreeing), light) >= ALIKE_SHARE or bool(
        declared and declared.sure and not declared.mixed and declared.explained > ALIKE_SHARE
    )
    is_known = len(rows) >= 3 or particle == rig.particle
    is_coherent = not population.shared[SHARED_DAMPING] and np.median(contrasts(unknowns).imag) < CLEAR
    is_plain = are_alike and is_known and is_coherent and (rows["is_sphere"] == 1).all()
    if fit and not (is_plain and _is_bead(rig, particle) and not _is_two_sided(rig)):
        return found
    aberration_rad, error_rad = float(population.shared[-1]), math.sqrt(population.covariance[-1, -1])
    optics: Optics = rig.optics
    if abs(aberration_rad) > max(ABERRATION_EVIDENCE * error_rad, 0.2):
        optics = optics.model_copy(
            update={"spherical_aberration_rad": round(aberration_rad + (optics.spherical_aberration_rad or 0), 2)}
        )
    else:
        error_rad = math.hypot(error_rad, aberration_rad)
    usual = declared.fit if declared and declared.rig == found.rig and optics == rig.optics else None
    return replace(
        found,
        rig=found.rig.model_copy(update={"optics": optics}),
        model="beads",
        aberration_error_rad=error_rad,
        fit=usual,
        operators=declared.operators if declared else None,
    )


def _agrees(rig: Rig, particle: Particle, other: Particle, rows: np.ndarray, slack: float) -> bool:
    """Whether two spheres are the same, to within the errors of these rows and the spread of real beads."""
    error = np.median(np.nan_to_num(rows["diameter_error_um"] / rows["diameter_um"], nan=0.25))
    contrast = (other.index - rig.sample.medium_index) / (particle.index - rig.sample.medium_index)
    size = abs(math.log(other.diameter_um / particle.diameter_um))
    return size < slack * SIZE_AGREEMENT + 2 * error and abs(contrast - 1) < slack * CONTRAST_AGREEMENT + 4 * error
