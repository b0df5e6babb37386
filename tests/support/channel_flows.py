"""Exact tracks in channels with known answers, seen through a camera's view. They share no code with the analysis."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.interpolate import RectBivariateSpline
from scipy.sparse import diags_array, kronsum
from scipy.sparse.linalg import spsolve

from holoflow.pipeline.flow.products import FlowAnalysis, FlowReport
from holoflow.rig import Detections
from tests.support.point_flows import RATE_HZ, Sighting, as_detections

VIEW_UM = np.array([(0, 160), (0, 160), (0, 150)], float)
CENTRE_UM = VIEW_UM.mean(1)
PEAK, HALF_UM, DIFFUSION = 150.0, 40.0, 0.43
ERROR_UM = np.array([0.03, 0.03, 0.2])
UL_MIN = 60e-9


@dataclass(frozen=True)
class Tracers:
    """Beads that arrive at random in a straight channel through the middle of the view.

    `speed` and `holds` take positions across the channel and in depth, from its axis, and `speed` the time too.
    """

    speed: Callable
    holds: Callable
    truth: dict[str, float] = field(default_factory=dict)
    per_um3: float = 2e-4
    angle_deg: float = 0
    tilt_deg: float = 0
    diffusion: float = DIFFUSION

    def frames(self, count: int, seed: int = 0) -> Iterator[Detections]:
        rng, step_s = np.random.default_rng(seed), 1 / RATE_HZ
        half_um = np.array([120 + PEAK * count * step_s, 120, 60])  # so long that no bead comes round again
        local = rng.uniform(-half_um, half_um, (rng.poisson(self.per_um3 * 8 * half_um.prod()), 3))
        local = local[self.holds(*local[:, 1:].T)]
        along = np.append(
            np.cos(np.radians(self.tilt_deg)) * np.array([np.cos(a := np.radians(self.angle_deg)), np.sin(a)]),
            np.sin(np.radians(self.tilt_deg)),
        )
        across = np.array([-np.sin(a), np.cos(a), 0])
        for frame in range(count):
            xyz_um = CENTRE_UM + local @ [along, across, np.cross(along, across)]
            seen = np.flatnonzero(((xyz_um > VIEW_UM[:, 0]) & (xyz_um < VIEW_UM[:, 1])).all(1))
            error_um = np.tile(ERROR_UM, (len(seen), 1))
            yield as_detections(Sighting(frame, rng.normal(xyz_um[seen], error_um), error_um, seen))
            kicked = rng.normal(local, np.sqrt(2 * self.diffusion * step_s))
            kicked = np.where(self.holds(*kicked[:, 1:].T)[:, None], kicked, local)
            kicked[:, 0] += self.speed(*(local + kicked)[:, 1:].T / 2, (frame + 0.5) * step_s) * step_s
            local = kicked

    def report(self, count: int = 40, seed: int = 0, **options) -> FlowReport:
        analysis = FlowAnalysis(VIEW_UM, **options)
        for found in self.frames(count, seed):
            analysis.add(found)
        return analysis.report()


def between_plates(_, deep):
    return abs(deep) < HALF_UM


def slot(power: float = 2, slip: float = 0) -> Tracers:
    """`slip` is the speed at the walls, as a share of the peak."""
    truth = {
        "peak_speed_um_s": PEAK,
        "flow_rate_um2_s": 2 * HALF_UM * PEAK * (1 - (1 - slip) / (power + 1)),
        "wall_shear_rate_per_s": (1 - slip) * power * PEAK / HALF_UM,
        "near_wall_z_um": CENTRE_UM[2] - HALF_UM,
        "far_wall_z_um": CENTRE_UM[2] + HALF_UM,
    }
    return Tracers(
        lambda _, deep, __: PEAK * (1 - (1 - slip) * abs(deep / HALF_UM) ** power), between_plates, truth, 1e-4
    )


def pipe(aspect: float = 1) -> Tracers:
    def radius2(across, deep):
        return ((across / aspect) ** 2 + deep**2) / HALF_UM**2

    truth = {
        "peak_speed_um_s": PEAK,
        "flow_rate_ul_min": UL_MIN * np.pi * aspect * HALF_UM**2 * PEAK / 2,
        "wall_shear_rate_per_s": 2 * PEAK / HALF_UM / min(aspect, 1),
        "near_wall_z_um": CENTRE_UM[2] - HALF_UM,
    }
    return Tracers(lambda across, deep, _: PEAK * (1 - radius2(across, deep)), lambda *at: radius2(*at) < 1, truth)


def duct(half_depth_um: float = 25, roll_deg: float = 0) -> Tracers:
    """Its flow solves Poisson's equation by finite differences."""
    axes = [np.linspace(-half, half, 161) for half in (HALF_UM, half_depth_um)]
    second = [diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(159, 159)) / np.diff(each)[0] ** 2 for each in axes]
    grid = np.pad(spsolve(kronsum(second[1], second[0], "csc"), np.ones(159**2)).reshape(159, 159), 1)
    speed = RectBivariateSpline(*axes, PEAK * grid / grid.max())

    def turned(across, deep):
        place = (across + 1j * deep) * np.exp(-1j * np.radians(roll_deg))
        return place.real, place.imag

    truth = {
        "peak_speed_um_s": PEAK,
        "flow_rate_ul_min": UL_MIN * speed.integral(-HALF_UM, HALF_UM, -half_depth_um, half_depth_um),
        "wall_shear_rate_per_s": float(speed.ev(0, -half_depth_um, dy=1)),
    }
    return Tracers(
        lambda across, deep, _: speed.ev(*turned(across, deep)),
        lambda *at: ([HALF_UM, half_depth_um] > np.abs(turned(*at)).T).all(1),
        truth,
    )


def triangle() -> Tracers:
    """Equilateral. The speed is the product of the distances from its sides, whose inradius is 25 µm."""

    def distances(across, deep):
        return 1 - np.real(np.outer(np.exp(1j * np.radians([90, 210, 330])), across + 1j * deep)) / 25

    truth = {
        "peak_speed_um_s": PEAK,
        "flow_rate_ul_min": UL_MIN * 9 / 20 * PEAK * 3 * np.sqrt(3) * 25**2,
        "wall_shear_rate_per_s": 9 / 4 * PEAK / 25,
    }
    return Tracers(lambda *at: PEAK * distances(*at[:2]).prod(0), lambda *at: (distances(*at) > 0).all(0), truth, 6e-4)


def womersley_swing(deep, time, frequency_hz: float = 2.1):
    """The oscillating part of the flow between plates, at a Womersley number of 4."""
    k = 4 * np.sqrt(1j)
    return (
        0.6 * PEAK * np.real((1 - np.cosh(k * deep / HALF_UM) / np.cosh(k)) * np.exp(2j * np.pi * frequency_hz * time))
    )


def womersley() -> Tracers:
    steady = slot()
    truth = steady.truth | {"frequency_hz": 2.1}
    return Tracers(lambda *at: steady.speed(*at) + womersley_swing(*at[1:]), between_plates, truth, 1e-4)


def swimmers(
    count: int, speed: float, tumble_rate: float, seed: int = 0, flow: Callable = lambda _: 0
) -> Iterator[Detections]:
    """Run-and-tumble swimmers, in a fluid that repeats with the view. `flow` gives the velocity at (n, 3) positions."""
    rng, size_um = np.random.default_rng(seed), np.ptp(VIEW_UM, axis=1)
    xyz_um, heading = rng.uniform(0, size_um, (rng.poisson(100), 3)), rng.normal(size=(200, 3))
    heading, error_um = heading[: len(xyz_um)], np.tile(ERROR_UM, (len(xyz_um), 1))
    for frame in range(count):
        number = np.arange(len(xyz_um)) + 1000 * ((xyz_um // size_um + 50) @ [1, 100, 10_000]).astype(int)
        yield as_detections(Sighting(frame, rng.normal(xyz_um % size_um, error_um), error_um, number))
        for _ in range(4):
            tumbles = rng.random(len(xyz_um)) < tumble_rate / RATE_HZ / 4
            heading[tumbles] = rng.normal(size=(tumbles.sum(), 3))
            velocity = speed * heading / np.linalg.norm(heading, axis=1, keepdims=True) + flow(xyz_um % size_um)
            xyz_um = rng.normal(xyz_um + velocity / RATE_HZ / 4, np.sqrt(2 * DIFFUSION / RATE_HZ / 4))
