"""The direction of the flow, and whether it has only one."""

from typing import Literal, NamedTuple, Self

import numpy as np

from ..motion import FlowField, persistence
from ..statistics import SIGNIFICANT, Estimate, ratio
from ..steps import Steps

# The most that a parallel flow may have across it, as a share of its mean squared speed. Depth is allowed more,
# as beads of different sizes settle at different speeds.
SIDEWAYS_FLOW, DEPTH_FLOW = 0.05**2, 0.2**2


class Axis(NamedTuple):
    """A channel's coordinates: along it, across it sideways, and across it in depth, which is z unless it is tilted."""

    origin_um: np.ndarray  # a point in the fluid
    directions: np.ndarray  # (3, 3): the three unit vectors, as rows

    @classmethod
    def through(cls, origin_um: np.ndarray, angle_rad: float, slope: float = 0.0) -> Self:
        """Return the axis at this angle from +x towards +y, which rises by `slope` in z."""
        along = np.array([np.cos(angle_rad), np.sin(angle_rad), slope]) / np.hypot(1, slope)
        across = np.array([-np.sin(angle_rad), np.cos(angle_rad), 0])
        return cls(origin_um, np.array([along, across, np.cross(along, across)]))

    def local(self, xyz_um: np.ndarray) -> np.ndarray:
        """Return (n, 3) positions in these coordinates. The origin keeps its z."""
        return (xyz_um - self.origin_um) @ self.directions.T + [0, 0, self.origin_um[2]]

    def local_steps(self, steps: Steps) -> Steps:
        """Return the steps in these coordinates."""
        return steps._replace(midpoint_um=self.local(steps.midpoint_um), shift_um=steps.shift_um @ self.directions.T)


class Direction(NamedTuple):
    """Whether the particles move together, and along which axis they move most."""

    kind: Literal["still", "parallel", "mixed"]
    axis: Axis
    angle_deg: Estimate


def find_direction(steps: Steps, field: FlowField) -> Direction:
    """Find the principal axis of the flow, which an oscillation with no mean has too."""
    flow, velocity = field.velocity(steps.midpoint_um), steps.velocity
    has_mean = ratio((flow * steps.shift_um)[:, :2].sum(1), steps.duration, steps.stretches(8)).significant
    # Each step is weighed by a velocity that does not share its noise: the field's, or that of the next step but one.
    guide, now = flow if has_mean else np.zeros_like(flow), steps.followed(2)
    if not has_mean:
        guide[now] = velocity[now + 2]
    (xx, xy), (yx, yy) = guide[:, :2].T @ steps.shift_um[:, :2]
    angle_rad = np.arctan2(xy + yx, xx - yy) / 2
    if has_mean and steps.shift_um.sum(0)[:2] @ [np.cos(angle_rad), np.sin(angle_rad)] < 0:
        angle_rad -= np.copysign(np.pi, angle_rad)

    origin_um = steps.midpoint_um.mean(0)
    along, across, up = Axis.through(origin_um, angle_rad).directions
    weight, along_um = guide @ along, steps.shift_um @ along
    turn = ratio(weight * (steps.shift_um @ across), weight * along_um, steps.track)
    # Settling is the same for fast beads and slow ones, whereas a tilt is in proportion to their speed.
    faster = weight - weight.mean()
    slope = ratio(faster * (steps.shift_um @ up), faster * along_um, steps.track)
    axis = Axis.through(origin_um, angle_rad, slope.value if slope.significant and field.varies else 0.0)

    lengthways = persistence(steps, axis.directions[0])
    energy = max(np.mean((flow @ along) ** 2), np.nan_to_num(lengthways.value))
    kind = "parallel" if has_mean or lengthways.value > SIGNIFICANT * lengthways.error else "still"
    settled = steps._replace(shift_um=steps.shift_um - np.outer(steps.duration, velocity.mean(0) * [0, 0, 1]))
    for way, share in zip(axis.directions[1:], (SIDEWAYS_FLOW, DEPTH_FLOW), strict=True):
        pattern = flow @ way - np.mean(flow @ way)
        steady = ratio(pattern * (steps.shift_um @ way), steps.duration, steps.track)
        # A fitted field agrees with its own noise in part, so it must pass the higher limit on either axis.
        limits = (persistence(settled, way), share), (steady, DEPTH_FLOW if field.varies else np.inf)
        if any(each.significant and each.value > limit * (energy + 1e-12) for each, limit in limits):
            kind = "mixed"
    return Direction(kind, axis, Estimate(float(np.degrees(angle_rad)), float(np.degrees(turn.error))))
