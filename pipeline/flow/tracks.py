"""The live tracks: a Kalman filter on the position x and velocity v along each axis, advected by the flow map.

Over an interval t, with the state's covariance [[Pxx, Pxv], [Pxv, Pvv]], the prediction is

    x += v t        Pvv += q t        Pxx += 2 D t + 2 Pxv t + Pvv t²        Pxv += Pvv t

where D is the diffusion coefficient and q the velocity's process noise. Before that, the flow map's velocity u, of
variance U, is taken in as a measurement of v, with the gain Pvv / (Pvv + U). A detection z of variance R then gives

    Kx = Pxx / (Pxx + R)        x += Kx (z - x)        Pxx = Kx R        Pvv -= Kv Pxv
    Kv = Pxv / (Pxx + R)        v += Kv (z - x)        Pxv = Kv R
"""

from typing import NamedTuple, Self

import numpy as np

from .diameters import Diameters
from .flow_map import FlowMap, along

MOST_MISSES = 3  # that a track may bridge; one with no link yet may bridge one
RENEWAL = 0.2  # the share of a particle's slip against the flow that is new each step
GATE = 9  # a squared innovation of more variances than this is a change of velocity, not a Brownian step


class Tracks(NamedTuple):
    """The state of m tracks, as arrays of (m,) or (m, 3). Lengths are in µm, and times in the caller's unit."""

    particle: np.ndarray
    links: np.ndarray
    misses: np.ndarray  # since it was last seen
    xyz_um: np.ndarray
    velocity: np.ndarray
    position_variance: np.ndarray  # Pxx
    covariance: np.ndarray  # Pxv
    velocity_variance: np.ndarray  # Pvv
    seen_um: np.ndarray  # the last detection
    seen_variance: np.ndarray
    slip: np.ndarray  # the last step's velocity less the flow's; NaN if there was no such step
    diameter_state: np.ndarray  # the columns of `Diameters`

    @classmethod
    def started(cls, particle: np.ndarray, xyz_um: np.ndarray, variance: np.ndarray, flow: FlowMap) -> Self:
        """Start tracks at (n, 3) positions and variances. They move as their neighbours do, and have no size yet."""
        local, count = flow.near(xyz_um, xyz_um), len(particle)
        return cls(
            particle=particle,
            links=np.zeros(count, int),
            misses=np.zeros(count),
            xyz_um=xyz_um,
            velocity=local.velocity,
            position_variance=variance,
            covariance=np.zeros((count, 3)),
            velocity_variance=local.variance,
            seen_um=xyz_um,
            seen_variance=variance,
            slip=np.full((count, 3), np.nan),
            diameter_state=np.full((count, 3), np.nan),
        )

    @property
    def diameters(self) -> Diameters:
        """The diameters, as refined over the tracks' frames so far."""
        return Diameters(*self.diameter_state.T)

    def with_diameters(self, diameters: Diameters) -> Self:
        """Return the same tracks with these diameters."""
        return self._replace(diameter_state=np.column_stack(diameters))

    def take(self, rows: np.ndarray) -> Self:
        """Return the tracks in these rows."""
        return self._make(column.take(rows, 0) for column in self)

    def missed(self, frames: float) -> Self:
        """Return the tracks that survive going unseen for that many more frames."""
        misses = self.misses + frames
        return self._replace(misses=misses).take(np.flatnonzero(misses <= np.where(self.links > 0, MOST_MISSES, 1)))

    def predicted(
        self, interval: float, flow: FlowMap, diffusion: np.ndarray, process_noise: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Return the tracks after `interval`, and the (m, 3) velocity that the flow alone gives each over that step.

        `diffusion` (2 D) and `process_noise` (q) are the variances that position and velocity gain in unit time.
        """
        local = flow.near(self.xyz_um, self.xyz_um + self.velocity * (interval / 2))
        # Pool with the neighbours, unless the track has shown that it moves otherwise.
        slip = self.velocity - local.velocity
        flow_gain = self.velocity_variance / (self.velocity_variance + local.variance + slip**2 / GATE)
        slip *= 1 - flow_gain
        velocity = local.velocity + slip
        # The implicit midpoint rule, which keeps a particle on its circle in a vortex.
        mean_velocity = velocity
        for _ in range(3):
            mean_velocity = velocity + along(local.gradient, mean_velocity) * (interval / 2)
        # In shear, not knowing where a particle is means not knowing how fast it goes.
        sheared = along(local.gradient**2, self.position_variance + diffusion * (interval / 3))
        velocity_variance = (
            (1 - flow_gain) * self.velocity_variance + RENEWAL * local.variance + process_noise * interval
        )
        covariance = (1 - flow_gain) * self.covariance
        gained = diffusion + 2 * covariance + (velocity_variance + sheared) * interval
        moved = self._replace(
            xyz_um=self.xyz_um + mean_velocity * interval,
            velocity=2 * mean_velocity - velocity,
            position_variance=self.position_variance + gained * interval,
            covariance=covariance + velocity_variance * interval,
            velocity_variance=velocity_variance,
        )
        return moved, mean_velocity - slip

    def updated(self, xyz_um: np.ndarray, variance: np.ndarray, interval: float) -> Self:
        """Return the tracks corrected by one detection each, given as (m, 3) positions and variances."""
        innovation_um = xyz_um - self.xyz_um
        jump_um2 = np.maximum(innovation_um**2 - GATE * (self.position_variance + variance), 0)
        position_variance = self.position_variance + jump_um2
        covariance = self.covariance + jump_um2 / interval
        position_gain = position_variance / (position_variance + variance)
        velocity_gain = covariance / (position_variance + variance)
        return self._replace(
            links=self.links + 1,
            misses=np.zeros(len(xyz_um)),
            xyz_um=self.xyz_um + position_gain * innovation_um,
            velocity=self.velocity + velocity_gain * innovation_um,
            position_variance=position_gain * variance,
            covariance=velocity_gain * variance,
            velocity_variance=self.velocity_variance + jump_um2 / interval**2 - velocity_gain * covariance,
            seen_um=xyz_um,
            seen_variance=variance,
        )
