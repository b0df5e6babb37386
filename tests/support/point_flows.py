"""Detections of beads in known flows, with no holograms: input for the tracker's benchmarks and tests."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from holoflow.pipeline.flow import Tracker
from holoflow.rig import ERROR, PARTICLE, POSITION, VELOCITY, Detections

Flow = Callable[[np.ndarray, float], np.ndarray]  # µm a frame, at (n, 3) positions in µm and a frame number
RATE_HZ = 30
SUBSTEPS = 4


def poiseuille(peak: float, walls_um: tuple[float, float] = (0, 500), heading_deg: float = 0) -> Flow:
    return layered(lambda depth: 4 * peak * depth * (1 - depth), walls_um, heading_deg)


def shear(peak: float, heading_deg: float = 30) -> Flow:
    return layered(lambda depth: peak * depth, (0, 500), heading_deg)


def layered(speed: Callable, walls_um: tuple[float, float] = (0, 500), heading_deg: float = 0) -> Flow:
    """Parallel flow, whose `speed` depends on the depth as a share of the way from wall to wall."""
    heading = np.array([np.cos(np.radians(heading_deg)), np.sin(np.radians(heading_deg)), 0])
    return lambda xyz_um, _: np.outer(speed((xyz_um[:, 2] - walls_um[0]) / np.ptp(walls_um)), heading)


def vortex(peak: float, core_um: float = 50, centre_um: float = 88.5) -> Flow:
    """A Lamb-Oseen vortex about the optical axis."""

    def velocity(xyz_um: np.ndarray, _: float) -> np.ndarray:
        x, y = (xyz_um[:, :2] - centre_um).T / core_um
        turning = peak / 0.638 * -np.expm1(-(x * x + y * y)) / (x * x + y * y + 1e-12)
        return np.column_stack([-y * turning, x * turning, 0 * x])

    return velocity


def taylor_green(peak: float, period_um: float = 277) -> Flow:
    """Vortices that repeat as a `Suspension` does, with one at the middle of its view."""

    def velocity(xyz_um: np.ndarray, _: float) -> np.ndarray:
        x, y = 2 * np.pi * (xyz_um[:, :2] - 88.5).T / period_um
        return peak * np.column_stack([-np.cos(x) * np.sin(y), np.sin(x) * np.cos(y), 0 * x])

    return velocity


STILL = poiseuille(0)


class Sighting(NamedTuple):
    frame: int
    xyz_um: np.ndarray
    error_um: np.ndarray
    bead: np.ndarray  # -1 for a false detection


@dataclass(frozen=True)
class Suspension:
    flow: Flow = STILL
    beads: int = 500  # in view
    width_um: float = 177
    walls_um: tuple[float, float] = (0, 500)
    margin_um: float = 50  # around the view; a bead that leaves it comes back on the other side as a new one
    step_um: float = 0.17  # Brownian, on each axis in one frame
    error_um: tuple[float, float] = (0.02, 0.05)  # the range sideways; ten times that in depth
    faults: float = 0.01  # the share of beads missed, and of detections that are false
    stuck: int = 0  # beads on the walls
    blurred: bool = False  # whether the exposure lasts the whole frame
    seed: int = 0

    def frames(self, count: int, lost: Iterable[int] = ()) -> Iterator[Sighting]:
        rng = np.random.default_rng(self.seed)
        near_um, far_um = self.walls_um
        period_um = self.width_um + 2 * self.margin_um
        total = round(self.beads * (period_um / self.width_um) ** 2)
        xyz_um = rng.uniform([0, 0, near_um], [period_um, period_um, far_um], (total, 3))
        xyz_um[:, :2] -= self.margin_um
        stuck_um = self._anywhere(self.stuck, rng)
        stuck_um[:, 2] = rng.choice(self.walls_um, self.stuck)
        bead = np.arange(total) + self.stuck
        for frame in range(count):
            path_um = []
            for time in frame + (np.arange(SUBSTEPS) + 0.5) / SUBSTEPS:
                path_um.append(xyz_um)
                halfway_um = xyz_um + self.flow(xyz_um, time) / (2 * SUBSTEPS)
                xyz_um = xyz_um + self.flow(halfway_um, time) / SUBSTEPS
                xyz_um += rng.normal(0, self.step_um / np.sqrt(SUBSTEPS), xyz_um.shape)
                xyz_um[:, 2] = far_um - abs(far_um - near_um - abs(xyz_um[:, 2] - near_um))  # walls reflect
            if frame not in lost:
                seen_um = np.mean(path_um, axis=0) if self.blurred else path_um[0]
                yield self._sighting(frame, np.vstack([stuck_um, seen_um]), np.append(range(self.stuck), bead), rng)
            laps = (xyz_um[:, :2] + self.margin_um) // period_um
            xyz_um[:, :2] -= laps * period_um
            bead = bead + total * laps.any(1)

    def _sighting(self, frame: int, xyz_um: np.ndarray, bead: np.ndarray, rng: np.random.Generator) -> Sighting:
        seen = (abs(xyz_um[:, :2] / self.width_um - 0.5) < 0.5).all(1) & (rng.random(len(bead)) >= self.faults)
        false = rng.binomial(self.beads, self.faults)
        xyz_um, bead = np.vstack([xyz_um[seen], self._anywhere(false, rng)]), np.append(bead[seen], [-1] * false)
        error_um = np.outer(rng.uniform(*self.error_um, len(bead)), [1, 1, 10])
        order = rng.permutation(len(bead))
        return Sighting(frame, rng.normal(xyz_um, error_um)[order], error_um[order], bead[order].astype(int))

    def _anywhere(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform([0, 0, self.walls_um[0]], [self.width_um, self.width_um, self.walls_um[1]], (count, 3))


def tracked(frames: Iterable[Sighting], timed: bool = True) -> Iterator[Detections]:
    tracker = Tracker()
    for seen in frames:
        time = seen.frame / RATE_HZ if timed else seen.frame
        particle, velocity = tracker.update(time, seen.xyz_um, seen.error_um)
        yield as_detections(seen._replace(bead=particle), velocity, timed)


def as_detections(seen: Sighting, velocity: np.ndarray | float = np.nan, timed: bool = True) -> Detections:
    """With each bead's number as its track's."""
    particles = np.zeros(len(seen.bead), PARTICLE)
    particles["particle"] = seen.bead
    columns = np.hstack(np.broadcast_arrays(seen.xyz_um, seen.error_um, velocity)).T
    for name, column in zip((*POSITION, *ERROR, *VELOCITY), columns, strict=True):
        particles[name] = column
    return Detections(seen.frame, seen.frame / RATE_HZ if timed else None, particles, 1.0)


def with_lasting_errors(frames: Iterable[Sighting], error_um: float, memory: float, seed: int) -> Iterator[Sighting]:
    """Add errors as a bead's neighbours in a hologram cause them: ten times as large in depth, and slow to change."""
    rng, errors = np.random.default_rng([seed, 1]), {}
    scale_um = error_um * np.array([1, 1, 10])
    for seen in frames:
        fresh = rng.normal(size=seen.xyz_um.shape)
        last = np.array([errors.get(bead, rng.normal(size=3)) for bead in seen.bead])
        errors = dict(zip(seen.bead, now := memory * last + np.sqrt(1 - memory**2) * fresh, strict=True))
        yield seen._replace(xyz_um=seen.xyz_um + now * scale_um, error_um=np.hypot(seen.error_um, scale_um))


class Links(NamedTuple):
    owed: int
    missed: int
    wrong: int


def score(frames: list[Sighting], tracks: list[np.ndarray]) -> Links:
    """Of the links between successive frames, given each frame's track numbers."""
    owed = made = right = 0
    for number, (before, after) in enumerate(pairwise(frames)):
        _, start, end = np.intersect1d(tracks[number], tracks[number + 1], return_indices=True)
        owed += int((np.intersect1d(before.bead, after.bead) >= 0).sum())
        made += len(start)
        right += int(((before.bead[start] == after.bead[end]) & (after.bead[end] >= 0)).sum())
    return Links(owed, owed - right, made - right)
