"""Which detection is which prediction, and whether the two sets have anything to do with each other."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from .diameters import Diameters
from .tracks import Tracks

LONE_VIEW_UM = 100.0  # one particle does not show how large the view is; the more there are, the better they do
CANDIDATES = 3
DEGREES_OF_FREEDOM = 4  # of Student's t: real misses have longer tails than stated errors allow
LOG_PEAK = -2.5917  # of that density in three dimensions, at unit scale
SEEN_ODDS = 5.0  # that a track is seen again; each miss divides them by five
SURE_EVIDENCE = 6  # chance gives so much to one pair in 400, which leaves room for clumps and layers
STRAY_ODDS = 0.05  # that a new track ignores the flow, as a stuck bead does
STRAY_REACH = 0.03  # its step, in spacings of the detections that no track explains
TYPICAL_STEP_UM = 0.3  # weighs depth against the sideways axes until the diffusion is known


class Pairs(NamedTuple):
    """Links between predictions and detections, as (n,) arrays of their rows."""

    prediction: np.ndarray
    detection: np.ndarray
    evidence: np.ndarray  # log odds against the detection being another particle


NO_PAIRS = Pairs(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))


class DetectionIndex:
    """One frame's (n, 3) positions and variances in a k-d tree.

    `step_variance` is the variance of a Brownian step on each axis, in µm², or None until it is known.
    """

    def __init__(self, xyz_um: np.ndarray, variance: np.ndarray, step_variance: np.ndarray | None) -> None:
        self.xyz_um, self.variance = xyz_um, variance
        error_variance = 2 * np.median(thinned(variance, 64), axis=0)
        sigma_um = np.sqrt(error_variance + (TYPICAL_STEP_UM**2 if step_variance is None else step_variance))
        self.scale = sigma_um.min() / sigma_um  # makes a typical miss round
        self.tree = KDTree(xyz_um * self.scale, leafsize=32, balanced_tree=False, compact_nodes=False)
        extent_um = (self.tree.maxes - self.tree.mins) / self.scale
        least_um = LONE_VIEW_UM / len(xyz_um) ** np.array([0.5, 0.5, 1])
        self.extent_um = np.maximum(extent_um, np.maximum(least_um, 5 * sigma_um))

    def spacing_um(self, count: float) -> float:
        """Return how far apart that many particles would lie in the field of view."""
        return float(max(np.cbrt(self.extent_um.prod() / count), np.sqrt(self.extent_um[:2].prod() / count)))

    def nearest(self, xyz_um: np.ndarray, count: int) -> np.ndarray:
        """Return the rows of the detections nearest to (n, 3) positions, as (n, count) or narrower."""
        count = min(count, len(self.xyz_um))
        return np.reshape(self.tree.query(xyz_um * self.scale, count)[1], (len(xyz_um), count))

    def candidates(self, xyz_um: np.ndarray, variance: np.ndarray, odds: np.ndarray, births: float) -> Pairs:
        """Return the pairs that are likelier than the detection being one of `births` new particles."""
        log_prior = np.log(odds * self.extent_um.prod() / births) + LOG_PEAK
        reach_um = 0.55 * self.spacing_um(len(self.xyz_um) / self.scale.prod())
        reach_um = max(reach_um, 4 * np.sqrt(np.median(thinned(variance, 64) * self.scale**2, axis=0).max()))
        rows = np.asarray(self.tree.query(xyz_um * self.scale, CANDIDATES, distance_upper_bound=reach_um)[1])
        prediction, rank = np.nonzero(rows < len(self.xyz_um))
        detection = rows[prediction, rank]
        spread = variance.take(prediction, 0) + self.variance.take(detection, 0)
        miss = ((xyz_um.take(prediction, 0) - self.xyz_um.take(detection, 0)) ** 2 / spread) @ np.ones(3)
        log_volume = np.log(spread[:, 0] * spread[:, 1] * spread[:, 2]) / 2
        evidence = (
            log_prior[prediction] - log_volume - (DEGREES_OF_FREEDOM + 3) / 2 * np.log1p(miss / DEGREES_OF_FREEDOM)
        )
        likely = evidence > 0
        return Pairs(prediction[likely], detection[likely], evidence[likely])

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
    new = np.flatnonzero((tracks.links == 0) & (tracks.misses < 1))
    seen_um, seen_variance = tracks.seen_um[new], tracks.seen_variance[new]
    stray_variance = seen_variance + (STRAY_REACH * index.spacing_um(births)) ** 2
    hypothesis, detection, evidence = index.candidates(
        np.concatenate([tracks.xyz_um, seen_um, seen_um]),
        np.concatenate([tracks.position_variance, seen_variance, stray_variance]),
        np.append(SEEN_ODDS / 5 ** np.floor(tracks.misses), np.full(2 * len(new), STRAY_ODDS)),
        births,
    )
    track = np.concatenate([np.arange(len(tracks.particle)), new, new])[hypothesis]
    pair, same = np.unique(track * len(index.xyz_um) + detection, return_inverse=True)
    track, detection = np.divmod(pair, len(index.xyz_um))
    evidence = np.log(np.bincount(same, np.exp(evidence), len(pair)))
    evidence -= tracks.diameters.take(track).penalty(diameters.take(detection))
    likely = evidence > 0
    return assign(Pairs(track[likely], detection[likely], evidence[likely]))


def is_beyond_chance(pairs: Pairs, index: DetectionIndex, births: float) -> bool:
    """Whether most of many detections are so close to predictions that the costlier test with decoys is needless."""
    count = len(index.xyz_um)
    by_chance = np.log(SEEN_ODDS * count / births)  # the evidence of a typical pair in unrelated frames
    return count >= 50 and int(np.count_nonzero(pairs.evidence > by_chance + SURE_EVIDENCE)) > count / 2


def assign(pairs: Pairs) -> Pairs:
    """Return the one-to-one choice of pairs with the most evidence in all."""
    prediction, detection, evidence = pairs
    # A pair that outweighs all its rivals together is in the best choice, which settles nearly all of them.
    chosen = 3 * evidence > sum(np.bincount(side, evidence)[side] for side in (prediction, detection)) + 1e-9
    contested = np.flatnonzero(sum(np.bincount(side, chosen)[side] for side in (prediction, detection)) == 0)
    if len(contested):
        row, column = (np.unique(side[contested], return_inverse=True)[1] for side in (prediction, detection))
        rows, columns = row.max() + 1, column.max() + 1
        # Each prediction also gets a column of its own, which stands for staying unmatched.
        # Whole-number costs keep the solver from cycling on rounding errors.
        spare = np.arange(rows)
        cost = np.ceil(100 * (evidence.max() + 1 - np.append(evidence[contested], np.zeros(rows))))
        graph = csr_array((cost, (np.append(row, spare), np.append(column, columns + spare))))
        chosen[contested] = min_weight_full_bipartite_matching(graph)[1][row] == column
    return Pairs(prediction[chosen], detection[chosen], evidence[chosen])


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """Return at most `most` of the rows, evenly spread."""
    return rows[:: max(1, -(-len(rows) // most))]


def others(rows: np.ndarray, count: int) -> np.ndarray:
    """Return the rows below `count` that are not among `rows`."""
    return np.flatnonzero(np.bincount(rows, minlength=count) == 0)
