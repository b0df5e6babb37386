"""The steps of a fit of spheres to a frame: comparing, refining, searching and pruning."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ....optics import Array, RadialModel
from .foci import Foci
from .library import DELAYS_RAD, SIZES, Library, common_contrasts
from .members import OUTLINE_NEXT, SETTLED, Members, touching
from .outlines import ELONGATED_MISFIT, Outline, depth_of_focus_um
from .population import Population
from .profiles import Likelihood, Rings, descend, intensities, likelihood, newton_step
from .residual import Residual, Residuals
from .unknowns import (
    CONTRAST,
    DAMPING,
    LOG_DIAMETER,
    LOG_GAIN,
    UNKNOWNS,
    SphereSpectra,
    Z,
    contrasts,
    diameters_um,
    material,
)

LEAST_GAIN = 40  # the χ² that a sphere must explain; the best of all spheres takes about 30 from noise alone
MIRROR_TOLERANCE, MIRROR_EVIDENCE = 0.03, 8  # a share of χ² that a real objective's faults may hide, and a χ²
DAMPING_SPHERES = 10
LIBRARY_STARTS = 3
WIDENING = 4  # from one library's rings to the next's


@dataclass(frozen=True)
class SphereFit:
    """Spheres, and what they leave of a hologram."""

    hologram: Array
    empty: Residual  # of no spheres
    residual: Residual
    members: Members = field(default_factory=lambda: Members.of(np.empty((0, UNKNOWNS))))
    scattered: Array = None  # their field
    profiles: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # the intensity that each adds alone


class SphereSolver:
    """Holds a rig's operators for spheres of any size, and the population that has been learnt."""

    def __init__(self, model: RadialModel, population: Population) -> None:
        self.model, self.population = model, population
        self.spectra, self.residuals = SphereSpectra(model), Residuals(model)
        self._libraries: dict[int, Library] = {}
        self._library_light = (0.0, 0.0)

    def start(self, hologram: Array) -> SphereFit:
        """Return the fit of no spheres to a hologram."""
        empty = self.residuals.of(hologram)
        return SphereFit(hologram, empty, empty)

    def draw(self, unknowns: np.ndarray) -> Array:
        """Return the field that these spheres scatter."""
        return self.model.draw(unknowns[:, :3], self.spectra.radii_um(unknowns), self.spectra(unknowns))

    def evaluate(self, fit: SphereFit, members: Members) -> SphereFit:
        """Compare these spheres, and their outlines, with the hologram of `fit`."""
        if not len(members):
            return SphereFit(fit.hologram, fit.empty, fit.empty)
        unknowns, spectra = members.unknowns, self.spectra(members.unknowns)
        scattered = self.model.draw(unknowns[:, :3], self.spectra.radii_um(unknowns), spectra)
        outline: Outline
        for outline in members.outline[members.outlined]:
            scattered[outline.window] += self.model.backend.upload(outline.field)
        residual = self.residuals.of(fit.hologram, scattered, fit.empty)
        return SphereFit(fit.hologram, fit.empty, residual, members, scattered, intensities(self.spectra, spectra))

    def rings(
        self,
        fit: SphereFit,
        xyz_um: np.ndarray,
        size_um: np.ndarray,
        radius_um: np.ndarray,
        own: np.ndarray | None = None,
    ) -> Rings:
        """Return the rings about these axes, of the residual plus the profiles `own`."""
        model = self.model
        used = slice(math.ceil(radius_um.max(initial=0) / model.ring_um))
        sums, areas = model.ring_sums(fit.residual.image, xyz_um, radius_um), model.ring_areas(xyz_um, radius_um)
        if own is not None:
            sums = sums + areas[:, 0] * own[:, None]
        # Each ring holds one spatial frequency, that of the rays which land on it, and has that frequency's noise.
        distance_um = np.hypot(xyz_um[:, 2], model.light.wavenumber * size_um**2 / 8)[:, None]
        k = model.light.wavenumber * model.radius_um / np.hypot(model.radius_um, distance_um)
        weights = self.residuals.weights(fit.residual, np.minimum(k, model.band_k)) * (areas[:, 0, 0] > 0)
        return Rings(xyz_um[:, :2], (sums * weights[:, None])[..., used], (areas * weights[:, None, None])[..., used])

    def own_rings(self, fit: SphereFit, rows: np.ndarray, whole: bool = False) -> Rings:
        """Return the rings of some of the fit's spheres, as far as their light falls or as far as any can."""
        unknowns = fit.members.unknowns[rows]
        radius_um = np.full(len(rows), self.model.reach_um) if whole else self.spectra.radii_um(unknowns)
        return self.rings(fit, unknowns[:, :3], self.spectra.apparent_um(unknowns), radius_um, fit.profiles[rows])

    def likelihood(self, fit: SphereFit, rows: np.ndarray) -> Likelihood:
        """Return the likelihood of some of the fit's spheres, under the noise of their own part of the frame."""
        rings = self.own_rings(fit, rows)
        clutter = self.residuals.clutter(fit.residual, rings.centre_um).astype(np.float32)[:, None, None]
        rings = replace(rings, sums=rings.sums / clutter, areas=rings.areas / clutter[:, None])
        return likelihood(self.spectra, rings, fit.members.unknowns[rows])

    def excess(self, fit: SphereFit, rows: np.ndarray) -> np.ndarray:
        """Return the χ² that is left in the rings of some of the fit's spheres, beyond what noise leaves."""
        model, unknowns = self.model, fit.members.unknowns[rows]
        xyz_um, radius_um = unknowns[:, :3], self.spectra.radii_um(unknowns)
        sums = model.ring_sums(self.residuals.whitened(fit.residual), xyz_um, radius_um)[:, 0]
        areas = model.ring_areas(xyz_um, radius_um)[:, 0, 0]
        used = areas > 3
        passed = min(model.band_k, math.pi / model.pitch_um.max()) * model.ring_um / math.pi  # of the rings' band
        noise = passed * used.sum(axis=1)
        return ((used * sums**2 / areas.clip(3, None)).sum(axis=1) - noise - 2 * np.sqrt(2 * noise)).clip(0, None)

    def refine(self, fit: SphereFit, sweeps: int) -> SphereFit:
        """Move all spheres at once, each as if it moved alone, and drop those that explain too little."""
        for _ in range(sweeps):
            if not len(rows := np.flatnonzero(~fit.members.outlined)):
                break
            rings = self.own_rings(fit, rows)
            before = likelihood(self.spectra, rings, fit.members.unknowns[rows])
            prior = self.population.prior(self.population.assign(before))
            after = descend(self.spectra, rings, before, prior, steps=2)
            members = fit.members[np.arange(len(fit.members))]
            members.unknowns[rows], members.gain[rows] = after.unknowns, after.gain
            kept = (members.gain > LEAST_GAIN) & (
                members.outlined | ~touching(self.spectra, members, 0.7)[1].any(axis=1)
            )
            fit = self.evaluate(fit, members[kept])
            improvement = after.gain - before.gain + prior.cost(before.unknowns) - prior.cost(after.unknowns)
            if kept.all() and (improvement < 3 + 2e-4 * after.power).all():
                break
        return fit

    def propose(self, fit: SphereFit, foci: Foci) -> Members:
        """Return the best sphere at each focus."""
        rings = self.rings(fit, foci.xyz_um, foci.radius_um, np.full(len(foci), self.model.reach_um))
        starts, gain = self._library_starts(rings, 2 * foci.radius_um)
        hopeful = gain > LEAST_GAIN / 2
        return self._best(rings[hopeful], starts[hopeful]) if hopeful.any() else Members.of(starts[:0, 0])

    def adopt(self, fit: SphereFit, expected: Members) -> Members:
        """Return those of the last frame's spheres that are in this one about where they were expected."""
        unknowns = expected.unknowns
        rings = self.rings(fit, unknowns[:, :3], self.spectra.apparent_um(unknowns), self.spectra.radii_um(unknowns))
        at = likelihood(self.spectra, rings, unknowns)
        present = at.gain + at.power > 0.6 * at.power  # the rings hold 0.3 of the sphere or more
        # What a search or an outline has settled is not tried again, but a misfit that needed an outline still does.
        needs_outline = np.array([bool(each and each.misfit > ELONGATED_MISFIT) for each in expected.outline], bool)
        searches = np.select([needs_outline, expected.searches > 1], [OUTLINE_NEXT, SETTLED], expected.searches)
        kept = replace(expected, gain=at.gain, searched_gain=np.full(len(at), np.inf), searches=searches)
        return replace(kept, outline=np.full(len(at), None))[present]

    def search_again(self, fit: SphereFit, rows: np.ndarray) -> Members:
        """Return the fit's spheres, with these moved to the best of all the minima that their rings have."""
        rings, now = self.own_rings(fit, rows, whole=True), fit.members.unknowns[rows]
        # One more turn of delay gives nearly the same rings, whether it comes from the index or from the diameter.
        turn = 2 * math.pi / (self.spectra.vacuum_k * diameters_um(now))
        turned = np.repeat(now[:, None], 3, axis=1)
        contrast = np.real(contrasts(now))[:, None] + turn.clip(0, 0.3)[:, None] * (1, -1)
        turned[:, 1:, LOG_DIAMETER:LOG_GAIN] = material(diameters_um(now)[:, None], contrast)
        starts = [turned, self._library_starts(rings, self.spectra.apparent_um(now))[0]]
        if (self.spectra.apparent_um(now) > SIZES[1] * self.model.resolution_um).any():
            # The fringes at the rim of so large a sphere are finer than the library's steps.
            starts.append(np.repeat(now[:, None], 9, axis=1))
            starts[-1][..., LOG_DIAMETER] += np.repeat([-0.04, 0, 0.04], 3)
            starts[-1][..., Z] *= np.tile([0.92, 1, 1.08], 3)
        members = fit.members[np.arange(len(fit.members))]
        members[rows] = replace(self._best(rings, np.hstack(starts)), searches=members.searches[rows])
        return members

    def mirrored(self, fit: SphereFit) -> np.ndarray:
        """Return which of the fit's spheres are likelier on the other side of the focal plane.

        A sphere there makes nearly the rings of one here with the opposite contrast. Where the rings cannot tell the
        two apart, the prior does: few things but gas have an index below their medium's.
        """
        if not len(here := fit.members.unknowns):
            return np.empty(0, bool)
        other = SphereSolver(self.model, self.population)
        other.spectra.depths_um = tuple(-z_um for z_um in self.spectra.depths_um[::-1])
        rings, sides = self.own_rings(fit, np.arange(len(here))), []
        for solver, starts in ((self, here[:, None].copy()), (other, _flipped(here))):
            at = likelihood(solver.spectra, rings, solver._best(rings, starts).unknowns)
            kind = self.population.assign(at)
            sides.append((at.gain, self.population.prior(kind).cost(at.unknowns) + self.population.surprise(kind)))
        better, likelier = sides[1][0] - sides[0][0], sides[0][1] - sides[1][1]
        better /= sides[0][0]
        is_thin = np.real(contrasts(here)) < -abs(np.imag(contrasts(here)))  # than the medium
        needed = np.where(is_thin & (likelier > MIRROR_EVIDENCE), -1, 5) * MIRROR_TOLERANCE
        # Within its own depth of focus, a sphere looks much the same from either side.
        is_far = abs(here[:, Z]) > depth_of_focus_um(self.model, self.spectra.apparent_um(here)) / 2
        return is_far & (better > needed)

    def try_damping(self, fit: SphereFit) -> SphereFit:
        """Test for partly coherent light, which blurs deep spheres as a larger size would, and adopt it if it fits.

        The two are too unlike for small steps to lead from one to the other, so the clearest spheres start afresh.
        """
        members, model, coherent = fit.members, self.model, self.population
        rows = np.argsort(-members.gain * model.sampling.in_view(members.unknowns[:, :3]))[:DAMPING_SPHERES]
        rings, now = self.own_rings(fit, rows, whole=True), members.unknowns[rows]
        power = abs(self.spectra(now)) ** 2 * model.k
        blur = np.median(power @ model.k**2 / power.sum(axis=1) * (now[:, Z] / model.band_k / model.deepest_um) ** 2)
        starts = np.repeat(now[:, None], 3, axis=1)
        shrunk = np.array([1, 0.7, 0.45])
        starts[..., LOG_DIAMETER:LOG_GAIN] = material(
            diameters_um(now)[:, None] * shrunk, contrasts(now)[:, None] / shrunk**3
        )
        trials = []
        for damping in (0, 0.25 / blur, 0.6 / blur):
            self.population = replace(
                coherent, learnt=coherent.learnt[:0], shared=coherent.shared * (1, 0, 1) + (0, damping, 0)
            )
            trials.append((self._best(rings, starts.copy()).gain.sum(), self.population))
        gain, best = max(trials, key=lambda trial: trial[0])
        self.population = coherent
        if gain < 1.01 * trials[0][0] + 25:
            return fit
        self.population = replace(best, covariance=coherent.covariance[-3:, -3:])
        return self.refine(self.evaluate(fit, self.search_again(fit, np.flatnonzero(~members.outlined))), sweeps=1)

    def _library_starts(self, rings: Rings, size_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        light = self.population.shared[DAMPING - LOG_GAIN :]
        if abs(light[0] - self._library_light[0]) > 1 + 0.4 * light[0] or abs(light[1] - self._library_light[1]) > 1.5:
            self._libraries, self._library_light = {}, tuple(light)
        starts, gain = self._library(1).search(rings, LIBRARY_STARTS)
        widening = WIDENING
        # What is found at a coarse scale, or fills the largest entries, may be larger than any of them.
        size_um = np.maximum(size_um, self.spectra.apparent_um(starts[:, 0])) / self.model.resolution_um
        while (large := size_um > 0.1 * widening * SIZES[1]).any() and len(self.model.radius_um) >= 16 * widening:
            wider, wider_gain = self._library(widening).search(rings[large], 1)
            starts[large, -1], gain[large] = wider[:, 0], np.maximum(gain[large], wider_gain)
            widening *= WIDENING
        return starts, gain

    def _library(self, widening: int) -> Library:
        if widening not in self._libraries:
            self._libraries[widening] = Library(self.spectra, widening, *self._library_light)
        return self._libraries[widening]

    def _best(self, rings: Rings, starts: np.ndarray) -> Members:
        """Descend from (n, m, 10) starts, then from the best as each learnt kind, and keep the likeliest of all."""
        population, count = self.population, len(rings)
        starts[..., LOG_GAIN:] = population.shared
        owner = np.repeat(np.arange(count), starts.shape[1])
        found, cost = self._race(rings, owner, starts.reshape(-1, UNKNOWNS), None)
        if self.spectra.depths_um[0] < 0 < self.spectra.depths_um[1]:
            both = np.repeat(np.arange(count), 2)
            more, more_cost = self._race(
                rings, both, _flipped(found.unknowns[_least(cost, owner)]).reshape(-1, UNKNOWNS), None
            )
            found, cost, owner = found + more, np.append(cost, more_cost), np.append(owner, both)
        starts, kind = self._as_each_material(found.unknowns[_least(cost, owner)])
        # Only what may be reported, or is bright enough to matter if it is not, is worth those.
        best = found[_least(cost, owner)]
        worthwhile = best.gain > np.where(self.model.sampling.in_view(best.unknowns), 1, 10) * LEAST_GAIN
        (rows,) = np.nonzero((kind >= 0) & worthwhile.repeat(len(kind) // count))
        if len(rows):
            more_owner = rows // (len(kind) // count)
            more, more_cost = self._race(rings, more_owner, starts[rows], kind[rows])
            found, cost, owner = found + more, np.append(cost, more_cost), np.append(owner, more_owner)
        # A sphere across the focal plane, of the opposite contrast, is all but the same, so the prior counts more.
        sides = _least(cost, 2 * owner + (found.unknowns[:, Z] < 0))
        doubted = found.gain[sides] * (
            1 - 1 / (1 + MIRROR_TOLERANCE / 3 * found.power[_least(cost, owner)][owner[sides]] / MIRROR_EVIDENCE)
        )
        best = sides[_least(cost[sides] + doubted, owner[sides])]
        # No model is exact, so a difference in χ² counts for less in a bright sphere.
        chance = np.exp((cost[best][owner] - cost).clip(None, 0) / (2 + 2e-4 * found.power[best][owner]))
        doubt = np.zeros((count, UNKNOWNS))
        np.add.at(doubt, owner, chance[:, None] * (found.unknowns - found.unknowns[best][owner]) ** 2)
        members = Members.of(found.unknowns[best])
        return replace(
            members,
            gain=found.gain[best],
            searched_gain=found.gain[best],
            doubt=doubt / np.bincount(owner, chance)[:, None],
        )

    def _as_each_material(self, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Starts of each learnt kind and common index, with the same delay and a turn more and less, and their kinds.

        Those that are not worth trying have the kind -1.
        """
        learnt, medium = self.population.learnt, self.model.light.medium_index
        means = np.vstack([learnt.mean, material(1, common_contrasts(medium))])
        starts = np.tile(unknowns[:, None, None], (1, len(means), 3, 1))
        starts[..., CONTRAST:LOG_GAIN] = means[:, None, 1:]
        flat = starts.reshape(-1, UNKNOWNS)
        delay_rad = np.real(self.spectra.delays_rad(flat)).reshape(starts.shape[:-1])
        wanted_rad = np.real(self.spectra.delays_rad(unknowns))[:, None, None]
        turns_rad = (wanted_rad - delay_rad + math.pi) % (2 * math.pi) - math.pi + 2 * math.pi * np.array([0, 1, -1])
        change = turns_rad / np.where(abs(delay_rad) > 1e-3, delay_rad, 1e-3)
        starts[..., LOG_DIAMETER] += np.log1p(change.clip(-0.25, 0.25))
        kind = np.where(abs(change) < 0.25, np.arange(len(means)).clip(0, len(learnt))[:, None], -1)
        # A common index is tried only where it would add many turns, which the library cannot match.
        kind[:, len(learnt) :][abs(delay_rad[:, len(learnt) :]) < DELAYS_RAD[-1]] = -1
        starts[:, -1, 0, LOG_DIAMETER], kind[:, -1] = (
            unknowns[:, LOG_DIAMETER],
            np.where(kind[:, -1] < 0, -1, (len(learnt) + 1, -1, -1)),
        )
        kind[:, : len(learnt), 0] = np.arange(len(learnt))
        return starts.reshape(-1, UNKNOWNS), kind.ravel()

    def _race(
        self, rings: Rings, owner: np.ndarray, starts: np.ndarray, kind: np.ndarray | None
    ) -> tuple[Likelihood, np.ndarray]:
        """Descend from all starts, and further from the promising ones. Returns them and -2 log of their posteriors."""
        population, spectra = self.population, self.spectra
        rings = rings[owner]
        found = likelihood(spectra, rings, spectra.bounded(starts))
        if kind is None:  # the learnt kinds are too narrow to start in
            broad = replace(population, learnt=population.learnt[:0])
            kind = broad.assign(found) + len(population.learnt)
        prior = population.prior(kind, searching=True)
        found = descend(spectra, rings, found, prior, steps=1)
        cost = prior.cost(found.unknowns) - found.gain
        hope = cost - 2 * newton_step(found, prior)[1] - 0.01 * found.power
        (rows,) = np.nonzero(hope <= cost[_least(cost, owner)][np.unique(owner, return_inverse=True)[1]] + 10)
        found[rows] = descend(spectra, rings[rows], found[rows], prior[rows], steps=5)
        occam = np.linalg.slogdet(found.curvature(prior))[1] + population.surprise(kind)
        return found, prior.cost(found.unknowns) - found.gain + occam


def _flipped(unknowns: np.ndarray) -> np.ndarray:
    """Two starts for each sphere at the mirrored depth: with the opposite contrast, and with the same."""
    starts = np.repeat(unknowns[:, None], 2, axis=1)
    starts[..., Z] *= -1
    starts[:, 0, CONTRAST] *= -1
    return starts


def _least(cost: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """The row of the least cost for each owner, in the owners' order."""
    order = np.lexsort((cost, owner))
    return order[np.unique(owner[order], return_index=True)[1]]
