"""The tracker's model of the flow: a linear velocity field in each box of a k-d tree that adapts to the data.

In a box whose steps have the weighted centre c, the velocity is u(x) = u₀ + (x - c) G. Weighted least squares gives

    G = M⁻¹ Σ w (x - c)ᵀ (v - u₀),    M = Σ w (x - c)ᵀ (x - c),    Σ w = 1

and the weights w are lowered, in a few rounds, for steps with large residuals. With the residuals' variance s², of
which the steps' own noise explains n², and N = 1 / Σ w² effective steps, a particle's velocity differs from u(x) by

    variance = (s² - n²) + s² (1 + (x - c) M⁻¹ (x - c)ᵀ) / N
"""

from typing import NamedTuple, Self

import numpy as np

from .kernels import compiled

LEAST_PER_BOX = 14  # enough to outvote a few wrong links with four unknowns an axis
TINY = 1e-30


class Displacements(NamedTuple):
    """Links, as samples of the flow. Each array is (n, 3), and velocities are in µm per unit of time."""

    midpoint_um: np.ndarray
    velocity: np.ndarray
    noise: np.ndarray  # the variance that diffusion and localisation give the velocity

    @classmethod
    def between(
        cls, start_um: np.ndarray, start_variance: np.ndarray, end_um: np.ndarray, end_variance: np.ndarray, time: float
    ) -> Self:
        """Return the steps from one set of positions to another, which took `time`."""
        return cls((start_um + end_um) / 2, (end_um - start_um) / time, (start_variance + end_variance) / time**2)

    def take(self, rows: np.ndarray) -> Self:
        """Return the steps in these rows."""
        return self._make(column.take(rows, 0) for column in self)


class LocalFlow(NamedTuple):
    """The flow at n places, in µm per unit of time."""

    velocity: np.ndarray  # (n, 3)
    gradient: np.ndarray  # (n, 3, 3): [:, i, j] is d velocity_j / d x_i
    variance: np.ndarray  # (n, 3): how far a particle's own velocity may lie from this one


class FlowMap:
    """The flow that some steps sample. All boxes hold equally many steps, so they are split and fitted as one array."""

    def __init__(self, steps: Displacements) -> None:
        count = len(steps.velocity)
        levels = max(0, int(np.log2(count / max(LEAST_PER_BOX, 0.45 * np.sqrt(count)))))
        kept = np.linspace(0, count - 1, count >> levels << levels).astype(int)
        boxes = np.hstack(steps)[kept][None]
        # Node n of the tree has the children 2 n and 2 n + 1. The root is 1, and the boxes follow the last cut.
        self._cut_axis, self._cut_um = np.zeros(2**levels, np.intp), np.zeros(2**levels)
        for _ in range(levels):
            boxes = self._halve(boxes)
        self._fit(*np.split(boxes, 3, axis=-1))

    @classmethod
    def at_rest(cls) -> Self:
        """Return the map of a fluid that does not move."""
        return cls(Displacements(np.zeros((1, 3)), np.zeros((1, 3)), np.full((1, 3), TINY)))

    def near(self, xyz_um: np.ndarray, towards_um: np.ndarray) -> LocalFlow:
        """Return the flow at (n, 3) positions, by the boxes that hold `towards_um`, the midpoints of the next steps."""
        count = len(xyz_um)
        local = LocalFlow(np.empty((count, 3)), np.empty((count, 3, 3)), np.empty((count, 3)))
        _evaluate(self._cut_axis, self._cut_um, *self._boxes, xyz_um, towards_um, *local)
        return local

    def _halve(self, boxes: np.ndarray) -> np.ndarray:
        """Cut each box at its median: across the axis along which the velocity changes most, else the longest."""
        count, size, columns = boxes.shape
        some = boxes[:, :: max(1, size // 128)]
        xyz_um, velocity, noise = np.split(some, 3, axis=-1)
        prior_weight = _inverse_variance_weights(noise)
        position, width_um = _standardised(xyz_um)
        excess = prior_weight[..., None] * (velocity - _mean(prior_weight, velocity))
        change = sum(((shape.mT @ excess) ** 2).sum(2) for shape in (position, _standardised(position**2)[0]))
        by_chance = 2 * np.einsum("bni,bn->b", noise, prior_weight**2)[:, None]
        axis = np.argmax(change + 4 * by_chance * (width_um / width_um.max(2, keepdims=True))[:, 0], axis=1)
        rows = np.arange(count)
        along_um = boxes[rows, :, axis]
        order = np.argpartition(along_um, size // 2, axis=1)
        self._cut_axis[count + rows], self._cut_um[count + rows] = axis, along_um[rows, order[:, size // 2]]
        return boxes.reshape(-1, columns).take(order + size * rows[:, None], 0).reshape(2 * count, size // 2, columns)

    def _fit(self, xyz_um: np.ndarray, velocity: np.ndarray, noise: np.ndarray) -> None:
        """Regression in each box, reweighted so that wrong links drop out."""
        prior_weight = _inverse_variance_weights(noise)
        residual = velocity - np.median(velocity, axis=1, keepdims=True)
        for _ in range(3):
            residual = _regression(xyz_um, velocity, _robust(prior_weight, residual, noise)).residual
        weight = _robust(prior_weight, residual, noise)
        fit, noise = _regression(xyz_um, velocity, weight), _mean(weight, noise)
        scatter = np.maximum(_mean(weight, fit.residual**2) / np.maximum(1 - 4 / fit.samples, 0.25), noise)
        leverage_per_um2 = fit.inverse / fit.samples
        # A gradient that is only noise would steer fast particles off course. Keep it as far as it stands out
        # clearly in its own box, or faintly in all.
        significance = fit.gradient**2 / (np.einsum("bii->bi", leverage_per_um2)[..., None] * scatter)
        signal = np.maximum(np.minimum(significance, 16).mean(0) - 1.5, np.maximum(significance - 9, 0))
        variance = scatter - noise + scatter / fit.samples
        vectors = np.concatenate([fit.centre_um, fit.velocity, variance, scatter], axis=1)
        self._boxes = vectors, fit.gradient * signal / (1 + signal), leverage_per_um2


@compiled
def _evaluate(
    cut_axis: np.ndarray,
    cut_um: np.ndarray,
    vectors: np.ndarray,
    gradients: np.ndarray,
    leverages_per_um2: np.ndarray,
    xyz_um: np.ndarray,
    towards_um: np.ndarray,
    velocity: np.ndarray,
    gradient: np.ndarray,
    variance: np.ndarray,
) -> None:
    """Fill the last three arrays. `vectors` has each box's centre, velocity, variance at the centre, and scatter."""
    for n in range(len(xyz_um)):
        node = 1
        while node < len(cut_um):
            node = 2 * node + (towards_um[n, cut_axis[node]] >= cut_um[node])
        box, leverage = node - len(cut_um), 0.0
        for j in range(3):
            velocity[n, j] = vectors[box, 1, j]
            for i in range(3):
                offset_um = xyz_um[n, i] - vectors[box, 0, i]
                gradient[n, i, j] = gradients[box, i, j]
                velocity[n, j] += offset_um * gradients[box, i, j]
                leverage += offset_um * leverages_per_um2[box, i, j] * (xyz_um[n, j] - vectors[box, 0, j])
        for j in range(3):
            variance[n, j] = vectors[box, 2, j] + leverage * vectors[box, 3, j]


class _Fit(NamedTuple):
    centre_um: np.ndarray  # (boxes, 1, 3)
    velocity: np.ndarray  # (boxes, 1, 3)
    gradient: np.ndarray  # (boxes, 3, 3)
    inverse: np.ndarray  # (boxes, 3, 3), of the positions' covariance
    samples: np.ndarray  # (boxes, 1, 1), how many the weights are worth
    residual: np.ndarray  # (boxes, size, 3)


def _regression(xyz_um: np.ndarray, velocity: np.ndarray, weight: np.ndarray) -> _Fit:
    samples = 1 / (weight**2).sum(1)[:, None, None]
    centre_um, mean = _mean(weight, xyz_um), _mean(weight, velocity)
    offset_um, excess = xyz_um - centre_um, velocity - mean
    weighted = (offset_um * weight[..., None]).mT
    moments_um2 = weighted @ offset_um
    # The ridge keeps a box solvable whose steps are too few, or lie in a plane or on a line.
    ridge_um2 = np.eye(3) * (moments_um2 / samples**3 + 1 / samples)
    inverse = np.linalg.inv(moments_um2 + ridge_um2)
    gradient = inverse @ (weighted @ excess)
    return _Fit(centre_um, mean, gradient, inverse, samples, excess - offset_um @ gradient)


def _robust(prior_weight: np.ndarray, residual: np.ndarray, noise: np.ndarray) -> np.ndarray:
    misfit = (residual**2 @ np.ones(3)) / (noise @ np.ones(3))
    weight = prior_weight / (1 + (misfit / (6 * np.median(misfit, axis=1, keepdims=True) + 1.5)) ** 2)
    return weight / weight.sum(1, keepdims=True)


def _mean(weight: np.ndarray, values: np.ndarray) -> np.ndarray:
    return weight[:, None] @ values


def _inverse_variance_weights(noise: np.ndarray) -> np.ndarray:
    """Weights that sum to one in each box."""
    prior_weight = 1 / (noise @ np.ones(3))
    return prior_weight / prior_weight.sum(1, keepdims=True)


def _standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values with no mean and unit spread in each box, and the spread that they had."""
    even = np.full(values.shape[:2], 1 / values.shape[1])
    centred = values - _mean(even, values)
    spread = np.sqrt(_mean(even, centred**2) + TINY)
    return centred / spread, spread
