"""The wetted volume: the part of the channel that is in view, less any obstacles in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import binary_erosion, distance_transform_edt
from scipy.spatial import ConvexHull, KDTree

from ....measures import UM3_PER_UL
from ..statistics import Estimate, numbered, starts
from ..steps import chosen, track_of
from .axis import Axis
from .occupancy import OUTLINE_TRACKS, Occupancy
from .section import Channel, Section

MOST_ROWS = 60_000
LEAST_ROWS = 3  # of a track; shorter ones are often false detections
TURNED = 10  # the log odds at which a channel with no flow along it is taken to lie at an angle to the frame
MAP_CELLS = 160
VOID_TRACKS = 40  # an empty disc is an obstacle if so many tracks cross nine in ten discs of its size
LEAST_VOID = 0.02  # of the channel; less is no surer than the patches that slow beads leave by a wall


@dataclass(frozen=True)
class Fluid:
    """The particles' positions, and the cross-section that they show."""

    occupancy: Occupancy
    section: Section

    @property
    def is_flat(self) -> bool:
        """Whether the particles have no depths to speak of, as in a table from 2D tracking."""
        return bool(np.ptp(self.occupancy.points_um[:, 1]) < 1e-6 and self.section.reach_um[1] < 0.01)

    def volume_ul(self, sections: list[Section]) -> Estimate:
        """Return the wetted volume in view for the first section. The others are its replicates."""
        if self.is_flat:
            return Estimate()
        first, *others = (self.occupancy.volume_um3(each) / UM3_PER_UL for each in sections[:25])
        wetted, error = self.wetted_share
        spread = np.sqrt(np.mean(np.square(np.nan_to_num(np.array(others) - first)))) if others else 0.0
        return Estimate(first * wetted, float(np.hypot(spread, first * error)))

    def holds(self, xyz_um: np.ndarray, section: Section) -> np.ndarray:
        """Mark the (n, 3) positions that lie in the fluid."""
        local_um, (obstacles, _, _) = self.occupancy.axis.local(xyz_um), self._obstacles
        extent_um = self.occupancy.extent_um[:2]
        cell = ((local_um[:, :2] - extent_um[:, 0]) / np.ptp(extent_um, axis=1) * MAP_CELLS).astype(int)
        is_inside = np.ones(len(xyz_um), bool)
        for normal, offset_um in zip(section.normals, section.offsets_um, strict=True):
            is_inside &= local_um[:, 1:] @ normal <= offset_um
        return is_inside & np.logical_not(obstacles[*cell.clip(0, MAP_CELLS - 1).T])

    @property
    def wetted_share(self) -> Estimate:
        """The share of the channel, seen from above, that obstacles leave to the fluid."""
        obstacles, footprint, error_cells = self._obstacles
        outline = np.logical_xor(obstacles, binary_erosion(obstacles))
        cells = max(int(footprint.sum()), 1)
        return Estimate(1 - int(obstacles.sum()) / cells, int(outline.sum()) * error_cells / cells)

    @cached_property
    def _obstacles(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Maps, from above, of the obstacles and of the channel, and the error of the obstacles' outline in cells."""
        occupancy, plan_um = self.occupancy, self.occupancy.local_um[:, :2]
        cell_um = np.ptp(occupancy.extent_um[:2], axis=1) / MAP_CELLS
        centres_um = (
            occupancy.extent_um[:2, 0] + (np.indices((MAP_CELLS, MAP_CELLS)).transpose(1, 2, 0) + 0.5) * cell_um
        )
        limits = occupancy.half_spaces(self.section)
        footprint = (centres_um @ limits[:, :2].T + limits[:, 2] * self.section.centre_um[1] + limits[:, 3] <= 0).all(2)
        if self.section.shape != "rectangle" or occupancy.tracks < 2 * VOID_TRACKS:
            return np.zeros_like(footprint), footprint, 0.0
        first, probes_um = starts(occupancy.track), plan_um[:: max(1, len(plan_um) // 24)] @ [1, 1j]
        approaches_um = [np.minimum.reduceat(abs(plan_um @ [1, 1j] - probe), first) for probe in probes_um]
        radius_um = max(float(np.quantile(np.sort(approaches_um)[:, VOID_TRACKS], 0.9)), 2 * cell_um.max())

        is_empty = np.ones_like(footprint)
        is_empty[*((plan_um - occupancy.extent_um[:2, 0]) / cell_um).astype(int).clip(0, MAP_CELLS - 1).T] = False
        # In a corner of the view only a part of a disc can be seen, so there the disc must be larger.
        margin_um = _distance_um(np.pad(footprint, 1), cell_um)[1:-1, 1:-1]
        maybe = footprint & (_distance_um(is_empty, cell_um) > radius_um - cell_um.max())
        is_centre = np.zeros_like(footprint)
        gaps_um = KDTree(plan_um).query(centres_um[maybe])[0] if maybe.any() else np.empty(0)
        is_centre[maybe] = gaps_um > np.maximum(radius_um, 2 * radius_um - margin_um[maybe])
        if not is_centre.any():
            return is_centre, footprint, 0.0
        # The nearest tracks pass an obstacle at about a twelfth of that radius, by chance.
        obstacles = footprint & (_distance_um(~is_centre, cell_um) < radius_um * 11 / 12 + cell_um.mean() / 2)
        return obstacles & (obstacles.sum() > LEAST_VOID * footprint.sum()), footprint, radius_um / 16 / cell_um.mean()


def find_fluid(
    rows: np.ndarray,
    bounds_um: np.ndarray,
    in_table: bool = False,
    axis: Axis | None = None,
    is_prism: bool = False,
    declared: Channel | None = None,
) -> Fluid:
    """Find the fluid from free rows, sorted by track. With no `axis`, the channel lies the way that makes it smallest.

    `bounds_um` and `in_table` are as for `Occupancy`. `is_prism` says that the section is the same throughout.
    """
    track = track_of(rows)
    is_long = np.bincount(track)[track] >= LEAST_ROWS
    if is_long.mean() > 0.5:
        rows, track = chosen(rows, is_long), track[is_long]
    stride = -(-len(rows) // MOST_ROWS)
    xyz_um, track = rows["xyz_um"][::stride].copy(), numbered(track[::stride])
    noise_um = np.sqrt(np.median(rows["variance"][::stride], axis=0))

    def along(axis: Axis) -> Fluid:
        occupancy = Occupancy(xyz_um, track, noise_um, axis, bounds_um, in_table)
        return Fluid(occupancy, occupancy.section(declared and declared.shape, is_prism))

    if axis:
        return along(axis)
    fluids = [along(Axis.through(xyz_um.mean(0), angle)) for angle in (0, np.pi / 2)]
    if (tracks := fluids[0].occupancy.tracks) >= OUTLINE_TRACKS:
        fluids.append(along(Axis.through(xyz_um.mean(0), _narrowest_rad(xyz_um[:, :2]))))
    costs = [tracks * np.log(each.occupancy.volume_um3(each.section)) for each in fluids]
    return fluids[int(np.nanargmin(np.add(costs, [0, 1, TURNED][: len(fluids)])))]


def _distance_um(is_set: np.ndarray, cell_um: np.ndarray) -> np.ndarray:
    """How far each cell of a map is from the nearest that is not set."""
    return np.asarray(distance_transform_edt(is_set, cell_um))


def _narrowest_rad(plan_um: np.ndarray) -> float:
    """The direction of the narrowest strip that holds all the points. One of its sides is a side of their hull."""
    hull = ConvexHull(plan_um, qhull_options="QJ")
    normals = hull.equations[:, :2]
    x, y = normals[np.argmin(np.ptp(plan_um[hull.vertices] @ normals.T, axis=0))]
    return float(np.arctan2(x, -y))
