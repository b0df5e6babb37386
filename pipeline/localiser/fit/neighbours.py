"""Particles that are too close together to be two."""

from typing import NamedTuple

import numpy as np

from ....optics import ForwardModel, Sampling, Scatterers, applied, pairs_within
from .gauss_newton import Fit

SAME_FOCUS = (1.2, 0.8)  # in resolutions sideways and focal depths along the axis


class RankedPairs(NamedTuple):
    """The rows of the better and of the worse point of each pair."""

    better: np.ndarray
    worse: np.ndarray


def close_pairs(sampling: Sampling, xyz_um: np.ndarray, merit: np.ndarray, across: float, along: float) -> RankedPairs:
    """Return the pairs within `across` resolutions sideways and `along` focal depths."""
    semi_axes_um = [across * sampling.resolution_um] * 2 + [along * sampling.focus_depth_um]
    first, second = pairs_within(xyz_um / semi_axes_um)
    swap = merit[first] < merit[second]
    return RankedPairs(np.where(swap, second, first), np.where(swap, first, second))


def suppress_non_maxima(
    sampling: Sampling, xyz_um: np.ndarray, merit: np.ndarray, across: float, along: float
) -> np.ndarray:
    """Return a mask of the points that have no better one that near."""
    keep = np.ones(len(merit), bool)
    keep[close_pairs(sampling, xyz_um, merit, across, along).worse] = False
    return keep


def overlaps(model: ForwardModel, fit: Fit, particles: Scatterers, merit: np.ndarray) -> tuple[RankedPairs, np.ndarray]:
    """Return nearby pairs, and how alike the two of each look in the view, from 0 to 1.

    Distance alone would not do: seen through part of its cone, a focus is a long slanting streak.
    """
    pairs = close_pairs(model.sampling, particles.xyz_um, merit, across=8, along=4)
    if not len(pairs.better):
        return pairs, np.empty(0)
    better = particles[pairs.better]
    if particles is fit.particles and fit.blocks is not None:
        blocks = fit.blocks[..., pairs.better]
    else:
        blocks = model.host_rays.information(better, model.patch_information(fit.noise.weights).astype(np.float32))
    moments, apart_um = blocks / (blocks[0, 0] + 1e-20), (particles.xyz_um[pairs.worse] - better.xyz_um).T
    # The variance, over the rays that are seen, of the phase between the two.
    variance = (apart_um * applied(moments[1:, 1:], apart_um)).sum(axis=0) - (apart_um * moments[0, 1:]).sum(
        axis=0
    ) ** 2
    return pairs, np.exp(-variance / 2)


def distinct(model: ForwardModel, fit: Fit, peaks: Scatterers, most_overlap: float) -> Scatterers:
    """Return those of the peaks, which come best first, that overlap no better one by more than that."""
    (_, worse), alike = overlaps(model, fit, peaks, merit=-np.arange(len(peaks)))
    keep = np.ones(len(peaks), bool)
    keep[worse[alike > most_overlap]] = False
    return peaks[keep]


def twin_images(sampling: Sampling, xyz_um: np.ndarray, amplitude: np.ndarray) -> np.ndarray:
    """Return, of each pair that mirror each other in the focal plane, the one less like the model particle."""
    mirrored_um = np.column_stack([xyz_um[:, :2], abs(xyz_um[:, 2])])
    better, worse = close_pairs(sampling, mirrored_um, np.real(amplitude), across=1.2, along=1.2)
    return worse[xyz_um[better, 2] * xyz_um[worse, 2] < 0]
