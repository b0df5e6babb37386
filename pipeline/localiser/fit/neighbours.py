"""Particles that are too close together to be two."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ....optics import Sampling, Scatterers
from .gauss_newton import Fit, GaussNewton

SAME_FOCUS = (1.2, 0.8)  # in resolutions sideways and focal depths along the axis


class RankedPairs(NamedTuple):
    """The rows of the better and of the worse point of each pair."""

    better: np.ndarray
    worse: np.ndarray


def close_pairs(sampling: Sampling, xyz_um: np.ndarray, merit: np.ndarray, across: float, along: float) -> RankedPairs:
    """Return the pairs within `across` resolutions sideways and `along` focal depths."""
    semi_axes_um = [across * sampling.resolution_um] * 2 + [along * sampling.focus_depth_um]
    tree = KDTree(xyz_um / semi_axes_um, balanced_tree=False, compact_nodes=False)
    first, second = tree.query_pairs(1, output_type="ndarray").T
    swap = merit[first] < merit[second]
    return RankedPairs(np.where(swap, second, first), np.where(swap, first, second))


def suppress_non_maxima(
    sampling: Sampling, xyz_um: np.ndarray, merit: np.ndarray, across: float, along: float
) -> np.ndarray:
    """Return a mask of the points that have no better one that near."""
    keep = np.ones(len(merit), bool)
    keep[close_pairs(sampling, xyz_um, merit, across, along).worse] = False
    return keep


def overlaps(solver: GaussNewton, fit: Fit, particles: Scatterers, merit: np.ndarray) -> tuple[RankedPairs, np.ndarray]:
    """Return nearby pairs, and how alike the two of each look in the view, from 0 to 1.

    Distance alone would not do: seen through part of its cone, a focus is a long slanting streak.
    """
    pairs = close_pairs(solver.model.sampling, particles.xyz_um, merit, across=8, along=4)
    if not len(pairs.better):
        return pairs, np.empty(0)
    blocks = solver.information(fit, particles[pairs.better])
    moments = blocks / (blocks[:, :1, :1] + 1e-20)
    apart_um = particles.xyz_um[pairs.worse] - particles.xyz_um[pairs.better]
    # The variance, over the rays that are seen, of the phase between the two.
    variance = np.einsum("ni,nij,nj->n", apart_um, moments[:, 1:, 1:], apart_um)
    variance -= np.einsum("ni,ni->n", apart_um, moments[:, 0, 1:]) ** 2
    return pairs, np.exp(-variance / 2)


def twin_images(sampling: Sampling, xyz_um: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
    """Return, of each pair that mirror each other in the focal plane, the one less like the model particle."""
    mirrored_um = np.column_stack([xyz_um[:, :2], abs(xyz_um[:, 2])])
    better, worse = close_pairs(sampling, mirrored_um, np.real(amplitude), across=1.2, along=1.2)
    return worse[xyz_um[better, 2] * xyz_um[worse, 2] < 0]
