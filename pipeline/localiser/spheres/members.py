"""The spheres of a fit, and the rules by which one is only a part or a ghost of another."""

import math
from dataclasses import dataclass

import numpy as np

from .outlines import depth_of_focus_um, extents
from .profiles import Columns
from .unknowns import UNKNOWNS, SphereSpectra, Z

# The shares of a sphere's χ² that its ghosts may have: on its axis, and anywhere in its light if it fits badly.
AXIAL_GHOST, NEARBY_GHOST = 0.1, 0.03
SHAPELESS_GHOST = 0.01  # an outline can take up any misfit, even that of a sphere that fits well
# What is tried next for a sphere whose misfit shows as a focus: a new search, a neighbour, an outline, and nothing.
SEARCH_NEXT, NEIGHBOUR_NEXT, OUTLINE_NEXT, SETTLED = 0, 1, 2, 4
TOUCHING = 1.2  # in diameters between the centres of the parts of a clump
LATTICE_TOLERANCE = 0.03


@dataclass(frozen=True)
class Members(Columns):
    """What is kept about each sphere from one step to the next."""

    unknowns: np.ndarray  # (n, 10)
    gain: np.ndarray  # (n,): the χ² that it explains
    searched_gain: np.ndarray  # (n,): the same, when its minima were last compared
    searches: np.ndarray  # (n,): how many remedies its misfit has had
    doubt: np.ndarray  # (n, 10): the variance among the solutions that fitted about as well
    outline: np.ndarray  # (n,) objects: an `Outline`, or None. A sphere with an outline no longer moves.

    @classmethod
    def of(cls, unknowns: np.ndarray) -> "Members":
        """Return spheres that have yet to be fitted."""
        count = len(unknowns)
        return cls(
            unknowns,
            np.zeros(count),
            np.zeros(count),
            np.zeros(count, int),
            np.zeros((count, UNKNOWNS)),
            np.full(count, None),
        )

    @property
    def outlined(self) -> np.ndarray:
        """Which spheres have an outline."""
        return np.array([each is not None for each in self.outline], bool)

    @property
    def are_spheres(self) -> np.ndarray:
        """Which objects their spheres explain."""
        return np.array([each is None or each.is_sphere for each in self.outline], bool)


def touching(spectra: SphereSpectra, members: Members, gap: float) -> tuple[np.ndarray, np.ndarray]:
    """Return two (n, n) masks of the stronger spheres that are nearer to each than `gap` times their mean diameter.

    The first is as seen along the axis. The second holds those that cannot be told apart in depth either.
    """
    unknowns, size_um = members.unknowns, spectra.apparent_um(members.unknowns)
    reach_um = np.maximum((size_um[:, None] + size_um) / 2, spectra.model.resolution_um)
    apart_um = abs(unknowns[:, None, :3] - unknowns[:, :3])
    over = (np.hypot(apart_um[..., 0], apart_um[..., 1]) < gap * reach_um) & (members.gain[:, None] < members.gain)
    return over, over & (apart_um[..., Z] < depth_of_focus_um(spectra.model, reach_um) / 2)


def specks(spectra: SphereSpectra, members: Members) -> np.ndarray:
    """Return which spheres have under half the χ² of one whose image their own overlaps, at about the same depth."""
    width_um = np.hypot(spectra.apparent_um(members.unknowns), spectra.model.resolution_um)
    reach_um, apart_um = (
        (width_um[:, None] + width_um) / 2,
        abs(members.unknowns[:, None, :3] - members.unknowns[:, :3]),
    )
    near = np.hypot(apart_um[..., 0], apart_um[..., 1]) < TOUCHING * reach_um
    near &= apart_um[..., Z] < depth_of_focus_um(spectra.model, reach_um) / 2
    return np.count_nonzero(near & (members.gain[:, None] < members.gain / 2), axis=1) > 0


def parts_of(spectra: SphereSpectra, members: Members, row: int) -> np.ndarray:
    """Return which spheres are weaker than an object with an outline, and touch it."""
    model, outline, unknowns = spectra.model, members.outline[row], members.unknowns
    length_um, width_um, _ = extents(model, outline.core_um)
    apart_um = abs(unknowns[:, Z] - outline.xyz_um[Z])
    touch = outline.covers(unknowns[:, :2], spectra.apparent_um(unknowns) / 2 + model.resolution_um)
    # A sphere that fits well, and is of like strength, is an object of its own unless it lies in the outline's plane.
    is_sound = members.are_spheres & (members.gain > AXIAL_GHOST * members.gain[row])
    depth_um = np.where(
        is_sound, (length_um + depth_of_focus_um(model, 0)) / 2, length_um + depth_of_focus_um(model, width_um)
    )
    return touch & (apart_um < depth_um) & (members.gain < members.gain[row])


def ghosts(spectra: SphereSpectra, members: Members, fits_badly: np.ndarray) -> np.ndarray:
    """Return which spheres may be no more than the misfit of a stronger one, or a copy that the pixels make of it."""
    xyz_um, light = members.unknowns[:, :3], spectra.model.light
    apart_um, share = xyz_um[:, None] - xyz_um, members.gain[:, None] / members.gain
    # Fringes finer than the pixels fold back into copies of the rings, on a square lattice about the sphere.
    period_um = 2 * math.pi / (light.wavenumber * light.pixel_um) * (abs(xyz_um[:, Z:]) + 1e-9)
    lattice = apart_um / np.hstack([period_um, period_um, abs(xyz_um[:, Z:]) + 1e-9])
    node = np.rint(lattice) * (1, 1, 0)
    is_aliased = light.pupil_k * light.pixel_um > math.pi
    folded = (abs(lattice - node) < LATTICE_TOLERANCE).all(axis=2) & node.any(axis=2) & is_aliased
    lit = np.linalg.norm(apart_um[..., :2], axis=2) < spectra.radii_um(members.unknowns) / 2
    found = ((touching(spectra, members, 1.1)[0] | folded) & (share < AXIAL_GHOST)) | (
        lit & fits_badly & (share < NEARBY_GHOST)
    )
    found = (found | (lit & (share < SHAPELESS_GHOST) & ~members.are_spheres[:, None])).any(axis=1)
    # The sphere that is copied may lie outside the view, unfitted. Its copy looks smaller than a pixel.
    found |= (
        is_aliased & (spectra.apparent_um(members.unknowns) < light.pixel_um) & (share < SHAPELESS_GHOST).any(axis=1)
    )
    for row in np.flatnonzero(members.outlined):
        found |= parts_of(spectra, members, int(row))
    return found
