"""The population of a sample's spheres, learnt from them and then used as the prior of each.

Diameter and index trade against each other in one sphere's rings. Many spheres together show whether they share an
index, and then each one's diameter follows closely. The prior is a mixture of Gaussian kinds over the six traits.
Three traits belong to the rig, and all kinds share their means: the gain, the damping and the aberration.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from ....rig import Rig
from .profiles import Columns, Likelihood, Prior
from .unknowns import LOG_GAIN, PHASE, PLACE, TRAITS, UNKNOWNS, material

OWN, SHARED = slice(0, 3), slice(3, 6)  # among the traits
SHARED_DAMPING = 1  # among the shared ones
MOST_KINDS, FEWEST_OF_A_KIND = 3, 4
REMEMBERED = 240  # spheres, from the latest frames
# A kind's spreads start as if half a sphere had shown these, and never fall below the narrowest.
USUAL_SPREADS, NARROWEST_SPREADS = np.array([0.15, 0.12, 0.3]), np.array([0.01, 0.012, 0.03])
DECLARED_SPREADS = np.array([0.05, 0.05, 0.1])
GAIN_SPREAD = 0.2  # a dark level, haze or an imperfect objective lower all fringes by about this much
ABERRATION_SPREAD_RAD = 2.0  # a cuvette's wall adds a few radians
DAMPING_SPREAD, DAMPING_EVIDENCE = 300.0, 5  # the light counts as coherent unless the damping is this many errors
ITERATIONS = 8


@dataclass(frozen=True)
class Kinds(Columns):
    """Gaussian distributions of diameter, index contrast and absorption, in the units of the unknowns."""

    weight: np.ndarray  # (k,)
    mean: np.ndarray  # (k, 3)
    spread: np.ndarray  # (k, 3)


@dataclass(frozen=True)
class Evidence(Columns):
    """Each sphere's likelihood over its traits alone, with its place integrated out."""

    traits: np.ndarray  # (n, 6)
    gradient: np.ndarray  # (n, 6)
    information: np.ndarray  # (n, 6, 6)


@dataclass(frozen=True)
class Population:
    """The learnt kinds, and after them broad ones that stand for anything else."""

    learnt: Kinds
    broad: Kinds
    shared: np.ndarray  # (3,)
    shared_spread: np.ndarray  # (3,): how far off they may be before any sphere is seen
    covariance: np.ndarray  # of the learnt kinds' means, followed by the shared ones
    speckle: float = 0.05  # the spread of the gain and phase of the light that falls on a sphere

    @classmethod
    def unseen(cls, rig: Rig, resolution_um: float) -> "Population":
        """Return what is believed before any frame: a declared particle, and clear, absorbing or gas spheres."""
        medium, size_um = rig.sample.medium_index, 3 * resolution_um
        rows = [(0.5, material(size_um, 0.2), (1.5, 1.2, 0.7)), (0.2, material(size_um, 0.1j), (1.5, 3, 2))]
        if medium > 1.05:
            rows.append((0.1, material(size_um, 1 - medium), (1.5, 0.05, 0.3)))
        if particle := rig.particle:
            rows.append((2, material(particle.diameter_um, particle.index - medium), DECLARED_SPREADS))
        weight, mean, spread = map(np.array, zip(*rows, strict=True))
        broad, stated = Kinds(weight / weight.sum(), mean, spread), rig.optics.spherical_aberration_rad is not None
        spreads = np.array([GAIN_SPREAD, DAMPING_SPREAD, 0.05 if stated else ABERRATION_SPREAD_RAD])
        return cls(broad[:0], broad, np.zeros(3), spreads, np.diag((spreads * (1, 0, 1)) ** 2))

    @property
    def kinds(self) -> Kinds:
        """All kinds. The broad ones have the weight that the learnt ones leave."""
        return self.learnt + replace(self.broad, weight=self.broad.weight * (1 - self.learnt.weight.sum()))

    def prior(self, kind: np.ndarray, searching: bool = False) -> Prior:
        """Return the prior of spheres of these kinds. A search also allows for what is unknown of the shared gain."""
        means, spreads = self._traits()
        mean, precision = np.zeros((2, len(kind), UNKNOWNS))
        mean[:, TRAITS], precision[:, TRAITS], precision[:, PHASE] = means[kind], spreads[kind] ** -2, self.speckle**-2
        if searching:
            precision[:, LOG_GAIN] = 1 / (self.speckle**2 + self.covariance[-3, -3])
        return Prior(mean, precision)

    def surprise(self, kind: np.ndarray) -> np.ndarray:
        """Return -2 log of the prior's density at each kind's mean, up to a constant."""
        kinds = self.kinds
        return 2 * (np.log(kinds.spread).sum(axis=1) - np.log(kinds.weight))[kind]

    def evidence(self, spheres: Likelihood) -> Evidence:
        """Integrate out each sphere's position and phase."""
        prior = self.prior(np.zeros(len(spheres), np.intp))
        place, crossed = spheres.curvature(prior)[:, PLACE, PLACE], spheres.information[:, PLACE, TRAITS]
        pull = (spheres.gradient - prior.precision * spheres.unknowns)[:, PLACE]
        follows = np.linalg.solve(place, crossed)
        gradient = spheres.gradient[:, TRAITS] - np.einsum("nij,ni->nj", follows, pull)
        information = spheres.information[:, TRAITS, TRAITS] - crossed.swapaxes(1, 2) @ follows
        return Evidence(spheres.unknowns[:, TRAITS], gradient, information)

    def assign(self, spheres: Likelihood) -> np.ndarray:
        """Return the likeliest kind of each sphere."""
        return self._marginals(self.evidence(spheres))[0].argmax(axis=1)

    def mean_covariance(self, kind: np.ndarray) -> np.ndarray:
        """Return the (n, 6, 6) uncertainty of the means that these kinds' priors have."""
        maps = self._maps()
        return (maps @ self.covariance @ maps.swapaxes(1, 2))[kind]

    def learn(self, evidence: Evidence) -> "Population":
        """Return the population that makes these spheres likeliest, with as few kinds as they call for."""
        count = len(evidence)
        best, best_merit = self, -math.inf
        for kinds in range(min(1, count // FEWEST_OF_A_KIND), min(MOST_KINDS, count // FEWEST_OF_A_KIND) + 1):
            trial, merit = replace(self, learnt=_split(evidence.traits[:, OWN], kinds))._maximise(evidence)
            merit -= 3.5 * kinds * math.log(count + 1)  # Schwarz's criterion, for seven numbers to a kind
            if merit <= best_merit:
                break
            best, best_merit = trial, merit
        return best

    def _traits(self) -> tuple[np.ndarray, np.ndarray]:
        kinds, spreads = self.kinds, (self.speckle, 0.05 * self.shared[SHARED_DAMPING] + 1e-3, 0.01)
        return tuple(  # pyright: ignore[reportReturnType]
            np.hstack([own, np.tile(shared, (len(kinds), 1))])
            for own, shared in ((kinds.mean, self.shared), (kinds.spread, spreads))
        )

    def _maps(self) -> np.ndarray:
        """For each kind, the matrix that picks its six means out of all those that are learnt."""
        learnt = len(self.learnt)
        maps = np.zeros((learnt + len(self.broad), 6, 3 * learnt + 3))
        maps[:learnt, OWN, :-3], maps[:, SHARED, -3:] = np.eye(3 * learnt).reshape(learnt, 3, 3 * learnt), np.eye(3)
        return maps

    def _marginals(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each sphere and kind: the log marginal likelihood, with its gradient and information in the mean."""
        means, spreads = self._traits()
        information, apart = evidence.information[:, None], evidence.traits[:, None] - means
        bent = (information @ apart[..., None])[..., 0]
        at_mean = evidence.gradient[:, None] + bent
        widening = np.eye(6) + information * spreads[:, None, :] ** 2
        narrowing = np.linalg.inv(widening)
        gradient = (narrowing @ at_mean[..., None])[..., 0]
        log = (at_mean * spreads**2 * gradient - apart * (bent + 2 * evidence.gradient[:, None])).sum(axis=2) / 2
        return log - np.linalg.slogdet(widening)[1] / 2 + np.log(self.kinds.weight), gradient, narrowing @ information

    def _maximise(self, evidence: Evidence) -> tuple["Population", float]:
        """Expectation-maximisation, with a Newton step for the means and MacKay's update for the spreads."""
        this, learnt, total = self, len(self.learnt), np.zeros(0)
        for _ in range(ITERATIONS if learnt else 2):
            log, gradient, information = this._marginals(evidence)
            total = np.asarray(logsumexp(log, axis=1))
            share = np.exp(log - total[:, None])
            pulls, stiffness = np.einsum("nk,nki->ki", share, gradient), np.einsum("nk,nkij->kij", share, information)
            step, covariance = this._move_means(pulls, stiffness)
            gradient = gradient - (information @ (this._maps() @ step)[..., None])[..., 0]
            variance = this.learnt.spread**2
            strayed = variance**2 * np.einsum("nk,nki->ki", share, gradient**2)[:learnt, OWN]
            determined = variance * stiffness.diagonal(axis1=1, axis2=2)[:learnt, OWN]
            spread = np.sqrt((strayed + USUAL_SPREADS**2 / 2) / ((determined - 1).clip(0, None) + 0.5))
            weight = (share.sum(axis=0)[:learnt] + 0.01) / (len(evidence) + 1)
            mean = this.learnt.mean + step[:-3].reshape(learnt, 3)
            kinds = Kinds(weight, mean, spread.clip(NARROWEST_SPREADS, 2))
            this = replace(this, learnt=kinds, shared=this.shared + step[-3:], covariance=covariance)
        return this, float(total.sum())

    def _move_means(self, pulls: np.ndarray, stiffness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The step in all learnt means, and their covariance. A weak prior keeps them where the frames say nothing."""
        maps = self._maps()
        now = np.append(self.learnt.mean, self.shared)
        centres = np.append(np.tile(self.broad.mean[0], len(self.learnt)), np.zeros(3))
        precision = np.append(np.tile([3.0, 3.0, 1.5], len(self.learnt)), self.shared_spread) ** -2
        damping = len(now) - 3 + SHARED_DAMPING
        pull, curvature = np.einsum("kij,ki->j", maps, pulls), (maps.swapaxes(1, 2) @ stiffness @ maps).sum(axis=0)
        covariance = np.linalg.inv(curvature + np.diag(precision))
        step = covariance @ (pull - precision * (now - centres))
        if (now + step)[damping] <= DAMPING_EVIDENCE * math.sqrt(abs(covariance[damping, damping])):
            precision[damping] = 1e12  # the light is taken as coherent
            covariance = np.linalg.inv(curvature + np.diag(precision))
            step = covariance @ (pull - precision * (now - centres))
            step[damping] = -now[damping]
        return step, covariance


def _split(traits: np.ndarray, count: int) -> Kinds:
    """Kinds to start from: the widest group of the spheres is cut in two, until there are enough."""
    groups = [traits][:count]
    while len(groups) < count:
        widths = [(group / USUAL_SPREADS).var(axis=0) * len(group) for group in groups]
        widest, trait = np.unravel_index(np.argmax(widths), np.shape(widths))
        group = groups.pop(widest)
        above = group[:, trait] >= group[:, trait].mean()
        groups += [group[above], group[~above] if not above.all() else group]
    means = np.reshape([np.median(group, axis=0) for group in groups], (-1, 3))
    spreads = np.reshape([np.hypot(group.std(axis=0), USUAL_SPREADS / 3) for group in groups], (-1, 3))
    return Kinds(np.full(count, 0.9 / max(count, 1)), means, spreads)
