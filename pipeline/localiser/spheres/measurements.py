"""What a fit of spheres says of each object: its place, size, index and shape, with errors that allow for misfit."""

import math

import numpy as np
from scipy.special import expit

from ....rig import ERROR, POSITION, particles_from
from ..quality.diameters import WORST_INDEX, WORST_SIZE
from .members import NEARBY_GHOST, Members, ghosts, specks
from .outlines import depth_of_focus_um, extents
from .profiles import MISFIT_MODES
from .shapes import join_parts
from .solver import SphereFit, SphereSolver
from .unknowns import CONTRAST, CONTRAST_UNIT, LOG_DIAMETER, TRAITS, contrasts, diameters_um

REPORTED_GAIN = 55  # noise alone, after the fit has made the most of it, seldom gives this χ²
COMMON_KIND = 0.2  # of the spheres
LEAST_FILL = 0.08  # of its length times its width; less is scattered specks, and no object
CLUTTERED = 1.3  # times the frame's own noise
BAD_MISFIT = 0.05  # of a sphere's χ², left in its rings
WANDER = 0.1  # other particles' light shifts a focus by this many radians of its typical phase, per unit of contrast
SIZE_FLOOR = 0.008  # the scalar model's own error
MIMICKING_LOSS = 0.5  # in powers of e, of the central ray's amplitude
SHADOW_DELAY_RAD = 60  # beyond this, the index is known only up to whole turns of delay


def measure(solver: SphereSolver, fit: SphereFit) -> np.ndarray:
    """Return a row of `PARTICLE` for each sphere of the fit, in apparent coordinates but with true sizes."""
    model, members, population = solver.model, fit.members, solver.population
    unknowns, rows = members.unknowns, particles_from(members.gain, ())
    if not len(members):
        return rows
    excess = solver.excess(fit, np.arange(len(members)))
    at = solver.likelihood(fit, np.arange(len(members))).tempered(excess)
    kind = population.assign(at)
    prior = population.prior(kind)
    covariance = np.linalg.inv(at.curvature(prior))
    follows = (covariance * prior.precision[:, None, :])[:, :, TRAITS]  # how each unknown moves with the prior's means
    common = np.einsum("nij,njk,nik->ni", follows, population.mean_covariance(kind), follows)
    errors = np.sqrt(abs(covariance.diagonal(axis1=1, axis2=2)) + abs(common) + members.doubt)
    radian_um = np.sqrt(at.power[:, None] / (at.information.diagonal(axis1=1, axis2=2)[:, :3] + 1e-20))
    error_um = np.hypot(errors[:, :3], WANDER * math.sqrt(fit.empty.power) * radian_um)

    diameter_um, contrast, delay_rad = diameters_um(unknowns), contrasts(unknowns), solver.spectra.delays_rad(unknowns)
    # Waves that creep around a sphere widen its shadow, by an amount that depends on what it is made of.
    is_shadow = (abs(np.real(delay_rad)) > SHADOW_DELAY_RAD) | (np.imag(delay_rad) > 2)
    edge = is_shadow * 0.5 * (model.light.wavenumber * diameter_um / 2) ** (-2 / 3)
    # One turn of delay more or less gives nearly the same rings, so a misfit may be that of a diameter so far off.
    turn = (excess > 0) * (abs(np.real(delay_rad)) > SHADOW_DELAY_RAD) * math.pi / abs(delay_rad).clip(1, None)
    size_error = np.sqrt(errors[:, LOG_DIAMETER] ** 2 + SIZE_FLOOR**2 + edge**2 + turn**2)
    index_error = np.hypot(errors[:, CONTRAST], 2 * SIZE_FLOOR) * CONTRAST_UNIT * np.cosh(unknowns[:, CONTRAST])
    sized = np.where(size_error < WORST_SIZE, diameter_um, np.nan)
    # Past one turn of delay, a clear sphere has nearly the rings of an absorbing one with a turn less.
    mimicked = is_shadow | ((abs(np.real(delay_rad)) > 2 * math.pi) & (np.imag(delay_rad) > MIMICKING_LOSS))
    indexed = np.where((index_error < WORST_INDEX) & ~mimicked & (size_error < WORST_SIZE), 1, np.nan)
    for name, column in zip(POSITION + ERROR, np.hstack([unknowns[:, :3], error_um]).T, strict=True):
        rows[name] = column
    rows["diameter_um"], rows["diameter_error_um"] = sized, sized * size_error
    rows["refractive_index"] = indexed * (model.light.medium_index + np.real(contrast))
    rows["refractive_index_error"], rows["is_sphere"] = indexed * index_error, 1
    rows["confidence"] = expit((np.maximum(at.gain, members.gain * members.outlined) - REPORTED_GAIN) / 6)
    # A sphere that the view's edge cuts may be the rim of one beyond it, and is believed only if it fits well.
    room_um = np.minimum(unknowns[:, :2], model.sampling.view_um[::-1] - unknowns[:, :2]).min(axis=1)
    is_cut, is_misfit = room_um < solver.spectra.apparent_um(unknowns) / 2, excess > BAD_MISFIT * members.gain
    is_rim = (
        is_cut
        & (is_misfit | (members.searches > 1))
        & ~members.outlined
        & (population.kinds.weight[kind] < COMMON_KIND)
    )
    rows["confidence"][is_rim | ghosts(solver.spectra, members, is_cut | is_misfit | members.outlined)] = 0
    # The last round may leave a clump with no outline, such as a smeared bead with a speck at each end.
    rows["confidence"][specks(solver.spectra, members)] = 0
    # Where light is left unexplained, as from beyond the view, what is far fainter than the rest is part of that.
    is_clear = model.sampling.in_view(unknowns) & (members.gain >= 0.01 * members.gain.max())
    is_faint = members.gain < NEARBY_GHOST * (np.median(members.gain[is_clear]) if is_clear.any() else 0)
    rows["confidence"][is_faint & (solver.residuals.clutter(fit.residual, unknowns[:, :2]) > CLUTTERED)] = 0
    sampling = model.sampling
    z_um = np.array(
        [
            z if not each or each.is_sphere else each.xyz_um[2]
            for each, z in zip(members.outline, unknowns[:, 2], strict=True)
        ]
    )
    beyond_um = np.maximum(sampling.z_min_um - z_um, z_um - sampling.z_max_um)
    slack_um = 3 * error_um[:, 2] + sampling.focus_depth_um / 4
    # What lies beyond the depths was not searched for, and an outline that is sharpest at their end is not in focus.
    rows["confidence"][
        np.where(members.are_spheres, (beyond_um > slack_um) | np.isin(z_um, solver.spectra.depths_um), beyond_um >= 0)
    ] = 0
    rows["strength"] = np.sqrt(
        members.gain.clip(0, None) / np.median(members.gain[members.gain >= min(members.gain.max(), REPORTED_GAIN)])
    )
    for row in np.flatnonzero(members.outlined & members.are_spheres):
        _widen_errors(rows[row], members.outline[row].misfit, radian_um[row])
    for group in join_parts(solver, fit, rows["confidence"] > 0.5):
        _describe(solver, members[group], rows[int(group[0])])
        rows["confidence"][group[1:]] = 0
    return rows


def _widen_errors(row: np.void, misfit: float, radian_um: np.ndarray) -> None:
    """Allow for the part of a sphere's light that its outline has taken up."""
    share = math.sqrt(max(misfit, 0) / MISFIT_MODES)
    for name, unit in zip(ERROR, 2 * radian_um, strict=True):
        row[name] = math.hypot(row[name], share * unit)
    row["diameter_error_um"] = math.hypot(row["diameter_error_um"], share * row["diameter_um"])
    row["refractive_index_error"] = math.hypot(row["refractive_index_error"], share * 0.3)


def _describe(solver: SphereSolver, parts: Members, row: np.void) -> None:
    """Write into a row the place and shape of an object that is not a sphere. Its first part has an outline."""
    model, sampling = solver.model, solver.model.sampling
    cores_um = [
        each.core_um if each else xyz_um[None, :2] for each, xyz_um in zip(parts.outline, parts.unknowns, strict=True)
    ]
    points_um = np.concatenate(cores_um)
    length_um, _, direction_rad = extents(model, points_um)
    width_um, diameter_um = extents(model, cores_um[0])[1], parts.outline[0].diameter_um
    xyz_um = parts.outline[0].xyz_um.copy()
    if len(parts) > 1:
        xyz_um[:2], xyz_um[2] = (
            (points_um.min(axis=0) + points_um.max(axis=0)) / 2,
            np.average(parts.unknowns[:, 2], weights=parts.gain),
        )
    zoom, blur_um = model.light.zoom(xyz_um[2]), model.resolution_um / 2
    sideways_um = math.hypot(blur_um / 2, length_um / 12)
    depth_um = min(float(depth_of_focus_um(model, width_um)), sampling.z_max_um - sampling.z_min_um)
    for name, value in zip(
        POSITION + ERROR, (*xyz_um, sideways_um, sideways_um, math.hypot(depth_um, length_um) / 4), strict=True
    ):
        row[name] = value
    row["diameter_um"], row["diameter_error_um"] = diameter_um / zoom, math.hypot(blur_um, 0.1 * diameter_um) / zoom
    row["length_um"], row["width_um"] = length_um / zoom, width_um / zoom
    row["direction_deg"], row["is_sphere"] = math.degrees(direction_rad), 0
    row["refractive_index"] = row["refractive_index_error"] = math.nan
    # The view's edge hides how far such an object goes on, and gathers the light of those beyond it.
    room_um = np.minimum(points_um, sampling.view_um[::-1] - points_um).min()
    # Noise alone gives a free field about one χ² for each resolved spot within its outline.
    spots = len(parts.outline[0].points_um) * model.pitch_um.prod() / model.resolution_um**2
    is_solid = math.pi / 4 * diameter_um**2 > LEAST_FILL * width_um * extents(model, cores_um[0])[0]
    row["confidence"] *= is_solid and (parts.gain[0] > 2 * (REPORTED_GAIN + spots)) and room_um > model.resolution_um
