"""A smooth velocity field with no divergence, fitted to steps.

Each component is a B-spline that is cubic along its own axis and quadratic along the others. The divergence is then a
spline too, whose coefficients are differences of theirs, so it vanishes everywhere if vz is summed up from the floor:

    vz[i, j, k + 1] = vz[i, j, k] - Δz ((vx[i + 1, j, k] - vx[i, j, k]) / Δx + (vy[i, j + 1, k] - vy[i, j, k]) / Δy)

The fit minimises the weighted squared residuals plus a smoothing factor times the squared differences. The knots
and that factor are those that best predict tracks held out of the fit, so that no particle's motion passes for flow.
A prior keeps each component within the amplitude that the steps show, so a misfit sideways breeds no flow in depth.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, cho_factor, cho_solve

from ..splines import SplineBasis, along, box_around, differences, gram, roughness
from ..statistics import REPLICATES, cluster_signs, robust_sigma
from ..steps import Segments, Steps

Intervals = tuple[int, int, int]

DEGREES = ((3, 2, 2), (2, 3, 2), (2, 2, 3))
COARSEST: Intervals = (1, 1, 1)
FINER = {1: 3, 3: 6, 6: 12, 12: 24}
MOST_UNKNOWNS = 1500
MOST_SEGMENTS = 12_000
NOISE_STEPS = 20_000
# Against a typical coefficient's data. The first leaves a constant.
SMOOTHINGS = (1e9, 1e5, 3e3, 100, 3, 0.1, 3e-3, 1e-4)
PENALTIES = (0.01, 0.03, 1)  # of first, second and third differences; a parabola costs little
PRIOR_WIDTH = 1.5  # times the standard deviation that the steps show for each component
LEAST_TRACKS = 20  # with fewer, too few can be held out to justify more than a constant


@dataclass(frozen=True)
class FlowField:
    """The fitted velocity, in µm per unit of time."""

    bases: list[SplineBasis]  # of vx, vy and vz
    coefficients: list[np.ndarray]  # (size, 1 + replicates) for each: the fit, then any bootstrap replicates
    smoothing: float

    @property
    def intervals(self) -> Intervals:
        """The number of spline intervals along x, y and z."""
        x, y, z = self.bases[0].intervals
        return x, y, z

    @property
    def varies(self) -> bool:
        """Whether the held-out tracks showed any structure in space."""
        return self.smoothing < SMOOTHINGS[0]

    def velocity(self, xyz_um: np.ndarray) -> np.ndarray:
        """Return the (n, 3) velocity at (n, 3) positions."""
        parts = zip(self.bases, self.coefficients, strict=True)
        return np.column_stack([basis.spline(values[:, 0])(xyz_um) for basis, values in parts])

    def replicates(self, xyz_um: np.ndarray, derivative: tuple[int, ...] = (0, 0, 0)) -> np.ndarray:
        """Return the velocity, or this derivative of it, as (3, n, 1 + replicates)."""
        parts = zip(self.bases, self.coefficients, strict=True)
        return np.array([basis.spline(values)(xyz_um, nu=derivative) for basis, values in parts])


class _Data(NamedTuple):
    steps: Steps
    noise: np.ndarray  # (3,): the variance of one step's velocity
    segments: Segments
    weight: np.ndarray  # (n, 3): the inverse variance of each velocity
    bounds_um: np.ndarray
    variance: np.ndarray  # (3,): of each component of the flow over the view, at most


def fit_field(steps: Steps, like: FlowField | None = None, search: bool = True, errors: bool = False) -> FlowField:
    """Fit the mean flow to one step or more. It takes the knots of `like`, or begins its `search` there."""
    data = _data(steps, like)
    start = like.intervals if like else COARSEST
    system, smoothing = (_System(data, start), like.smoothing) if like and not search else _search(data, start)
    misfit = system.residual(system.solve(data.weight, [smoothing])[0]) * np.sqrt(data.weight)
    sigma = robust_sigma(misfit) + 1e-12  # above 1 on an axis where the flow is unsteady or unresolved
    weight = data.weight / sigma.clip(1) ** 2 / (1 + np.square(misfit / (6 * sigma)).sum(1, keepdims=True) ** 2)
    unknowns = system.solve(weight, [smoothing], errors)[0]
    field = FlowField(system.bases, system.expanded(unknowns), smoothing)
    # Where the paths bend, the first estimate of the noise is mostly flow, and leaves the fit far too stiff.
    if search and (_noise(data.steps, field) < data.noise / 2).any():
        return fit_field(steps, field, search, errors)
    return field


def _data(steps: Steps, known: FlowField | None) -> _Data:
    bounds_um = box_around(steps.midpoint_um)
    step_um = np.sqrt(np.mean(steps.shift_um[:: max(1, len(steps.run) // 5000), :2] ** 2))
    length = int(np.clip(np.ptp(bounds_um[:2], axis=1).min() / 48 / (step_um + 1e-9), 1, 16))  # short against any knots
    steps = steps.thinned(4 * length * MOST_SEGMENTS).plausible()
    segments = Segments.of(steps, length)
    segments = segments.take(np.arange(0, len(segments.track), -(-len(segments.track) // MOST_SEGMENTS)))
    some, long = steps.thinned(NOISE_STEPS), Segments.of(steps, 16)
    noise = _noise(some, known)
    # Single steps show fine structure, and means over many show faint structure.
    (fine, fine_error), (faint, faint_error) = _lasting(steps.velocity, steps.run), _lasting(long.velocity, long.track)
    variance = np.fmax(fine - 2 * fine_error, faint).clip(0) + np.fmin(fine_error, faint_error)
    variance = np.where(np.isnan(variance), steps.velocity.var(0), variance) + noise / len(steps.run)
    return _Data(some, noise, segments, np.outer(segments.steps, 1 / noise), bounds_um, variance)


def _noise(steps: Steps, known: FlowField | None) -> np.ndarray:
    """The variance of a step's velocity on each axis, without what a field already explains."""
    noise = steps.noise()
    if known:
        flow_um = known.velocity(steps.midpoint_um) * steps.duration[:, None]
        noise = np.minimum(noise, steps._replace(shift_um=steps.shift_um - flow_um).noise())
    return noise + 1e-3 * noise.max() + 1e-8 * steps.velocity.var(0).max()


def _lasting(velocity: np.ndarray, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The covariance of velocities two apart, which share no noise, and its error. NaN if there are few such pairs."""
    varying = velocity - velocity.mean(0)
    products = (varying[2:] * varying[:-2])[run[2:] == run[:-2]]
    if len(products) < max(len(run) / 5, 30):
        return np.full(3, np.nan), np.full(3, np.nan)
    return products.mean(0), products.std(0) / np.sqrt(len(products))


class _System:
    """The least-squares problem on one set of knots. The unknowns are vx, vy, and vz at the floor."""

    def __init__(self, data: _Data, intervals: Intervals) -> None:
        self._segments, self._variance = data.segments, data.variance
        self.bases = x, y, z = [SplineBasis(data.bounds_um, intervals, degrees) for degrees in DEGREES]
        self._designs = [basis.design(data.segments.xyz_um) for basis in self.bases]
        slopes = [
            along(b.shape, a, np.diff(np.eye(b.shape[a]), axis=0) / b.spacing_um[a]) for a, b in enumerate((x, y))
        ]
        layers = z.shape[2]
        summed = along(z.shape, 2, -z.spacing_um[2] * np.tri(layers, layers - 1, -1))
        self._vz = sparse.hstack(
            [*(summed @ slope for slope in slopes), along(z.shape, 2, np.ones((layers, 1)))], "csr"
        )
        self._cuts = np.cumsum([math.prod(x.shape), math.prod(y.shape)])
        self._scale = data.weight[:, :2].mean(1).sum() / self._cuts[1] / 10

    def expanded(self, unknowns: np.ndarray) -> list[np.ndarray]:
        """Return the coefficients of vx, vy and vz."""
        return [*np.split(unknowns, self._cuts)[:2], self._vz @ unknowns]

    def solve(self, weight: np.ndarray, smoothings: list[float], errors: bool = False) -> list[np.ndarray]:
        """Return the (unknowns, 1) solution for each smoothing, with more columns for replicates if `errors`."""
        shapes, velocity = [basis.shape for basis in self.bases], self._segments.velocity
        # The prior acts as faint measurements of the mean velocity at the same places, worth one for each unknown.
        prior = (weight > 0) * self._cuts[0] / np.count_nonzero(weight[:, 0]) / (PRIOR_WIDTH**2 * self._variance)
        normal = self._form(
            [gram(design, each) for design, each in zip(self._designs, (weight + prior).T, strict=True)]
        )
        penalty = self._scale * self._form([roughness(shape, PENALTIES).toarray() for shape in shapes])

        def projected(values: np.ndarray) -> np.ndarray:
            return self._vector([design.T @ values[:, axis] for axis, design in enumerate(self._designs)])

        target = projected((weight * velocity + prior * np.average(velocity, 0, weight))[..., None])
        solutions, rng = [], np.random.default_rng(0)
        for smoothing in smoothings:
            factor = cho_factor(normal + smoothing * penalty, check_finite=False)
            solution = cho_solve(factor, target, check_finite=False)
            if errors:  # a wild bootstrap of the tracks, plus draws of what the prior and the penalty hide
                scatter = (weight * self.residual(solution))[..., None] * cluster_signs(self._segments.track)[:, None]
                scatter += np.sqrt(prior)[..., None] * rng.normal(size=scatter.shape)
                rough = [differences(shape, PENALTIES).T for shape in shapes]
                hidden = self._vector([each @ rng.normal(size=(each.shape[1], REPLICATES)) for each in rough])
                change = cho_solve(factor, projected(scatter) + np.sqrt(smoothing * self._scale) * hidden)
                solution = np.hstack([solution, solution + change])
            solutions.append(solution)
        return solutions

    def residual(self, unknowns: np.ndarray) -> np.ndarray:
        """Return the (n, 3) velocities less the fit."""
        parts = zip(self._designs, self.expanded(unknowns), strict=True)
        return self._segments.velocity - np.hstack([design @ coefficients for design, coefficients in parts])

    def _form(self, forms: list[np.ndarray]) -> np.ndarray:
        """The sum of quadratic forms in the coefficients of vx, vy and vz, as one in the unknowns."""
        total = self._vz.T @ (self._vz.T @ forms[2]).T
        total[: self._cuts[1], : self._cuts[1]] += block_diag(*forms[:2])
        return total

    def _vector(self, vectors: list[np.ndarray]) -> np.ndarray:
        """The same for linear forms."""
        total = self._vz.T @ vectors[2]
        total[: self._cuts[1]] += np.vstack(vectors[:2])
        return total


class _Trial(NamedTuple):
    system: _System
    smoothing: float
    loss: np.ndarray  # of each held-out track

    def beats(self, other: "_Trial") -> bool:
        gain = other.loss - self.loss
        return bool(gain.sum() > max(2 * gain.std() * np.sqrt(len(gain)), 1e-3 * other.loss.sum()))


def _search(data: _Data, start: Intervals) -> tuple[_System, float]:
    """Lessen the smoothing and refine one axis at a time, for as long as held-out tracks are predicted better."""
    tracks, track = np.unique(data.segments.track, return_inverse=True)
    if len(tracks) < LEAST_TRACKS:
        return _System(data, COARSEST), SMOOTHINGS[0]
    held = track % 3 == 0

    def trials(intervals: Intervals, smoothings: list[float]) -> list[_Trial]:
        system = _System(data, intervals)
        solutions = system.solve(data.weight * ~held[:, None], smoothings)
        misfits = [(data.weight * system.residual(each) ** 2).sum(1)[held] for each in solutions]
        losses = [np.bincount(track[held] // 3, np.sqrt(each)) for each in misfits]  # the root tames wrong tracks
        return [_Trial(system, *each) for each in zip(smoothings, losses, strict=True)]

    best, *others = trials(start, list(SMOOTHINGS))
    for trial in others:
        best = trial if trial.beats(best) else best
    promise, untried = [np.inf] * 3, {0, 1, 2}  # an axis promises what its last refinement gained
    while untried:
        untried.remove(axis := max(untried, key=promise.__getitem__))
        x, y, z = (FINER.get(n, np.inf) if a == axis else n for a, n in enumerate(best.system.bases[0].intervals))
        if (x + 2.5) * (y + 2.5) * (2 * z + 5) <= MOST_UNKNOWNS:
            near = np.clip(best.smoothing, SMOOTHINGS[-2], SMOOTHINGS[3]) * np.array([30, 1, 1 / 30])
            trial = min(trials((int(x), int(y), int(z)), near.tolist()), key=lambda each: each.loss.sum())
            promise[axis] = best.loss.sum() - trial.loss.sum()
            if trial.beats(best):
                best, untried = trial, {0, 1, 2}
    return best.system, best.smoothing
