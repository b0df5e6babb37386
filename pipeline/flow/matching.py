"""Which detection is which prediction, and whether the two sets have anything to do with each other."""

import math
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from .assignment import Pairs, assign
from .diameters import Diameters
from .kernels import compiled
from .neighbours import nearest_within
from .tracks import Tracks

LONE_VIEW_UM = 100.0  # one particle does not show how large the view is; the more there are, the better they do
CANDIDATES = 3
DEGREES_OF_FREEDOM = 4  # of Student's t: real misses have longer tails than stated errors allow
PEAK = 0.07489  # of that density in three dimensions, at unit scale
SEEN_ODDS = 5.0  # that a track is seen again; each miss divides them by five
SURE_EVIDENCE = 6  # chance gives so much to one pair in 400, which leaves room for clumps and layers
STRAY_ODDS = 0.05  # that a new track ignores the flow, as a stuck bead does
STRAY_REACH = 0.03  # its step, in spacings of the detections that no track explains
TYPICAL_STEP_UM = 0.3  # weighs depth against the sideways axes until the diffusion is known


class DetectionIndex:
    """One frame's (n, 3) positions and variances, to search among.

    `step_variance` is the variance of a Brownian step on each axis, in µm², or None until it is known.
    """

    def __init__(self, xyz_um: np.ndarray, variance: np.ndarray, step_variance: np.ndarray | None) -> None:
        self.xyz_um, self.variance = xyz_um, variance
        error_variance = 2 * _typical(variance)
        sigma_um = np.sqrt(error_variance + (TYPICAL_STEP_UM**2 if step_variance is None else step_variance))
        self.scale = sigma_um.min() / sigma_um  # makes a typical miss round
        extent_um = np.ptp(np.ascontiguousarray(xyz_um.T), axis=1)
        least_um = LONE_VIEW_UM / len(xyz_um) ** np.array([0.5, 0.5, 1])
        self.extent_um = np.maximum(extent_um, np.maximum(least_um, 5 * sigma_um))

    @cached_property
    def tree(self) -> KDTree:
        """For searches that have no bound on their reach, which only a new or doubtful flow needs."""
        return KDTree(self.xyz_um * self.scale, leafsize=32, balanced_tree=False, compact_nodes=False)

    def spacing_um(self, count: float) -> float:
        """Return how far apart that many particles would lie in the field of view."""
        return float(max(np.cbrt(self.extent_um.prod() / count), np.sqrt(self.extent_um[:2].prod() / count)))

    def nearest(self, xyz_um: np.ndarray, count: int) -> np.ndarray:
        """Return the rows of the detections nearest to (n, 3) positions, as (n, count) or narrower."""
        count = min(count, len(self.xyz_um))
        return np.reshape(self.tree.query(xyz_um * self.scale, count)[1], (len(xyz_um), count))

    def candidates(
        self, xyz_um: np.ndarray, variance: np.ndarray, odds: np.ndarray, births: float, owner: np.ndarray
    ) -> Pairs:
        """Return the pairs that are likelier than the detection being one of `births` new particles.

        The rows are hypotheses, and `owner` says, in rising order, which prediction each belongs to.
        """
        reach_um = 0.55 * self.spacing_um(len(self.xyz_um) / self.scale.prod())
        reach_um = max(reach_um, 4 * (np.sqrt(_typical(variance)) * self.scale).max())
        nearest = nearest_within(self.xyz_um * self.scale, xyz_um * self.scale, reach_um, CANDIDATES)
        prior = odds * (self.extent_um.prod() / births * PEAK)
        pairs = Pairs(np.empty(nearest.size, np.intp), np.empty(nearest.size, np.intp), np.empty(nearest.size))
        count = _weigh(xyz_um, variance, prior, owner, nearest, self.xyz_um, self.variance, *pairs)
        return Pairs(pairs.prediction[:count], pairs.detection[:count], np.log(pairs.evidence[:count]))

    def distance_over_chance(self, xyz_um: np.ndarray, share: float = 1 / 3) -> float:
        """Return how far the best `share` of predictions lie from a detection: under 1 if chance cannot explain it.

        Chance is measured, not assumed, so that it holds for clumps and layers: decoys are the same
        predictions moved sideways by one spacing.
        """
        share *= min(1, len(self.xyz_um) / len(xyz_um))
        some_um = thinned(xyz_um, round(50 / share))
        aside_um = self.spacing_um(len(self.xyz_um)) * np.array([[0, 0, 0], [0.8, 0.6, 0], [-0.6, -0.8, 0]])
        distance = np.asarray(self.tree.query((some_um + aside_um[:, None]) * self.scale)[0])
        rank = int(share * len(some_um))
        true, *decoys = np.partition(distance, rank, axis=1)[:, rank]
        limit = 0.55 - 0.4 / np.sqrt(rank + 1)  # fewer particles must agree better
        return float(true / (limit * np.mean(decoys) + 1e-9))


def match_tracks(tracks: Tracks, index: DetectionIndex, diameters: Diameters, births: float) -> Pairs:
    """Pair predicted tracks with detections, of which about `births` are expected to be new."""
    # A new track has two more chances, where it was: it may be stuck, or go its own way.
    is_new = (tracks.links == 0) & (tracks.misses < 1)
    owner = np.repeat(np.arange(len(is_new)), 1 + 2 * is_new)
    xyz_um, variance = tracks.xyz_um.take(owner, 0), tracks.position_variance.take(owner, 0)
    odds = (SEEN_ODDS / 5 ** np.floor(tracks.misses)).take(owner)
    new = np.flatnonzero(is_new)
    stuck = new + 2 * np.arange(len(new)) + 1
    for rows, step_um in ((stuck, 0), (stuck + 1, STRAY_REACH * index.spacing_um(births))):
        xyz_um[rows], odds[rows] = tracks.seen_um.take(new, 0), STRAY_ODDS
        variance[rows] = tracks.seen_variance.take(new, 0) + step_um**2
    track, detection, evidence = index.candidates(xyz_um, variance, odds, births, owner)
    evidence -= tracks.diameters.take(track).penalty(diameters.take(detection))
    return assign(Pairs(track, detection, evidence))


def is_beyond_chance(pairs: Pairs, index: DetectionIndex, births: float) -> bool:
    """Whether most of many detections are so close to predictions that the costlier test with decoys is needless."""
    count = len(index.xyz_um)
    by_chance = np.log(SEEN_ODDS * count / births)  # the evidence of a typical pair in unrelated frames
    return count >= 50 and int(np.count_nonzero(pairs.evidence > by_chance + SURE_EVIDENCE)) > count / 2


@compiled
def _weigh(
    expected_um: np.ndarray,
    expected_variance: np.ndarray,
    prior: np.ndarray,
    owner: np.ndarray,
    nearest: np.ndarray,
    seen_um: np.ndarray,
    seen_variance: np.ndarray,
    prediction: np.ndarray,
    detection: np.ndarray,
    odds: np.ndarray,
) -> int:
    """Fill the last three arrays with the pairs whose odds are above one, and return their count."""
    count = 0
    for row in range(len(nearest)):
        for rank in range(nearest.shape[1]):
            seen = nearest[row, rank]
            if seen < 0:
                break
            miss, volume = 0.0, 1.0
            for axis in range(3):
                spread = expected_variance[row, axis] + seen_variance[seen, axis]
                miss += (expected_um[row, axis] - seen_um[seen, axis]) ** 2 / spread
                volume *= spread
            likelihood = prior[row] / math.sqrt(volume * (1 + miss / DEGREES_OF_FREEDOM) ** (DEGREES_OF_FREEDOM + 3))
            if likelihood <= 1:
                continue
            same = count - 1  # the odds of one prediction's hypotheses add up
            while same >= 0 and prediction[same] == owner[row] and detection[same] != seen:
                same -= 1
            if same >= 0 and prediction[same] == owner[row]:
                odds[same] += likelihood
            else:
                prediction[count], detection[count], odds[count] = owner[row], seen, likelihood
                count += 1
    return count


def _typical(variance: np.ndarray) -> np.ndarray:
    """The median on each axis of some of the rows."""
    some = np.sort(thinned(variance, 64), axis=0)
    return (some[len(some) // 2] + some[(len(some) - 1) // 2]) / 2


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """Return at most `most` of the rows, evenly spread."""
    return rows[:: max(1, -(-len(rows) // most))]


def others(rows: np.ndarray, count: int) -> np.ndarray:
    """Return the rows below `count` that are not among `rows`."""
    return np.flatnonzero(np.bincount(rows, minlength=count) == 0)
