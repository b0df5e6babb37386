"""The tracker's picture of the flow: a linear velocity field in each box of a tree that adapts to the data."""

from typing import NamedTuple, Self

import numpy as np

LEAST_PER_BOX = 14  # enough to outvote a few wrong links with four unknowns an axis
TINY = 1e-30


class Steps(NamedTuple):
    """Links as samples of the flow. Each array is (n, 3)."""

    midpoint_um: np.ndarray
    velocity: np.ndarray
    noise: np.ndarray  # the variance that diffusion and localisation give the velocity

    @classmethod
    def between(
        cls, start_um: np.ndarray, start_variance: np.ndarray, end_um: np.ndarray, end_variance: np.ndarray, time: float
    ) -> Self:
        return cls((start_um + end_um) / 2, (end_um - start_um) / time, (start_variance + end_variance) / time**2)


class LocalFlow(NamedTuple):
    velocity: np.ndarray  # (n, 3)
    gradient: np.ndarray  # (n, 3, 3): [:, i, j] is d velocity_j / d x_i
    variance: np.ndarray  # (n, 3): how far a particle's own velocity may lie from this one


class FlowMap:
    """Every box holds as many steps as every other, so all boxes are split and fitted as one array."""

    def __init__(self, steps: Steps) -> None:
        count = len(steps.velocity)
        levels = max(0, int(np.log2(count / LEAST_PER_BOX)))
        kept = np.linspace(0, count - 1, count >> levels << levels).astype(int)
        boxes = np.hstack(steps)[kept][None]
        self._cuts: list[tuple[np.ndarray, np.ndarray]] = []
        for _ in range(levels):
            boxes = self._halve(boxes)
        self._fit(boxes[..., :3], boxes[..., 3:6], boxes[..., 6:])

    @classmethod
    def at_rest(cls) -> Self:
        return cls(Steps(np.zeros((1, 3)), np.zeros((1, 3)), np.full((1, 3), TINY)))

    def near(self, xyz_um: np.ndarray, towards_um: np.ndarray) -> LocalFlow:
        """The flow at `xyz_um`, by the box that holds `towards_um`: the middle of the step about to be taken."""
        box = np.zeros(len(xyz_um), np.intp)
        flat, rows = towards_um.ravel(), 3 * np.arange(len(xyz_um))
        for axis, cut_um in self._cuts:
            box = 2 * box + (flat[rows + axis[box]] >= cut_um[box])
        offset_um, gradient = xyz_um - self._centre_um.take(box, 0), self._gradient.take(box, 0)
        leverage = np.einsum("ni,ni->n", offset_um**2, self._leverage_per_um2.take(box, 0))
        variance = self._variance.take(box, 0) + leverage[:, None] * self._scatter.take(box, 0)
        return LocalFlow(self._velocity.take(box, 0) + along(gradient, offset_um), gradient, variance)

    def _halve(self, boxes: np.ndarray) -> np.ndarray:
        """Cut each box at its median, across the axis along which the velocity changes most."""
        count, size, columns = boxes.shape
        some = boxes[:, :: max(1, size // 128)]
        position = _standardised(some[..., :3])
        trust = _trust(some[..., 6:])[..., None]
        velocity = trust * (some[..., 3:6] - (trust * some[..., 3:6]).sum(1, keepdims=True))
        change = sum(((shape.mT @ velocity) ** 2).sum(2) for shape in (position, _standardised(position**2)))
        axis, rows = np.argmax(change, axis=1), np.arange(count)
        along_um = boxes[rows, :, axis]
        order = np.argpartition(along_um, size // 2, axis=1)
        self._cuts.append((axis, along_um[rows, order[:, size // 2]]))
        return boxes.reshape(-1, columns).take(order + size * rows[:, None], 0).reshape(2 * count, size // 2, columns)

    def _fit(self, xyz_um: np.ndarray, velocity: np.ndarray, noise: np.ndarray) -> None:
        """Ridge regression in each box, reweighted so that wrong links and stuck beads drop out."""
        trust = _trust(noise)
        least = _mean(trust, noise)
        residual = velocity - np.median(velocity, axis=1, keepdims=True)
        for _ in range(4):
            misfit = (residual**2 @ np.ones(3)) * trust
            typical = np.median(misfit, axis=1, keepdims=True) + (least.sum(2) + TINY) / trust.shape[1] / 4
            weight = trust / (1 + (misfit / (6 * typical)) ** 2)
            weight /= weight.sum(1, keepdims=True)
            samples = 1 / (weight**2).sum(1)[:, None, None]
            centre_um, mean = _mean(weight, xyz_um), _mean(weight, velocity)
            offset_um, excess = xyz_um - centre_um, velocity - mean
            weighted = (offset_um * weight[..., None]).mT
            moments = weighted @ offset_um
            # Gradients shrink to nothing where the velocities differ by no more than their noise.
            unexplained = least.sum(2, keepdims=True) + _mean(weight, residual**2).sum(2, keepdims=True) / samples
            ridge = unexplained / (_mean(weight, excess**2).sum(2, keepdims=True) + TINY) / samples
            width_um2 = np.einsum("bii->bi", moments)[:, None] + 1
            stiffness = moments + np.eye(3) * (np.minimum(ridge, 1e6) * width_um2 + 1 / samples)
            gradient = np.linalg.solve(stiffness, weighted @ excess)
            residual = excess - offset_um @ gradient
            freedom = np.maximum(1 - 4 / samples, 0.25)
            scatter = _mean(weight, residual**2) / freedom
            noise_level = _mean(weight, noise)
            self._centre_um, self._velocity, self._gradient = centre_um[:, 0], mean[:, 0], gradient
            self._scatter = np.maximum(scatter, noise_level)[:, 0]
            self._variance = np.maximum(scatter - noise_level, 0)[:, 0] + self._scatter / samples[:, 0]
            self._leverage_per_um2 = (1 / (width_um2 * samples))[:, 0]


def along(gradient: np.ndarray, offset_um: np.ndarray) -> np.ndarray:
    """The change in velocity over each offset."""
    return np.einsum("nij,ni->nj", gradient, offset_um)


def _mean(weight: np.ndarray, values: np.ndarray) -> np.ndarray:
    return weight[:, None] @ values


def _trust(noise: np.ndarray) -> np.ndarray:
    """Weights that sum to one in each box."""
    trust = 1 / (noise @ np.ones(3))
    return trust / trust.sum(1, keepdims=True)


def _standardised(values: np.ndarray) -> np.ndarray:
    even = np.full(values.shape[:2], 1 / values.shape[1])
    centred = values - _mean(even, values)
    return centred / np.sqrt(_mean(even, centred**2) + TINY)
