"""What kind of flow this is, and its direction, peak speed, flow rate and wall shear rate where it has them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial

from .moments import DepthScale
from .sums import LEAST_CLUSTERS, Estimate, Sums

CROSS_FLOW = 0.05  # the most that a parallel flow may have across it, as a share of its squared speed
MISFIT = 0.03  # the most by which a profile may depart from its parabola beyond noise, as a share of its speed
LEAST_LAYERS = 6  # with fewer, any profile is a parabola

Kind = Literal["unknown", "still", "mixed", "uniform", "shear", "parabolic", "parallel"]
NOTES: dict[Kind, str] = {
    "unknown": "There are too few steps to tell what kind of flow this is.",
    "still": "No sideways flow stands out from the noise.",
    "mixed": "The motion has no one direction, so it has no peak speed, flow rate or wall shear rate: see the field.",
    "uniform": "The speed is the same at all depths seen, so no wall shear rate can be given.",
    "shear": "The speed is linear in depth. Peak speed and flow rate are for the depths that particles fill.",
    "parabolic": "The profile is a parabola. The walls are where it falls to zero, and the flow rate is between them.",
    "parallel": "The profile is no line and no parabola between two walls, or too few depths were seen to tell. "
    "Peak speed and flow rate come from its layers, and no wall shear rate is given.",
}


@dataclass(frozen=True)
class Channel:
    kind: Kind
    quantities: dict[str, Estimate] = field(default_factory=dict)
    along: np.ndarray | None = None  # the flow's sideways unit vector
    shape: np.ndarray | None = None  # coefficients of the speed in scaled depth, where they describe it


def fit_channel(motion: Sums, scale: DepthScale, layers: pd.DataFrame, filled_um: np.ndarray) -> Channel:
    """`layers` is the depth profile, and `filled_um` the range of depths that hold particles."""
    if motion.clusters < LEAST_CLUSTERS:
        return Channel("unknown")
    along = _direction(motion.total)
    lengthways, crossways = (
        motion.estimate(lambda sums, way=way: way @ sums["persistence"] @ way / sums["persistence_time2"])
        for way in (along, across(along))
    )
    rolling = motion.estimate(depth_stirring)
    if any(each.significant and each.value > CROSS_FLOW * abs(lengthways.value) for each in (crossways, rolling)):
        return Channel("mixed")
    if not motion.estimate(lambda sums: np.sqrt(along @ _energy(sums) @ along)).significant:
        return Channel("mixed" if lengthways.significant and lengthways.value > 0 else "still")

    def of_profile(function: Callable[[np.ndarray], float], terms: int = 3) -> Estimate:
        return motion.estimate(lambda sums: function(_coefficients(sums, terms) @ along))

    turn = motion.estimate(lambda sums: np.degrees(np.arcsin(across(along) @ _direction(sums))))
    direction = {"direction_deg": Estimate(float(np.degrees(np.arctan2(along[1], along[0]))), turn.error)}
    ends = scale.scaled(filled_um)
    shape = _coefficients(motion.total, 3) @ along
    curved = of_profile(lambda c: c[2]).significant and abs(shape[2]) * np.ptp(ends) ** 2 / 4 > MISFIT * _most(
        shape, ends
    )
    if not _describes(shape, scale, layers, along, motion.total) or (curved and not _has_walls(shape, ends)):
        return Channel("parallel", direction | _from_layers(layers, along, filled_um), along)
    if curved:
        quantities = {
            "peak_speed_um_s": of_profile(_vertex),
            "flow_rate_um2_s": of_profile(lambda c: 2 / 3 * _vertex(c) * np.ptp(_roots(c)) * scale.half_um),
            "wall_shear_rate_per_s": of_profile(lambda c: -c[2] * np.ptp(_roots(c)) / scale.half_um),
            "near_wall_z_um": of_profile(lambda c: scale.centre_um + scale.half_um * _roots(c)[0]),
            "far_wall_z_um": of_profile(lambda c: scale.centre_um + scale.half_um * _roots(c)[1]),
        }
        return Channel("parabolic", direction | quantities, along, shape)
    shear = of_profile(lambda c: abs(c[1]) / scale.half_um, terms=2)
    terms = 2 if shear.significant else 1
    quantities = {
        "peak_speed_um_s": of_profile(lambda c: _most(c, ends), terms),
        "flow_rate_um2_s": of_profile(lambda c: (c[0] + c[1] * ends.mean()) * np.ptp(filled_um), terms),
        "wall_shear_rate_per_s": shear if shear.significant else Estimate(),
    }
    shape = _coefficients(motion.total, terms) @ along
    return Channel("shear" if shear.significant else "uniform", direction | quantities, along, shape)


def relative_speed(sums: np.void, along: np.ndarray, shape: np.ndarray) -> float:
    """How many times `shape` the flow in `sums` is, whichever depths its particles happened to be at."""
    return shape @ sums["shift"][:, :2] @ along / (shape @ _gram(sums) @ shape)


def depth_stirring(sums: np.void) -> float:
    """The variance of the flow along z, which even settling does not add to."""
    return sums["depth_persistence"] / sums["persistence_time2"] - (sums["shift"][0, 2] / sums["time"][0]) ** 2


def across(along: np.ndarray) -> np.ndarray:
    return np.array([-along[1], along[0]])


def speed_of(layers: pd.DataFrame, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each layer's velocity in a sideways direction, and its error. The two axes' errors add as if fully correlated."""
    velocity, error = (layers[[f"vx{kind}_um_s", f"vy{kind}_um_s"]].to_numpy() for kind in ("", "_error"))
    return velocity @ along, error @ abs(along)


def _gram(sums: np.void) -> np.ndarray:
    return sums["time"][np.add.outer(range(3), range(3))]


def _coefficients(sums: np.void, terms: int) -> np.ndarray:
    """Least squares on single steps, so that no depth bin flattens the profile: (power of depth, sideways axis)."""
    fit = np.zeros((3, 2))
    fit[:terms] = np.linalg.lstsq(_gram(sums)[:terms, :terms], sums["shift"][:terms, :2], rcond=1e-13)[0]
    return fit


def _energy(sums: np.void) -> np.ndarray:
    """The mean outer product of the fitted sideways velocity with itself."""
    fit = _coefficients(sums, 3)
    mean = sums["shift"][0, :2] / sums["time"][0]
    energy = fit.T @ sums["shift"][:, :2] / sums["time"][0]
    return energy if np.trace(energy) >= mean @ mean else np.outer(mean, mean)  # depths that differ only by error


def _direction(sums: np.void) -> np.ndarray:
    """The principal axis, which a flow with no net transport has too, pointing the way that most particles go."""
    (xx, xy), (_, yy) = _energy(sums)
    angle = np.arctan2(2 * xy, xx - yy) / 2
    axis = np.array([np.cos(angle), np.sin(angle)])
    return axis if axis @ sums["shift"][0, :2] >= 0 else -axis


def _vertex(c: np.ndarray) -> float:
    return c[0] - c[1] ** 2 / (4 * c[2])


def _roots(c: np.ndarray) -> np.ndarray:
    return -c[1] / (2 * c[2]) + np.array([-1, 1]) * np.sqrt(-_vertex(c) / c[2])


def _most(c: np.ndarray, ends: np.ndarray) -> float:
    return abs(Polynomial(c)(np.append(ends, ends.mean()))).max()


def _has_walls(shape: np.ndarray, ends: np.ndarray) -> bool:
    """Whether the parabola peaks among the particles, and has none far beyond its zeros, as a backflow would."""
    peaks_inside = shape[2] < 0 and ends[0] < -shape[1] / (2 * shape[2]) < ends[1]
    return peaks_inside and Polynomial(shape)(ends).min() > -0.25 * _vertex(shape)


def _describes(shape: np.ndarray, scale: DepthScale, layers: pd.DataFrame, along: np.ndarray, sums: np.void) -> bool:
    layers = layers.dropna()
    if len(layers) < LEAST_LAYERS:
        return False
    speed, error = speed_of(layers, along)
    depth, fit = scale.scaled(layers["mean_z_um"].to_numpy()), Polynomial(shape)
    blur = fit.deriv()(depth) ** 2 * sums["depth_variance"] / sums["time"][0]  # depth errors smear the layers
    weight = layers["steps"].to_numpy()
    return bool(weight @ (speed - fit(depth)) ** 2 < weight @ (MISFIT**2 * speed**2 + 3 * error**2 + blur / 2))


def _from_layers(layers: pd.DataFrame, along: np.ndarray, filled_um: np.ndarray) -> dict[str, Estimate]:
    layers = layers.dropna(subset="mean_z_um")
    speed, error = speed_of(layers, along)
    z_um = layers["mean_z_um"].to_numpy()
    thickness_um = np.diff(np.clip([-np.inf, *(z_um[1:] + z_um[:-1]) / 2, np.inf], *filled_um))
    peak = np.argmax(abs(speed))
    return {
        "peak_speed_um_s": Estimate(float(abs(speed[peak])), float(error[peak])),
        "flow_rate_um2_s": Estimate(float(speed @ thickness_um), float(np.linalg.norm(error * thickness_um))),
    }
