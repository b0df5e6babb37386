"""A channel's cross-section, as a convex polygon, and what a profile of speed gives on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.polynomial.legendre import leggauss

from .....rig import HoloflowError

Shape = Literal["slot", "pipe", "rectangle", "other"]
Speed = Callable[[np.ndarray], np.ndarray]  # at (n, 2) points across and in depth; it returns (n,) or (n, m)

ELLIPSE_SIDES = 128
WALL_POINTS = 64
AT_REST = 0.15  # a side where the speed has fallen below this share of the peak is at a wall
NEAR, FAR = 3, 1  # the sides of a rectangle that face lower and higher z


@dataclass(frozen=True)
class Channel:
    """A channel as the user declares it. Its place and direction are found from the particles, as are sizes left out.

    `shape` is "slot", "pipe" or "rectangle". The depth is along z. A pipe's is its diameter, and a slot has no width.
    """

    shape: Shape
    depth_um: float | None = None
    width_um: float | None = None

    def __post_init__(self) -> None:
        if self.shape not in get_args(Shape)[:3]:
            raise HoloflowError(f"A channel is a slot, a pipe or a rectangle, not {self.shape!r}")
        if any(size is not None and not 0 < size < np.inf for size in (self.depth_um, self.width_um)):
            raise HoloflowError("The channel's depth and width must be positive lengths in µm")
        if self.shape == "slot" and self.width_um:
            raise HoloflowError("A slot is wider than the view and has no width: declare a rectangle")


class Readings(NamedTuple):
    """A profile, read off on a section. Any further axis is that of the speed's values."""

    speeds: np.ndarray  # all over the section
    flow_rate: np.ndarray  # in µm³ per unit of time
    wall_speeds: np.ndarray  # along the walls
    wall_shear_rates: np.ndarray  # positive where the speed rises away from the wall


@dataclass(frozen=True)
class Section:
    """The points p, across and in depth, with normal · p ≤ offset for each of k sides. The sides run anticlockwise."""

    shape: Shape
    normals: np.ndarray  # (k, 2)
    offsets_um: np.ndarray
    is_wall: np.ndarray  # a side that is none is only where the view ends
    errors_um: np.ndarray

    @classmethod
    def rectangle(cls, centre_um: np.ndarray, half_um: np.ndarray, roll_rad: float = 0.0) -> Self:
        """Return four walls, at these half width and half depth from the centre, turned about the channel's axis."""
        angle = roll_rad + np.arange(4) * np.pi / 2
        normals = np.column_stack([np.cos(angle), np.sin(angle)])
        return cls("rectangle", normals, normals @ centre_um + np.tile(half_um, 2), np.ones(4, bool), np.zeros(4))

    @classmethod
    def ellipse(cls, centre_um: np.ndarray, half_um: np.ndarray) -> Self:
        """Return a polygon whose sides touch the ellipse. Its area is 0.02% larger."""
        angle = np.arange(ELLIPSE_SIDES) * 2 * np.pi / ELLIPSE_SIDES
        slopes = np.column_stack([np.cos(angle), np.sin(angle)]) / half_um
        reach_um = 1 / np.linalg.norm(slopes, axis=1)
        normals = slopes * reach_um[:, None]
        return cls("pipe", normals, normals @ centre_um + reach_um, np.ones(len(angle), bool), np.zeros(len(angle)))

    @property
    def is_closed(self) -> bool:
        """Whether walls are known on all sides."""
        return bool(self.is_wall.all())

    @property
    def name(self) -> Shape:
        """The shape in a word. A rectangle that lacks a side wall is a slot."""
        return "slot" if self.shape == "rectangle" and not self.is_wall[::2].all() else self.shape

    @cached_property
    def corners_um(self) -> np.ndarray:
        """The (k, 2) points at which each side begins."""
        lines = np.stack([np.roll(self.normals, 1, 0), self.normals], axis=1)
        offsets_um = np.column_stack([np.roll(self.offsets_um, 1), self.offsets_um])
        return np.linalg.solve(lines, offsets_um[..., None])[..., 0]

    @cached_property
    def centre_um(self) -> np.ndarray:
        """The mean of the corners."""
        return self.corners_um.mean(0)

    @cached_property
    def reach_um(self) -> np.ndarray:
        """How far each side is from the centre."""
        return self.offsets_um - self.normals @ self.centre_um

    @property
    def area_um2(self) -> float:
        """The area within the sides."""
        return float(np.linalg.norm(np.roll(self.corners_um, -1, 0) - self.corners_um, axis=1) @ self.reach_um / 2)

    def chord(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """Return where the line through the centre along an axis (0 across, 1 in depth) ends, and at which sides."""
        rate = self.normals[:, axis] / self.reach_um
        sides = np.array([rate.argmin(), rate.argmax()])
        return self.centre_um[axis] + 1 / rate[sides], sides

    def gauge(self, points_um: np.ndarray) -> np.ndarray:
        """Return the factor by which the section must be scaled about its centre to reach each of (n, 2) points."""
        return ((points_um - self.centre_um) @ (self.normals.T / self.reach_um)).max(1)

    def scaled(self, factor: float, error: float = 0.0) -> Self:
        """Return the section scaled about its centre by a factor with this standard error."""
        reach_um = self.reach_um
        return replace(self, offsets_um=self.offsets_um + (factor - 1) * reach_um, errors_um=error * reach_um)

    def moved(self, side: int, offset_um: float, error_um: float = 0.0, is_wall: bool = True) -> Self:
        """Return the section with one side at another offset."""
        changed = {"offsets_um": offset_um, "errors_um": error_um, "is_wall": is_wall}
        is_side = np.arange(len(self.normals)) == side
        return replace(self, **{name: np.where(is_side, value, getattr(self, name)) for name, value in changed.items()})

    def perturbed(self, rng: np.random.Generator) -> Self:
        """Return a random draw within the errors. A rectangle's sides err one by one, and other shapes in size."""
        draws = rng.normal(size=4 if self.shape == "rectangle" else 1)
        return replace(self, offsets_um=self.offsets_um + self.errors_um * draws)

    def declared(self, channel: Channel | None) -> Self:
        """Return the section about the same centre, with the walls and the sizes that the user has declared."""
        if not channel:
            return self
        width_um = channel.width_um or (channel.depth_um if channel.shape == "pipe" else None)
        if self.shape == "pipe" or (channel.shape == "pipe" and channel.depth_um):
            found_um = [np.ptp(self.chord(axis)[0]) for axis in range(2)]
            size_um = np.array([width_um or found_um[0], channel.depth_um or found_um[1]])
            return self.ellipse(self.centre_um, size_um / 2)
        # Where only one of two opposite walls was found, it stays and the other moves.
        share = 1 + np.roll(self.is_wall, 2).astype(int) - self.is_wall
        change_um = np.nan_to_num(np.tile([width_um or np.nan, channel.depth_um or np.nan], 2) / 2 - self.reach_um)
        is_wall = np.tile([channel.shape == "rectangle", True], 2)
        return replace(self, offsets_um=self.offsets_um + share * change_um, is_wall=is_wall)

    def with_walls_of(self, speed: Speed) -> Self:
        """Return the section with a wall also at each side where the speed falls to about zero."""
        inside_um, _, rim_um = self._nodes()
        at_rim = abs(speed(rim_um.reshape(-1, 2))).reshape(rim_um.shape[:2]).mean(1)
        return replace(self, is_wall=self.is_wall | (at_rim < AT_REST * abs(speed(inside_um)).max()))

    def read(self, speed: Speed) -> Readings:
        """Read off a profile's speeds, its flow rate, and its slope at the walls."""
        inside_um, areas_um2, rim_um = self._nodes()
        wall_um, nudge_um = rim_um[self.is_wall].reshape(-1, 2), 1e-5 * self.reach_um.min()
        inwards_um = -nudge_um * np.repeat(self.normals[self.is_wall], rim_um.shape[1], axis=0)
        points_um = [inside_um, self.centre_um[None], rim_um.reshape(-1, 2), wall_um, wall_um + inwards_um]
        values = speed(np.vstack(points_um))
        speeds, at_wall, near_wall = np.split(values, len(values) - np.array([2, 1]) * len(wall_um))
        return Readings(speeds, areas_um2 @ values[: len(inside_um)], at_wall, (near_wall - at_wall) / nudge_um)

    def _nodes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Gauss points on the triangles from the centre to each side, their areas, and (k, m, 2) points on the rim."""
        corners_um, centre_um = self.corners_um, self.centre_um
        (along, share), (outwards, ring) = _gauss(WALL_POINTS // len(corners_um) | 1), _gauss(10)
        sides_um = np.roll(corners_um, -1, 0) - corners_um
        rim_um = corners_um[:, None] + along[:, None] * sides_um[:, None]
        inside_um = centre_um + np.multiply.outer(outwards, rim_um - centre_um)
        areas_um2 = np.einsum("r,k,m->rkm", ring * outwards, np.linalg.norm(sides_um, axis=1) * self.reach_um, share)
        return inside_um.reshape(-1, 2), areas_um2.ravel(), rim_um


@cache
def _gauss(count: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = leggauss(count)
    return (nodes + 1) / 2, weights / 2
