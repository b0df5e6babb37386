"""Explaining a frame, strongest object first: find foci, fit spheres to them, subtract, and look again."""

import math
from dataclasses import replace

import numpy as np

from ....optics import Array
from .foci import Foci, scales_for, strongest_apart
from .members import NEIGHBOUR_NEXT, OUTLINE_NEXT, SEARCH_NEXT, SETTLED, TOUCHING, Members, ghosts, touching
from .population import FEWEST_OF_A_KIND, REMEMBERED, Evidence
from .shapes import DARK, add_outlines, outline_foci
from .solver import LEAST_GAIN, SphereFit, SphereSolver
from .unknowns import LOG_GAIN, UNKNOWNS

MOST_ROUNDS, OUTSIDE_ROUNDS = 14, 4  # what lies outside the view is fitted only to remove most of its light
LEARNING_PASSES = 6
SURVEYED = 12
UNFITTED_SNR = 8.5
LEAST_PROGRESS = 0.01  # of the noise, in a round
STEADY_SHARE, THOROUGH_PERIOD = 0.8, 8  # where this share of the spheres is found again, most frames get a quick search
QUICK_ROUNDS = 3
SURPRISING_RESIDUAL = 5  # times the last frame's; far more than a few newcomers leave
SLIGHT_SHARE = 0.05  # of a sphere's χ²
CLEARER = 4
HAZE = 6  # in radii of a focus
SERIOUS_SHARE, SERIOUS_SNRS = 0.006, (7, 15)  # a lesser misfit neither makes an object another shape, nor breeds ghosts
STRONGEST_SHARE = 0.3  # a focus that is weaker, beside the strongest, may be that one's twin image or side lobe
CHEAP_VOXELS = 4_000_000  # a scale with more is searched only once the coarser ones show nothing clear
CLEAR_SNR = 10
MOST_NEW, MOST_SPHERES = 150, 800
LEARNT_GAIN = 100  # fainter spheres may be false, and teach the population nothing
RELEARNING_PERIOD = 16  # in frames, once the population has settled
SPECKLE_PER_CONTRAST, LEAST_SPECKLE = (
    0.3,
    0.02,
)  # about half of the fringes come from upstream, and half of those in phase


class SphereFitter:
    """Fits one frame after another, and learns the population as it goes."""

    def __init__(self, solver: SphereSolver) -> None:
        self.solver, self._scales = solver, scales_for(solver.residuals)
        self._evidence: Evidence | None = None
        self._frames = self.foci_seen = 0
        self._last_power = 0.0  # of the last frame's residual
        self._tried = self._unfitted = Foci.none()  # in this frame; the second are clear, yet no sphere fits them

    def fit(self, hologram: Array, expected: Members | None = None) -> SphereFit:
        """Explain a hologram. `expected` holds the last frame's objects, where they are likely to be now."""
        solver = self.solver
        fit, self._tried = solver.start(hologram), Foci.none()
        speckle = float(np.clip(SPECKLE_PER_CONTRAST * math.sqrt(fit.empty.power), LEAST_SPECKLE, 0.2))
        solver.population = replace(solver.population, speckle=speckle)
        if expected and (lit := expected[expected.unknowns[:, LOG_GAIN] > DARK]):
            fit = solver.refine(solver.evaluate(fit, solver.adopt(fit, lit)), sweeps=2)
        is_steady = bool(expected) and len(fit.members) > STEADY_SHARE * len(expected)
        is_steady &= self._frames % THOROUGH_PERIOD > 0 and fit.residual.power < SURPRISING_RESIDUAL * self._last_power
        is_young = self._frames < 1 or not len(solver.population.learnt)
        stalled = 0  # rounds; a misfit takes several to pass through all its remedies
        for count in range(QUICK_ROUNDS if is_steady else MOST_ROUNDS):
            foci = self._foci(fit, outside=count < OUTSIDE_ROUNDS, quick=is_steady)
            if len(fit.members) > MOST_SPHERES:
                break
            level = fit.residual.level
            fit, goes_on = self._round(fit, foci, is_young)
            stalled = stalled + 1 if fit.residual.level > (1 - LEAST_PROGRESS) * level else 0
            if stalled >= SETTLED:
                break
            if not goes_on and len(self._unfitted):
                fit = outline_foci(solver, fit, self._unfitted)
            elif not goes_on:
                break
        if is_young or self._frames < 3 or self._frames % RELEARNING_PERIOD == 0:
            for last in (False, True) if is_young else (True,):
                self._learn(fit, remember=last)
                if (
                    is_young
                    and not last
                    and len(rows := np.flatnonzero(~fit.members.outlined))
                    and len(solver.population.learnt)
                ):
                    fit = solver.evaluate(fit, solver.search_again(fit, rows))
                fit = solver.refine(fit, sweeps=3)
        self._frames, self._last_power = self._frames + bool(len(fit.members)), fit.residual.power
        return fit

    def survey(self, hologram: Array) -> SphereFit:
        """Return a quick fit of the few clearest objects in view. `foci_seen` then counts all that stand out."""
        fit, self._tried = self.solver.start(hologram), Foci.none()
        foci = self._foci(fit, outside=False)
        self.foci_seen = len(foci)
        if not len(foci):
            return fit
        found = self.solver.propose(fit, foci[:SURVEYED])
        return self.solver.refine(self.solver.evaluate(fit, found[found.gain > LEARNT_GAIN]), sweeps=1)

    def _round(self, fit: SphereFit, foci: Foci, learning: bool) -> tuple[SphereFit, bool]:
        """Act on the strongest foci of the residual. Returns the fit, and whether another round may find more."""
        solver, members = self.solver, fit.members
        # A focus on a sphere is its misfit. It is searched for again, then given a neighbour, then an outline.
        host = self._hosts(members, foci)
        searches = np.append(members.searches, 0)[host]
        new = (host < 0) | (searches == NEIGHBOUR_NEXT)
        # As the noise falls, minima that fitted equally well come apart.
        seen = self._near_view(members.unknowns) & ~members.outlined
        clearer = (
            seen
            & (members.gain > CLEARER * members.searched_gain)
            & (abs(solver.spectra.delays_rad(members.unknowns)) > 2)
        )
        again = np.union1d(host[~new & (searches == SEARCH_NEXT)], np.flatnonzero(clearer))
        gain = np.append(members.gain, 0)[host]
        serious = (host >= 0) & (foci.snr**2 > np.clip(SERIOUS_SHARE * gain, *np.square(SERIOUS_SNRS)))
        is_pending = bool(
            (
                np.where(host < 0, foci.snr > UNFITTED_SNR, serious & (searches < OUTLINE_NEXT))
                & self._near_view(foci.xyz_um)
            ).any()
        )
        misfits = np.setdiff1d(np.union1d(host[serious & ~new], self._clumps(members)), again)
        misfits = misfits[
            ((seen & ~ghosts(solver.spectra, members, np.ones(len(members), bool))) | members.outlined)[misfits]
        ]
        members = solver.search_again(fit, again) if len(again) else members[np.arange(len(members))]
        members.searches[np.unique(host[host >= 0])] += 1
        added = Members.of(np.empty((0, UNKNOWNS)))
        if new.any():
            self._tried += foci[new][:MOST_NEW]
            added = solver.propose(fit, self._with_centres(foci[new][:MOST_NEW]))
            # Until the sample is known to hold spheres, several foci may be the parts of one cell.
            added = added[(added.gain > LEAST_GAIN) & (learning | ~self._are_haze(added, foci))]
            radius_um = np.maximum(solver.spectra.apparent_um(added.unknowns), solver.model.resolution_um) / 2
            added = added[strongest_apart(added.unknowns[:, :2], radius_um, added.gain)]
        if not (len(added) or len(again) or len(misfits)):
            return replace(fit, members=members), is_pending
        grown = solver.evaluate(fit, members + added)
        if len(misfits):
            grown = add_outlines(solver, grown, misfits)
        grown = solver.refine(grown, sweeps=2)
        if not self._frames and not len(fit.members) and len(grown.members) >= FEWEST_OF_A_KIND:
            grown = solver.try_damping(grown)
        for _ in range(LEARNING_PASSES if learning and grown.residual.level < 0.9 * fit.residual.level else 0):
            before = grown
            self._learn(grown, remember=False)
            grown = solver.refine(grown, sweeps=1)
            if grown.residual.level > 0.98 * before.residual.level:
                break
        if not (len(again) or len(misfits) or grown.residual.level < fit.residual.level):
            return replace(fit, members=members), is_pending
        return grown, is_pending or foci.snr.max(initial=0) > CLEAR_SNR  # what is fainter hides nothing more

    def _are_haze(self, members: Members, foci: Foci) -> np.ndarray:
        """Which spheres are wide and faint, and cover several far smaller foci. They are the blur of those."""
        spectra, unknowns = self.solver.spectra, members.unknowns
        radius_um = spectra.apparent_um(unknowns)[:, None] / 2
        covered = np.linalg.norm(unknowns[:, None, :2] - foci.xyz_um[:, :2], axis=2) < radius_um
        covered &= (radius_um > HAZE * foci.radius_um) & (foci.snr > UNFITTED_SNR)
        return (covered.sum(axis=1) > 1) & (abs(spectra.delays_rad(unknowns)) < 1)

    def _clumps(self, members: Members) -> np.ndarray:
        """The rows of the spheres that a weaker one touches."""
        spectra = self.solver.spectra
        is_part = touching(spectra, members, TOUCHING)[1]
        is_part &= ~ghosts(spectra, members, members.outlined)[:, None]
        return np.flatnonzero(is_part.any(axis=0) & ~members.outlined)

    def _foci(self, fit: SphereFit, outside: bool, quick: bool = False) -> Foci:
        """The strongest foci at any scale, but those of objects for which all has been tried.

        A `quick` search passes over slight misfits, and tries the finest scale only if another shows something.
        """
        foci = unfitted = Foci.none()
        for scale in self._scales:
            if scale.voxels > CHEAP_VOXELS and foci.snr.max(initial=0) > CLEAR_SNR:
                break
            if quick and scale is self._scales[-1] is not self._scales[0] and not len(foci):
                break
            found = scale.search(fit.residual)
            found = found[np.argsort(-found.snr)[: 10 * MOST_NEW]]
            host, seen = self._hosts(fit.members, found), self._near_view(found.xyz_um)
            untried = np.append(fit.members.searches, 0)[host] < np.where(seen, SETTLED, NEIGHBOUR_NEXT)
            near = (
                np.linalg.norm(found.xyz_um[:, None, :2] - self._tried.xyz_um[:, :2], axis=2)
                < found.radius_um[:, None] / 2
            )
            untried &= (host >= 0) | ~(near & (found.snr[:, None] < 1.5 * self._tried.snr)).any(axis=1)
            unfitted += found[
                ~untried & (host < 0) & self.solver.model.sampling.in_view(found.xyz_um) & (found.snr > UNFITTED_SNR)
            ]
            if quick:  # beside the sphere that it lies on, or else the faintest ones
                gain = np.append(fit.members.gain, np.quantile(fit.members.gain, 0.2))[host]
                untried &= found.snr**2 > np.maximum(SLIGHT_SHARE * gain, CLEAR_SNR**2)
            foci += found[untried & (seen | (outside & (found.snr > CLEAR_SNR)))]
        self._unfitted = unfitted[unfitted.snr > 0.7 * unfitted.snr.max(initial=0)]
        foci = foci[foci.snr > STRONGEST_SHARE * foci.snr.max(initial=0)]
        # A few small objects blur into one at a coarse scale, so a finer scale wins unless it is far weaker.
        return foci[strongest_apart(foci.xyz_um[:, :2], foci.radius_um, foci.snr / np.sqrt(foci.radius_um))]

    def _with_centres(self, foci: Foci) -> Foci:
        """From outside the view, a large sphere shows only its rim. Add the places where its centre would then be."""
        model, kinds = self.solver.model, self.solver.population.learnt
        view_um = np.array(model.sampling.view_um[::-1])
        outwards = foci.xyz_um[:, :2] - foci.xyz_um[:, :2].clip(model.resolution_um, view_um - model.resolution_um)
        rims, outwards = foci[outwards.any(axis=1)], outwards[outwards.any(axis=1)]
        radius_um = math.exp(kinds.mean[kinds.weight.argmax(), 0]) / 2 if len(kinds) else 0
        if radius_um < model.resolution_um:
            return foci
        shift_um = np.pad(radius_um * outwards / np.linalg.norm(outwards, axis=1, keepdims=True), ((0, 0), (0, 1)))
        return foci + replace(rims, xyz_um=rims.xyz_um + shift_um) + replace(rims, xyz_um=rims.xyz_um - shift_um)

    def _near_view(self, xyz_um: np.ndarray) -> np.ndarray:
        """Whether each place is in the view or on its edge."""
        view_um = np.array(self.solver.model.sampling.view_um[::-1])
        return (abs(xyz_um[:, :2] - view_um / 2) - view_um / 2).max(axis=1) < 2 * self.solver.model.resolution_um

    def _hosts(self, members: Members, foci: Foci) -> np.ndarray:
        """The strongest sphere that each focus lies on, seen along the axis, or -1."""
        if not len(members) or not len(foci):
            return np.full(len(foci), -1)
        model, unknowns = self.solver.model, members.unknowns
        size_um = self.solver.spectra.apparent_um(unknowns)
        apart_um = abs(foci.xyz_um[:, None] - unknowns[:, :3])
        reach_um = np.maximum(foci.radius_um[:, None], 1.5 * model.resolution_um) + 0.6 * size_um
        on = np.hypot(apart_um[..., 0], apart_um[..., 1]) < reach_um
        for row in np.flatnonzero(members.outlined):
            on[:, row] |= members.outline[row].covers(foci.xyz_um[:, :2], foci.radius_um + model.resolution_um)
        on &= foci.snr[:, None] ** 2 < 4 * members.gain  # what is far stronger than a sphere is not its misfit
        host = (on * members.gain).argmax(axis=1)
        return np.where(on.any(axis=1), host, -1)

    def _learn(self, fit: SphereFit, remember: bool) -> None:
        solver, members = self.solver, fit.members
        rows = np.flatnonzero(
            solver.model.sampling.in_view(members.unknowns[:, :3]) & (members.gain > LEARNT_GAIN) & ~members.outlined
        )
        if not len(rows):
            return
        evidence = solver.population.evidence(solver.likelihood(fit, rows).tempered(solver.excess(fit, rows)))
        evidence = (evidence + self._evidence if self._evidence else evidence)[:REMEMBERED]
        solver.population = solver.population.learn(evidence)
        if remember:
            self._evidence = evidence
