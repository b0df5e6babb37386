"""Found positions against true ones, by the published rule."""

import math
from dataclasses import astuple, dataclass

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

TOLERANCE_UM = (2.0, 2.0, 6.0)  # semi-axes of the ellipsoid within which a detection is a hit


@dataclass(frozen=True)
class Score:
    """Counts the hits, false detections and misses, and sums the hits' squared errors. Scores can be added."""

    hits: int = 0
    false: int = 0
    missed: int = 0
    xy_squares_um2: float = 0.0
    z_squares_um2: float = 0.0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def jaccard(self) -> float:
        """The hits as a share of hits, false detections and misses together."""
        total = self.hits + self.false + self.missed
        return self.hits / total if total else 1.0

    @property
    def xy_rms_um(self) -> float:
        """The hits' root-mean-square error along one sideways axis."""
        return math.sqrt(self.xy_squares_um2 / (2 * self.hits)) if self.hits else math.nan

    @property
    def z_rms_um(self) -> float:
        """The hits' root-mean-square error in depth."""
        return math.sqrt(self.z_squares_um2 / self.hits) if self.hits else math.nan


def match(
    found_um: np.ndarray, true_um: np.ndarray, tolerance_um: tuple[float, ...] = TOLERANCE_UM
) -> tuple[np.ndarray, np.ndarray]:
    """Pair found with true positions one to one, and return the hits' row numbers in each (n, 3) array."""
    # SciPy's balanced trees can crash on points that lie on a lattice.
    found_tree, true_tree = (KDTree(xyz_um / tolerance_um, balanced_tree=False) for xyz_um in (found_um, true_um))
    near = found_tree.sparse_distance_matrix(true_tree, 1.0, output_type="ndarray")
    costs = csr_array((1 + near["v"], (near["i"], near["j"])), shape=(len(found_um), len(true_um)))
    # Each detection may also stay unpaired, at a cost above that of any pairing.
    found, true = min_weight_full_bipartite_matching(csr_array(hstack([costs, 1000 * eye_array(len(found_um))])))
    paired = true < len(true_um)
    return found[paired], true[paired]


def score(found_um: np.ndarray, true_um: np.ndarray, tolerance_um: tuple[float, ...] = TOLERANCE_UM) -> Score:
    """Score (n, 3) found positions against (m, 3) true ones."""
    found, true = match(found_um, true_um, tolerance_um)
    squares = np.square(found_um[found] - true_um[true]).sum(axis=0)
    hits = len(found)
    return Score(hits, len(found_um) - hits, len(true_um) - hits, float(squares[:2].sum()), float(squares[2]))
