"""Giving outlines to the spheres of a fit, and joining the parts of one object."""

import numpy as np

from .foci import Foci, strongest_apart
from .members import OUTLINE_NEXT, Members, parts_of
from .outlines import extents, fit_outline, is_bridged
from .solver import SphereFit, SphereSolver
from .unknowns import LOG_DIAMETER, LOG_GAIN, UNKNOWNS, material

DARK = -8  # the log gain of a sphere whose outline holds all of the light
WRONG_SPHERE = 0.12  # of the object's light, left unexplained
MOST_REFITS, MOST_SEEDS = 4, 12
LONGEST_BRIDGE = 1.5  # between the middles of two parts, over the longer one's length


def add_outlines(solver: SphereSolver, fit: SphereFit, rows: np.ndarray) -> SphereFit:
    """Give these spheres outlines, which take in the weaker spheres that they touch."""
    model, members = solver.model, fit.members[np.arange(len(fit.members))]
    download, alive, unknowns = model.backend.download, np.ones(len(members), bool), members.unknowns
    others = download(fit.scattered).copy()
    target = abs(1 + others) ** 2 + download(fit.residual.image)

    def field_of(row: int) -> np.ndarray:
        field = download(solver.draw(unknowns[[row]])).copy()
        if outline := members.outline[row]:
            field[outline.window] += outline.field
        return field

    def gain_of(own: np.ndarray, others: np.ndarray) -> float:
        return solver.residuals.chi_squared(fit.residual, abs(1 + others + own) ** 2 - abs(1 + others) ** 2)

    for row in np.flatnonzero(members.outlined).tolist():  # the noise has fallen since their gains were measured
        own = field_of(row)
        members.gain[row] = gain_of(own, others - own)
    for row in (row for row in rows[np.argsort(-members.gain[rows])].tolist() if alive[row]):
        others -= field_of(row)
        for _ in range(MOST_REFITS):
            last, is_lit = members.outline.item(row), unknowns[row, LOG_GAIN] > DARK
            size_um = extents(model, last.core_um)[1] if last else solver.spectra.apparent_um(unknowns).item(row)
            sphere = download(solver.draw(unknowns[[row]])) * is_lit
            members.outline[row] = outline = fit_outline(model, target, others, sphere, unknowns[row, :3], size_um)
            members.gain[row] = gain_of(field_of(row), others)
            if outline.misfit > WRONG_SPHERE:  # a wrong sphere would only have to be undone
                unknowns[row, :3], unknowns[row, LOG_GAIN] = outline.xyz_um, DARK
            parts = np.flatnonzero(alive & parts_of(solver.spectra, members, row))
            alive[parts] = False
            others -= sum(map(field_of, parts.tolist()))
            if not len(parts) and (outline.misfit <= WRONG_SPHERE) == is_lit:
                break
        members.searches[row] = max(members.searches[row], OUTLINE_NEXT + 1)
        others += field_of(row)
    return solver.evaluate(fit, members[alive])


def outline_foci(solver: SphereSolver, fit: SphereFit, foci: Foci) -> SphereFit:
    """Add objects at foci that no sphere fits. One object may have many, so only those far apart are taken."""
    foci = foci[strongest_apart(foci.xyz_um[:, :2], 10 * foci.radius_um, foci.snr)[:MOST_SEEDS]]
    unknowns = np.zeros((len(foci), UNKNOWNS))
    unknowns[:, :3], unknowns[:, LOG_GAIN] = foci.xyz_um, DARK
    unknowns[:, LOG_DIAMETER:LOG_GAIN] = material(2 * foci.radius_um, 0.01)
    fit = solver.evaluate(fit, fit.members + Members.of(unknowns))
    return add_outlines(solver, fit, np.arange(len(fit.members))[-len(foci) :])


def join_parts(solver: SphereSolver, fit: SphereFit, believed: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each object that is not a sphere, strongest first. A tilted rod is fitted as several parts."""
    model, members, groups = solver.model, fit.members, []
    free = believed.copy()
    for row in np.argsort(-members.gain).tolist():
        if not free[row] or members.are_spheres[row]:
            continue
        fringes, group, free[row] = model.backend.download(fit.empty.image), [row], False
        reach_um = LONGEST_BRIDGE * extents(model, members.outline.item(row).core_um)[0]
        for part in group:  # which grows meanwhile
            apart_um = np.linalg.norm(members.unknowns[:, :3] - members.unknowns[part, :3], axis=1)
            aside_um = np.linalg.norm(members.unknowns[:, :2] - members.unknowns[part, :2], axis=1)
            for other in np.flatnonzero(free & (aside_um < reach_um) & (apart_um < 3 * reach_um)):
                if is_bridged(model, fringes, members.unknowns[part, :3], members.unknowns[other, :3]):
                    free[other] = False
                    group.append(other)
        groups.append(np.array(group))
    return groups
