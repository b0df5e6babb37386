"""The live tracks: a Kalman filter on position and velocity for each axis of each, carried along by the flow."""

from typing import NamedTuple, Self

import numpy as np

from .flow_map import FlowMap, along

MOST_MISSES = 3  # that a track may bridge; one with no link yet may bridge one
RENEWAL = 0.2  # the share of a particle's slip against the flow that is new each step
SURPRISE = 9  # a squared miss of more variances than this is a change of velocity, not a Brownian step


class Tracks(NamedTuple):
    """Arrays of (m,) or (m, 3)."""

    particle: np.ndarray
    links: np.ndarray
    misses: np.ndarray  # since it was last seen
    xyz_um: np.ndarray
    velocity: np.ndarray
    position_variance: np.ndarray
    covariance: np.ndarray
    velocity_variance: np.ndarray
    seen_um: np.ndarray  # the last detection
    seen_variance: np.ndarray
    slip: np.ndarray  # the last step's velocity less the flow's; NaN if there was no such step

    @classmethod
    def born(cls, particle: np.ndarray, xyz_um: np.ndarray, variance: np.ndarray, flow: FlowMap) -> Self:
        """New tracks, which move as their neighbours do."""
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
        )

    def take(self, rows: np.ndarray) -> Self:
        return self._make(column.take(rows, 0) for column in self)

    def missed(self, frames: float) -> Self:
        """The tracks that outlive going unseen for that much longer."""
        misses = self.misses + frames
        return self._replace(misses=misses).take(np.flatnonzero(misses <= np.where(self.links > 0, MOST_MISSES, 1)))

    def advanced(
        self, interval: float, flow: FlowMap, diffusion: np.ndarray, unrest: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """The tracks after `interval`, and the velocity that the flow alone gives each over that step.

        `diffusion` and `unrest` are the variances that position and velocity gain in unit time.
        """
        local = flow.near(self.xyz_um, self.xyz_um + self.velocity * (interval / 2))
        # Pool with the neighbours, unless the track has shown that it moves otherwise.
        slip = self.velocity - local.velocity
        pull = self.velocity_variance / (self.velocity_variance + local.variance + slip**2 / SURPRISE)
        slip *= 1 - pull
        velocity = local.velocity + slip
        # The implicit midpoint rule, which keeps a particle on its circle in a vortex.
        mean_velocity = velocity
        for _ in range(3):
            mean_velocity = velocity + along(local.gradient, mean_velocity) * (interval / 2)
        # In shear, not knowing where a particle is means not knowing how fast it goes.
        sheared = along(local.gradient**2, self.position_variance + diffusion * (interval / 3))
        velocity_variance = (1 - pull) * self.velocity_variance + RENEWAL * local.variance + unrest * interval
        covariance = (1 - pull) * self.covariance
        gained = diffusion + 2 * covariance + (velocity_variance + sheared) * interval
        moved = self._replace(
            xyz_um=self.xyz_um + mean_velocity * interval,
            velocity=2 * mean_velocity - velocity,
            position_variance=self.position_variance + gained * interval,
            covariance=covariance + velocity_variance * interval,
            velocity_variance=velocity_variance,
        )
        return moved, mean_velocity - slip

    def corrected(self, xyz_um: np.ndarray, variance: np.ndarray, interval: float) -> Self:
        """The tracks after each has met its detection."""
        miss_um = xyz_um - self.xyz_um
        jump_um2 = np.maximum(miss_um**2 - SURPRISE * (self.position_variance + variance), 0)
        position_variance = self.position_variance + jump_um2
        covariance = self.covariance + jump_um2 / interval
        position_gain = position_variance / (position_variance + variance)
        velocity_gain = covariance / (position_variance + variance)
        return self._replace(
            links=self.links + 1,
            misses=np.zeros(len(xyz_um)),
            xyz_um=self.xyz_um + position_gain * miss_um,
            velocity=self.velocity + velocity_gain * miss_um,
            position_variance=position_gain * variance,
            covariance=velocity_gain * variance,
            velocity_variance=self.velocity_variance + jump_um2 / interval**2 - velocity_gain * covariance,
            seen_um=xyz_um,
            seen_variance=variance,
        )
