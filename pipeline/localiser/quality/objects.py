"""One detection for each object, where the fit has spent several beads on a rod, a clump or a smear."""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ....optics import Sampling, Scatterers
from ....rig import ERROR, POSITION
from ..fit.neighbours import close_pairs

TOUCHING = (2.6, 1.0)  # in resolutions sideways and focal depths along the axis
HALO = (6, 3)  # as far as the misfit of a bright particle reaches
HALO_SIZES = (0.15, 0.35)  # and how bright it gets, relative to that particle
CLUSTERED = 3  # times more touching pairs than chance would give


def group_objects(sampling: Sampling, particles: Scatterers, unexplained: float) -> np.ndarray:
    """Return the number of the object that each particle is part of, counting from 0.

    Beads also touch by chance, so touching counts only in a frame where it is far commoner than that. A faint
    bead beside a bright one is its misfit only as far as the share of the frame that is `unexplained` suggests one.
    """
    xyz_um, size = particles.xyz_um, abs(particles.amplitude)
    bright, faint = close_pairs(sampling, xyz_um, size, *HALO)
    (halo,) = np.nonzero(size[faint] < np.clip(math.sqrt(unexplained), *HALO_SIZES) * size[bright])
    # A speck between two particles joins the brighter, and does not tie them together.
    halo = halo[np.argsort(-size[bright[halo]])]
    halo = halo[np.unique(faint[halo], return_index=True)[1]]
    links = [np.stack([bright[halo], faint[halo]])]

    in_view = sampling.in_view(xyz_um)
    wider = np.stack(close_pairs(sampling, xyz_um, size, 4 * TOUCHING[0], TOUCHING[1]))
    semi_axes_um = [TOUCHING[0] * sampling.resolution_um] * 2 + [TOUCHING[1] * sampling.focus_depth_um]
    touching = wider[:, np.linalg.norm((xyz_um[wider[0]] - xyz_um[wider[1]]) / semi_axes_um, axis=1) <= 1]
    count = in_view[touching].all(axis=0).sum()
    by_chance = (in_view[wider].all(axis=0).sum() - count) / 15  # from the ring around, which has 15 times the area
    if count > CLUSTERED * by_chance + 0.02 * in_view.sum():
        links.append(touching)
    first, second = np.concatenate(links, axis=1)
    if not len(first):
        return np.arange(len(particles))
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(len(particles),) * 2)
    return connected_components(graph, directed=False)[1]


def describe_clump(sampling: Sampling, parts: Scatterers, diameter_um: np.ndarray, row: np.void) -> None:
    """Write into a row of `PARTICLE` the shape of an object that is made of these beads, and widen its errors."""
    apart_um = parts.xyz_um - [row[name] for name in POSITION]
    weights = abs(parts.amplitude) ** 2 / np.sum(abs(parts.amplitude) ** 2)
    bead_um = float(weights @ np.nan_to_num(diameter_um, nan=sampling.resolution_um))
    variances, axes = np.linalg.eigh((apart_um[:, :2].T * weights) @ apart_um[:, :2])
    # An even bar of length l has the variance l² / 12.
    width_um, length_um = np.sqrt(12 * variances.clip(0, None) + bead_um**2) / sampling.light.zoom(row["z_um"])
    row["is_sphere"], row["length_um"], row["width_um"] = 0, length_um, width_um
    row["direction_deg"] = (math.degrees(math.atan2(axes[1, 1], axes[0, 1])) + 90) % 180 - 90
    row["diameter_um"] = math.sqrt(length_um * width_um)
    row["diameter_error_um"] = math.hypot(0.15 * row["diameter_um"], sampling.resolution_um / 4)
    row["refractive_index"] = row["refractive_index_error"] = math.nan
    for name, spread_um in zip(ERROR, np.sqrt(weights @ apart_um**2), strict=True):
        row[name] = math.hypot(row[name], spread_um / 3)
