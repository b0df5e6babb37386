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
from .flow_map import FlowMap
from .kernels import compiled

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
    def state(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The filter's x, v, Pxx, Pxv and Pvv."""
        return self.xyz_um, self.velocity, self.position_variance, self.covariance, self.velocity_variance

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
        moved, flow_velocity = self._with_copied_state(), np.empty_like(self.xyz_um)
        _predict(*moved.state, *local, interval, diffusion, process_noise, flow_velocity)
        return moved, flow_velocity

    def updated(self, xyz_um: np.ndarray, variance: np.ndarray, interval: float) -> Self:
        """Return the tracks corrected by one detection each, given as (m, 3) positions and variances."""
        corrected = self._with_copied_state()
        _correct(*corrected.state, xyz_um, variance, interval)
        return corrected._replace(links=self.links + 1, misses=0 * self.misses, seen_um=xyz_um, seen_variance=variance)

    def _with_copied_state(self) -> Self:
        x, v, pxx, pxv, pvv = (each.copy() for each in self.state)
        return self._replace(xyz_um=x, velocity=v, position_variance=pxx, covariance=pxv, velocity_variance=pvv)


@compiled
def _predict(
    x: np.ndarray,
    v: np.ndarray,
    pxx: np.ndarray,
    pxv: np.ndarray,
    pvv: np.ndarray,
    u: np.ndarray,
    gradient: np.ndarray,
    u_variance: np.ndarray,
    t: float,
    diffusion: np.ndarray,
    q: np.ndarray,
    flow_velocity: np.ndarray,
) -> None:
    def along(n: int, j: int, a: float, b: float, c: float, power: int) -> float:
        return gradient[n, 0, j] ** power * a + gradient[n, 1, j] ** power * b + gradient[n, 2, j] ** power * c

    for n in range(len(x)):
        # Pool with the neighbours, unless the track has shown that it moves otherwise.
        for j in range(3):
            slip = v[n, j] - u[n, j]
            kept = 1 - pvv[n, j] / (pvv[n, j] + u_variance[n, j] + slip**2 / GATE)
            v[n, j], flow_velocity[n, j] = u[n, j] + kept * slip, -kept * slip
            pvv[n, j] = kept * pvv[n, j] + RENEWAL * u_variance[n, j] + q[j] * t
            pxv[n, j] *= kept
        # The implicit midpoint rule, which keeps a particle on its circle in a vortex.
        mean = v[n, 0], v[n, 1], v[n, 2]
        for _ in range(3):
            mean = (
                v[n, 0] + along(n, 0, mean[0], mean[1], mean[2], 1) * t / 2,
                v[n, 1] + along(n, 1, mean[0], mean[1], mean[2], 1) * t / 2,
                v[n, 2] + along(n, 2, mean[0], mean[1], mean[2], 1) * t / 2,
            )
        # In shear, not knowing where a particle is means not knowing how fast it goes.
        a, b, c = pxx[n, 0] + diffusion[0] * t / 3, pxx[n, 1] + diffusion[1] * t / 3, pxx[n, 2] + diffusion[2] * t / 3
        for j in range(3):
            x[n, j] += mean[j] * t
            v[n, j] = 2 * mean[j] - v[n, j]
            pxx[n, j] += (diffusion[j] + 2 * pxv[n, j] + (pvv[n, j] + along(n, j, a, b, c, 2)) * t) * t
            pxv[n, j] += pvv[n, j] * t
            flow_velocity[n, j] += mean[j]


@compiled
def _correct(
    x: np.ndarray,
    v: np.ndarray,
    pxx: np.ndarray,
    pxv: np.ndarray,
    pvv: np.ndarray,
    z: np.ndarray,
    r: np.ndarray,
    t: float,
) -> None:
    for n in range(len(x)):
        for j in range(3):
            innovation = z[n, j] - x[n, j]
            jump = max(innovation**2 - GATE * (pxx[n, j] + r[n, j]), 0.0)
            position_variance, covariance = pxx[n, j] + jump, pxv[n, j] + jump / t
            kx, kv = position_variance / (position_variance + r[n, j]), covariance / (position_variance + r[n, j])
            x[n, j] += kx * innovation
            v[n, j] += kv * innovation
            pxx[n, j], pxv[n, j] = kx * r[n, j], kv * r[n, j]
            pvv[n, j] += jump / t**2 - kv * covariance
