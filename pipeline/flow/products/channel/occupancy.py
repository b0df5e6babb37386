"""Where the particles go: the cross-section that they fill, and its volume within the field of view."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.spatial import ConvexHull, HalfspaceIntersection, KDTree

from ..statistics import independent_count, numbered, starts
from .axis import Axis
from .edges import STRAY_GAP, Edge, upper_edge
from .section import FAR, NEAR, Section, Shape

LEAST_TRACKS = 10  # fewer leave much of any volume empty by chance
SLIP_GAP = 9  # in spacings of independent particles, as STRAY_GAP: chance leaves it once in ten thousand times
UNLIKE = 40  # in the same spacings: two walls differ beyond doubt, even if the same beads come round again
FOLDS = 8
OUTLINE_TRACKS = 40  # the fewest that can show a shape


class Occupancy:
    """The (n, 3) positions of tracked particles, sorted by track, in a channel's coordinates.

    `bounds_um` is the (3, 2) view. A table does not tell its view, so there it is only a limit that the user has set,
    and the view ends sideways where the particles do.
    """

    def __init__(
        self,
        xyz_um: np.ndarray,
        track: np.ndarray,
        noise_um: np.ndarray,
        axis: Axis,
        bounds_um: np.ndarray,
        in_table: bool,
    ) -> None:
        self.axis, self.track, self.local_um, self._in_table = axis, track, axis.local(xyz_um), in_table
        self.points_um, self._noise_um = self.local_um[:, 1:], noise_um[1:]
        self.tracks = independent_count(track)
        normals = np.vstack([np.eye(3), -np.eye(3)])
        offsets_um = np.append(bounds_um[:, 1], -bounds_um[:, 0])
        if in_table:  # its frame may be turned, as when the user has rotated the coordinates
            normals = np.vstack([normals, axis.directions[0], -axis.directions[0]])
            ends_um = [self._end_um(xyz_um @ way, abs(way) @ noise_um, abs(way[2]) == 1) for way in normals]
            offsets_um = np.minimum(np.append(offsets_um, [np.inf, np.inf]), ends_um)
        inside_um = np.clip(xyz_um.mean(0), bounds_um[:, 0] + 1e-4, bounds_um[:, 1] - 1e-4)
        self._inside_um = axis.local(inside_um)
        turned = normals @ axis.directions.T
        self._view = np.column_stack([turned, normals @ inside_um - offsets_um - turned @ self._inside_um])
        corners_um = HalfspaceIntersection(self._view, self._inside_um).intersections
        self.extent_um = np.column_stack([corners_um.min(0), corners_um.max(0)])

    def half_spaces(self, section: Section) -> np.ndarray:
        """Return rows of a normal n and a number c, such that n · p + c ≤ 0 holds in the part of a channel in view."""
        sides = np.column_stack([np.zeros(len(section.normals)), section.normals, -section.offsets_um])
        return np.vstack([self._view, sides])

    def holds_centre(self, section: Section) -> bool:
        """Whether the particles' mean position lies within the section."""
        return bool((section.normals @ self._inside_um[1:] < section.offsets_um - 1e-5).all())

    def volume_um3(self, section: Section) -> float:
        """Return the volume of the part of a channel that is in view, or NaN if there is none."""
        limits = self.half_spaces(section)
        points_um = self._inside_um, np.append(self._inside_um[0], section.centre_um)
        inside_um = next((each for each in points_um if (limits @ np.append(each, 1) < -1e-5).all()), None)
        if inside_um is None:
            return np.nan
        corners_um = HalfspaceIntersection(limits, inside_um).intersections
        size_um = np.ptp(corners_um, axis=0)  # Qhull is most exact on a body of unit size
        return float(ConvexHull((corners_um - inside_um) / size_um, qhull_options="QJ").volume * size_um.prod())

    def section(self, shape: Shape | None, is_prism: bool) -> Section:
        """Return the section of this shape, or else the simplest that no other beats by more than chance.

        Only a channel that `is_prism`, with a flow along it or none, can be given an outline of no set shape.
        """
        rectangle = self._rectangle()
        if shape in ("slot", "rectangle") or self.tracks < (LEAST_TRACKS if shape else OUTLINE_TRACKS):
            return rectangle
        if (rectangle.reach_um[:2] < self._noise_um + 0.01).any():  # too thin to have a shape
            return rectangle
        points_um, track = self._outline_points(rectangle)
        ellipse = self._ellipse(points_um, rectangle)
        if shape == "pipe":
            return ellipse
        candidates = [rectangle, ellipse, *([self._hull(points_um, track, rectangle)] if is_prism else [])]
        # An ellipse that is not wholly in view only rounds off corners that are empty by chance.
        overhang_um = np.ptp(ellipse.corners_um, axis=0) - 1.15 * np.ptp(self.extent_um[1:], axis=1)
        hull_error = np.mean(candidates[-1].errors_um / candidates[-1].reach_um)
        doubts = [0, np.inf if (overhang_um > 0).any() else 0.02 + STRAY_GAP / self.tracks, 0.02 + 8 * hull_error]
        volumes = [self.volume_um3(each) * (1 + doubt) for each, doubt in zip(candidates, doubts, strict=False)]
        return candidates[int(np.nanargmin(volumes))]

    def corrected(self, section: Section, diameter_um: float) -> tuple[Section, np.ndarray]:
        """Move the walls at which a profile falls to zero to where the particles end, if those clearly differ.

        A particle's centre stays a radius from a wall, so a gap of up to `diameter_um` is no slip. Returns the section
        and which of its sides were moved.
        """
        if section.is_closed:
            reach_um, edge = section.reach_um.min(), self._size(section)
            size, error = np.sqrt(edge.value), edge.error / (2 * np.sqrt(edge.value))
            gap_um, roomy = (1 - size) * reach_um, section.scaled(size + diameter_um / reach_um)
            moves = self._differ(section, roomy, gap_um, diameter_um + 3 * error * reach_um, edge)
            return section.scaled(size, error) if moves else section, np.full(len(section.normals), moves)
        moved, fitted = np.zeros(4, bool), section
        for side in (NEAR, FAR):
            edge = self._edge(section.normals[side])
            gap_um, roomy = section.offsets_um[side] - edge.value, section.moved(side, edge.value + diameter_um)
            if self._differ(section, roomy, gap_um, diameter_um + 3 * edge.error, edge):
                section, moved[side] = section.moved(side, edge.value, edge.error), True
        if moved[NEAR] and moved[FAR]:  # walls that slip alike are placed best by the particles at both
            middle_um = (fitted.offsets_um[FAR] - fitted.offsets_um[NEAR]) / 2
            both = upper_edge(abs(self.points_um @ section.normals[FAR] - middle_um), self.track, self._noise_um[1])
            lopsided_um = abs(section.offsets_um[FAR] - section.offsets_um[NEAR] - 2 * middle_um)
            if lopsided_um < UNLIKE * both.value / both.tracks:
                section = section.moved(FAR, both.value + middle_um, both.error)
                section = section.moved(NEAR, both.value - middle_um, both.error)
        return section, moved

    def _differ(self, section: Section, roomy: Section, gap_um: float, allowed_um: float, edge: Edge) -> bool:
        """Particles beyond a zero flow backwards. A gap before it counts only as far as it is in view."""
        missing = edge.tracks * (self.volume_um3(section) / self.volume_um3(roomy) - 1)
        return bool(gap_um < -allowed_um or (gap_um > allowed_um and missing > SLIP_GAP))

    def _end_um(self, values_um: np.ndarray, noise_um: float, is_depth: bool) -> float:
        if self.tracks < LEAST_TRACKS:
            return values_um.max() + 1e-3
        if is_depth:  # far enough for the walls to stand out
            return values_um.max() + 2 * np.ptp(values_um) + 1e-3
        edge = upper_edge(values_um, self.track, noise_um)
        return max(edge.value, values_um.max() - 2 * noise_um) + 1e-3

    def _edge(self, normal: np.ndarray) -> Edge:
        return upper_edge(self.points_um @ normal, self.track, float(np.linalg.norm(normal * self._noise_um)))

    def _size(self, section: Section) -> Edge:
        """The square of the scale at which the section holds the particles. Their squared gauge is evenly spread."""
        noise = np.mean(np.linalg.norm(section.normals * self._noise_um, axis=1) / section.reach_um)
        return upper_edge(section.gauge(self.points_um) ** 2, self.track, 2 * float(noise))

    def _rectangle(self) -> Section:
        """The view, less what is empty for too long to be chance."""
        whole = Section.rectangle(self.extent_um[1:].mean(1), np.ptp(self.extent_um[1:], axis=1) / 2)
        section = whole = replace(whole, is_wall=np.zeros(4, bool))
        for side, normal in enumerate(whole.normals if self.tracks >= LEAST_TRACKS else ()):
            edge, values_um = self._edge(normal), self.points_um @ normal
            if self._in_table and side not in (NEAR, FAR):  # a side wall and the end of the view look alike
                end_um = max(edge.value + 1e-3, values_um.max() - 2 * self._noise_um[0])
                section = section.moved(side, min(end_um, whole.offsets_um[side]), edge.error, is_wall=False)
                continue
            empty = self.volume_um3(whole) / self.volume_um3(whole.moved(side, edge.value + 1e-3)) - 1
            is_clear = whole.offsets_um[side] - edge.value > 3 * edge.error
            if is_clear and empty * edge.tracks > STRAY_GAP and np.mean(values_um > edge.outermost) < empty / 5:
                section = section.moved(side, edge.value + 1e-3, edge.error)
        return section

    def _outline_points(self, rectangle: Section) -> tuple[np.ndarray, np.ndarray]:
        """Means over a few rows, which have less noise, and their tracks. Tracks far from all others are strays."""
        first = starts(self.track, np.arange(len(self.track)) // 8)
        points_um = np.add.reduceat(self.points_um, first) / np.diff(first, append=len(self.track))[:, None]
        track = numbered(self.track[first])
        means_um = np.column_stack([np.bincount(track, each) for each in points_um.T]) / np.bincount(track)[:, None]
        scaled = means_um / rectangle.reach_um[:2]
        distance = np.asarray(KDTree(scaled).query(scaled, 8)[0])[:, -1]
        kept = (distance <= 4 * np.quantile(distance, 0.75))[track] & (rectangle.gauge(points_um) < 1.05)
        jitter_um = np.random.default_rng(0).normal(0, 1e-6, (kept.sum(), 2))  # Qhull refuses points on a line
        return points_um[kept] + jitter_um, track[kept]

    def _ellipse(self, points_um: np.ndarray, rectangle: Section) -> Section:
        """The ellipse of least area around the points. Each of its parameters takes up one particle's share of it."""
        half_um, centre_um = rectangle.reach_um[:2], rectangle.centre_um
        outline = (points_um[ConvexHull(points_um).vertices] - centre_um) / half_um

        def area(p: np.ndarray) -> float:
            return np.square((outline - p[:2]) / np.exp([p[2], -p[2]])).sum(1).max()

        simplex = np.vstack([np.zeros(3), 0.05 * np.eye(3)])
        best = minimize(area, np.zeros(3), method="Nelder-Mead", options={"initial_simplex": simplex})
        half_um = half_um * np.exp([best.x[2], -best.x[2]]) * np.sqrt(best.fun)
        ellipse = Section.ellipse(centre_um + best.x[:2] * rectangle.reach_um[:2], half_um)
        size = self._size(ellipse)
        return ellipse.scaled(np.sqrt(size.value * (1 + 2 / size.tracks)), np.hypot(size.error, 1.5 / size.tracks) / 2)

    def _hull(self, points_um: np.ndarray, track: np.ndarray, rectangle: Section) -> Section:
        """The convex hull, enlarged by the share of held-out tracks that fall outside the hull of the others."""

        def around(some_um: np.ndarray) -> Section:
            lines = ConvexHull(some_um).equations
            lines = lines[np.argsort(np.arctan2(lines[:, 1], lines[:, 0]))]
            is_wall = rectangle.is_wall[np.argmax(lines[:, :2] @ rectangle.normals.T, axis=1)]
            return Section("other", lines[:, :2], -lines[:, 2], is_wall, np.zeros(len(lines)))

        hull, folds = around(points_um), [track % FOLDS == fold for fold in range(FOLDS)]
        outside = sum((around(points_um[~held]).gauge(points_um[held]) > 1).sum() for held in folds) / len(track)
        missing = min(outside * (1 - 1 / FOLDS) ** (2 / 3), 0.5)  # the share falls as this power of the count
        return hull.scaled(1 / np.sqrt(1 - missing), 0.7 * missing / np.sqrt(len(hull.normals)))
