"""Finding the flow from two frames alone: guess some pairs, grow them, and check on particles held back."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from .assignment import Pairs, assign
from .flow_map import Displacements, FlowMap
from .matching import DetectionIndex, thinned
from .tracks import Tracks

NEIGHBOURS = 16  # candidates a particle, which reach about 1.5 spacings
MOST_VOTERS = 400  # particles whose candidates are put to the vote
MOST_PARTICLES = 2000
LEAST_VOTERS = 20  # too few to vote and to hold some back
SHEARS = (0.03, 0.25)  # displacement gradients at which to vote: nearly the whole view at once, then close neighbours
GOOD_SHARE = 0.85  # a guess that places this share of the held-out particles is not worth bettering


def find_flow(
    before_um: np.ndarray, variance: np.ndarray, after: DetectionIndex, interval: float
) -> Displacements | None:
    """Return steps that sample the flow between two frames, or None if the frames are unrelated.

    `before_um` and `variance` are the (n, 3) positions of the first frame and their variances.
    """
    tracks = Tracks.started(np.arange(len(before_um)), before_um, variance, FlowMap.at_rest())
    nearest = after.nearest(before_um, 1)[:, 0]
    miss_um2 = (after.xyz_um[nearest] - before_um) ** 2
    # Stuck beads agree so well with each other that they would win any vote.
    moving = tracks.take(np.flatnonzero((miss_um2 > 9 * (variance + after.variance[nearest])).any(1)))
    if len(moving.particle) >= LEAST_VOTERS and (steps := _flow_of(moving, after, interval)):
        return steps
    if after.distance_over_chance(before_um) >= 1:
        return None
    # Slow particles need no flow: each is its own nearest neighbour in the next frame.
    reach_um2 = np.quantile(miss_um2.sum(1), 1 / 3, method="higher")
    pairs = _match(tracks._replace(position_variance=variance + reach_um2), after, odds=100)
    return _steps(tracks.take(pairs.prediction), after, pairs.detection, interval) if len(pairs.detection) else None


def _flow_of(tracks: Tracks, after: DetectionIndex, interval: float) -> Displacements | None:
    rows = thinned(np.arange(len(tracks.particle)), MOST_PARTICLES)
    held_out, fitted = tracks.take(rows[::4]), np.delete(rows, np.s_[::4])
    best, most = None, 0.0
    for row, detection in _guesses(tracks.seen_um, fitted, after):
        guess = _steps(tracks.take(row), after, detection, interval)
        steps = _grow(guess, tracks.take(fitted), held_out, after, interval)
        predicted = _advected(held_out, steps, interval)
        placed = _match(predicted, after)
        if placed.evidence.sum() > most and after.distance_over_chance(predicted.xyz_um) < 1:
            best, most = steps, placed.evidence.sum()
            if len(placed.detection) >= GOOD_SHARE * len(held_out.particle):
                break
    return best and _grow(best, tracks, held_out, after, interval)


def _guesses(before_um: np.ndarray, rows: np.ndarray, after: DetectionIndex) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sets of pairs, of which many may be right. The cheapest comes first."""
    yield rows, after.nearest(before_um[rows], 1)[:, 0]
    candidate = after.nearest(before_um, NEIGHBOURS)
    shift_um = (after.xyz_um[candidate] - before_um[:, None]) * after.scale
    rows = thinned(rows, MOST_VOTERS)
    for shear in SHEARS:
        # True pairs crowd together in the space of place and displacement; chance pairs spread out.
        votes = np.dstack([np.broadcast_to(shear * before_um[:, None], shift_um.shape), shift_um])
        tree = KDTree(votes.reshape(-1, 6), balanced_tree=False)
        isolation = np.asarray(tree.query(votes[rows], 6, eps=0.5)[0]).sum(2)
        surest = np.argsort(isolation.min(1))[: len(rows) * 2 // 3]
        yield rows[surest], candidate[rows[surest], isolation[surest].argmin(1)]


def _grow(
    steps: Displacements, tracks: Tracks, held_out: Tracks, after: DetectionIndex, interval: float
) -> Displacements:
    """Fit the flow to the steps and match by that flow, in turn, for as long as the evidence rises."""
    most = 0.0
    for attempt in range(20):
        pairs = _match(_advected(tracks, steps, interval), after)
        if pairs.evidence.sum() <= 1.003 * most:  # the last corner of the view is won a few links at a time
            break
        most = pairs.evidence.sum()
        steps = _steps(tracks.take(pairs.prediction), after, pairs.detection, interval)
        if attempt == 4 and after.distance_over_chance(_advected(held_out, steps, interval).xyz_um, share=0.15) >= 1:
            break
    return steps


def _advected(tracks: Tracks, steps: Displacements, interval: float) -> Tracks:
    flow = FlowMap(steps)
    started = Tracks.started(tracks.particle, tracks.seen_um, tracks.seen_variance, flow)
    return started.predicted(interval, flow, np.zeros(3), np.zeros(3))[0]


def _match(tracks: Tracks, after: DetectionIndex, odds: float = 0.5) -> Pairs:
    rows = np.arange(len(tracks.particle))
    priors = np.full(len(rows), odds, float)
    return assign(after.candidates(tracks.xyz_um, tracks.position_variance, priors, len(after.xyz_um), rows))


def _steps(tracks: Tracks, after: DetectionIndex, detection: np.ndarray, interval: float) -> Displacements:
    return Displacements.between(
        tracks.seen_um, tracks.seen_variance, after.xyz_um[detection], after.variance[detection], interval
    )
