"""The sums over steps from which the depth profile's fit and the diffusion coefficient follow."""

from typing import NamedTuple

import numpy as np

from .blocks import Steps

CLUSTER_STEPS = 16  # longer than a step's noise lasts, yet short enough to give a lone particle an error bar

MOTION = np.dtype(
    [
        ("time", "f8", 5),  # duration x depth⁰ to depth⁴
        ("shift", "f8", (3, 3)),  # depth⁰ to depth² x the shift on each axis
        ("depth_variance", "f8"),  # x duration
        ("persistence", "f8", (2, 2)),  # sideways shift x the shift two steps later, which shares no noise with it
        ("depth_persistence", "f8"),
        ("persistence_time2", "f8"),
    ]
)
SPREAD = np.dtype([("sideways", "f8", (2, 2)), ("depth", "f8"), ("time", "f8")])


class DepthScale(NamedTuple):
    """Depth in units that keep its powers near one."""

    centre_um: float
    half_um: float

    def scaled(self, z_um: np.ndarray) -> np.ndarray:
        return (z_um - self.centre_um) / self.half_um


def motion_records(steps: Steps, scale: DepthScale) -> np.ndarray:
    z, v = scale.scaled(steps.midpoint_um[:, 2]), steps.depth_variance / scale.half_um**2
    # Hermite polynomials are the unbiased powers of a depth with errors. Plain ones flatten a thin cell's profile.
    z2 = z * z
    powers = np.column_stack([np.ones_like(z), z, z2 - v, z * (z2 - 3 * v), z2 * (z2 - 6 * v) + 3 * v * v])
    records = np.zeros(len(z), MOTION)
    records["time"] = powers * steps.duration[:, None]
    records["shift"] = powers[:, :3, None] * steps.shift_um[:, None]
    records["depth_variance"] = v * steps.duration
    now = steps.followed(2)
    records["persistence"][now] = steps.shift_um[now, :2, None] * steps.shift_um[now + 2, None, :2]
    records["depth_persistence"][now] = steps.shift_um[now, 2] * steps.shift_um[now + 2, 2]
    records["persistence_time2"][now] = steps.duration[now] * steps.duration[now + 2]
    return records


def spread_records(steps: Steps) -> np.ndarray:
    """Localisation error and exposure blur change a squared step by just minus twice the product of successive ones."""
    now = steps.followed(1)
    first, second = steps.shift_um[now, :, None], steps.shift_um[now + 1, :, None]
    spread_um2 = (first * first.mT + second * second.mT) / 2 + 2 * first * second.mT
    records = np.zeros(len(steps.time), SPREAD)
    records["sideways"][now], records["depth"][now] = spread_um2[:, :2, :2], spread_um2[:, 2, 2]
    records["time"][now] = (steps.duration[now] + steps.duration[now + 1]) / 2
    return records


def clusters(steps: Steps) -> np.ndarray:
    return steps.track + np.arange(len(steps.track)) // CLUSTER_STEPS
