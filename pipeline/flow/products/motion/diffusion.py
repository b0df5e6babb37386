"""The mean squared displacement (MSD), and the diffusion coefficient from the axes that the flow leaves alone.

Localisation error and exposure blur add a constant to the MSD, so on each axis

    D = (MSD(m) - MSD(1)) / (2 (t(m) - t(1)))

for any lag of m steps. The best m is 2 for fast beads, and longer where the errors outweigh a step. Swimming and
leftover flow bend the MSD, so they show as a different D at the lag 2 m, and that difference tells the bias at m.
So do errors that last from frame to frame, as those from a bead's neighbours do, but they bend it the other way.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ..statistics import LEAST_CLUSTERS, SIGNIFICANT, BinnedRatio, Estimate, ratio, robust_sigma
from ..steps import WILD, Steps
from .field import FlowField

LAGS = (1, 2, *(factor << power for power in range(20) for factor in (3, 4)))  # in steps
FITTED_LAGS = (2, 3, 4, 6, 8, 12, 16, 24, 32)
RISE = 1.4  # the error of D is near its least at the lag where the MSD has risen by this factor
CLUSTER_STEPS = 64  # longer than the lags, yet short enough to give a lone particle an error
MOST_BIAS = 0.1  # as a share of D
BENT = 0.25  # a change of the curve's slope by this share is not plain diffusion
LASTING = 0.5  # the most by which the errors' correlation falls between two lags, if it decays exponentially
PASSERS = 10  # steps that count as passing one place
TRIAL_STEPS = 60_000


class _Choice(NamedTuple):
    words: str
    axes: np.ndarray  # (3, 1) or (3, 2) unit vectors
    lag: int
    misfit: float  # what the field's misfit adds to D, which is taken off
    bias: float  # what may be left in D
    error: float


class Diffusion:
    """Gathers the diffusion coefficient block by block. Each block chooses its own axes and lag."""

    def __init__(self) -> None:
        self._sums = BinnedRatio(1, 2)
        self._steps: Counter[str] = Counter()  # by the axes used; "" where none would do

    def add(self, steps: Steps, own: Steps, field: FlowField) -> np.ndarray:
        """Take in steps, and the same less the flow. Return the (n, 2) terms of D's numerator and denominator."""
        terms, kept = np.zeros((len(own.run), 2)), is_brownian(own)
        flow_um = (steps.shift_um - own.shift_um)[:: max(1, len(own.run) // 5000)]
        own = own.where(kept)
        if len(own.followed(3)) < 2 * LEAST_CLUSTERS:
            return terms
        choice = _choose(own.thinned(TRIAL_STEPS), flow_um, field)
        self._steps[choice.words if choice else ""] += len(own.run)
        if choice:
            found = _terms(own, choice.axes, choice.lag)
            found[:, 0] -= choice.misfit * found[:, 1]
            terms[kept] = found
            used = np.flatnonzero(found[:, 1])
            spread, time = found[used].T
            values = np.column_stack([spread, choice.bias * time])
            self._sums.add(np.zeros(len(used), int), own.stretches(CLUSTER_STEPS)[used], values, time)
        return terms

    @property
    def is_measured(self) -> bool:
        """Whether most steps gave a diffusion coefficient."""
        return self._steps[""] < self._steps.total() / 2 and self._sums.clusters[0] >= LEAST_CLUSTERS

    def estimate(self) -> Estimate:
        """Return D in µm² per unit of time. Its error includes the bias that the MSD's curvature shows."""
        ((value, bias),), ((error, _),) = self._sums.ratios()
        return Estimate(float(value), float(np.hypot(error, bias))) if self.is_measured else Estimate()

    def note(self) -> str:
        """Say which axes were used, or why there is no value."""
        if self.is_measured:
            return f"Diffusion is measured {self._steps.most_common(1)[0][0]}."
        if self._steps[""]:
            return "No diffusion is given: on no axis can it be told from swimming, confinement or unresolved flow."
        return "No diffusion is given: the tracks are too few or too short."


def is_brownian(own: Steps) -> np.ndarray:
    """Mark the steps, with the flow taken out, that bridge no miss and are no wrong link."""
    size = own.shift_um / np.sqrt(own.duration)[:, None]
    return ~own.bridges & (abs(size) <= WILD * robust_sigma(size) + 1e-9).all(1)


def _choose(own: Steps, flow_um: np.ndarray, field: FlowField) -> _Choice | None:
    """Return the axes that give the least error, of those whose MSD is straight enough."""
    (least_um2, most_um2), ways = np.linalg.eigh(flow_um[:, :2].T @ flow_um[:, :2] / len(flow_um))
    candidates = {"across the flow": np.append(ways[:, 0], 0)[:, None], "in depth": np.eye(3)[:, 2:]}
    # Along a fast flow, a small error is much. But one that turns is along both axes alike, and its strain cancels.
    if least_um2 + most_um2 < np.mean(own.shift_um[:, :2] ** 2) / 2 or least_um2 > most_um2 / 4:
        candidates["in x and y"] = np.eye(3)[:, :2]
    # In shear, an error of depth is an error of the flow that is taken out, and it looks like diffusion.
    some = slice(None, None, max(1, len(own.run) // 2000))
    xyz_um = own.midpoint_um[some]
    leak = field.velocity(xyz_um + np.sqrt(own.variance[some]) * [0, 0, 1]) - field.velocity(xyz_um)

    choices, cluster = [], own.stretches(CLUSTER_STEPS)
    for words, axes in candidates.items():
        lag = _best_lag(own, axes)
        short, long = _terms(own, axes, lag), _terms(own, axes, 2 * lag)
        plain, both = ratio(short[:, 0], short[:, 1], cluster), long[:, 1] > 0
        change = long[both, 0] / long[both, 1] - short[both, 0] / short[both, 1]
        bend = ratio(change * (lag + 1) / lag, np.ones(len(change)), cluster[both])
        bias = abs(bend.value) if abs(bend.value) > 3 * bend.error else 0.0
        bias += float(np.mean((leak @ axes) ** 2 * own.duration[some, None])) / 2
        is_along_flow = np.mean((flow_um @ axes) ** 2) > np.mean((own.shift_um @ axes) ** 2)
        misfit = _misfit(own, axes, lag, field) if is_along_flow else 0.0
        is_doubtful = bend.value > max(plain.value / 2, 2 * bend.error)  # a few swimmers make the error large too
        moves = plain.error > 1e-9 * np.mean(own.shift_um**2 / own.duration[:, None])  # a 2D table has no depth
        if moves and bias + max(misfit, 0) <= max(MOST_BIAS * plain.value, plain.error) and not is_doubtful:
            bias += _lasting_error_bias(own, axes, lag, Estimate(bend.value - misfit, bend.error), is_along_flow)
            bias = float(np.hypot(bias, misfit / 2))
            choices.append(_Choice(words, axes, lag, misfit, bias, float(np.hypot(plain.error, bias))))
    return min(choices, key=lambda choice: choice.error, default=None)


def _lasting_error_bias(own: Steps, axes: np.ndarray, lag: int, bend: Estimate, is_along_flow: bool) -> float:
    """What errors add to D that outlast one step but not the lag. Twice the lag has about half of that.

    The bend need not be significant: on a noisy axis, one that matters seldom is. Along a flow, what is left of the
    field's misfit bends the other way and can hide it, so half of the most that it could be always counts.
    """
    most = LASTING * float(np.mean(own.variance @ axes**2)) / ((lag - 1) * own.duration.mean())
    shown = 2 * np.sqrt(bend.value**2 - bend.error**2) if bend.value < -bend.error else 0.0
    return float(np.clip(shown, most / 2 if is_along_flow else 0, most))


def _misfit(own: Steps, axes: np.ndarray, lag: int, field: FlowField) -> float:
    """What the field's misfit adds to D. A fast particle meets it as noise, but so do others that pass there.

    It is negative where the field has fitted some of the particles' own motion.
    """
    first = own.followed(lag - 1)
    single_um, path_um = own.shift_um[first] @ axes, np.cumsum(own.shift_um @ axes, axis=0)
    whole_um = path_um[first + lag - 1] - path_um[first] + single_um
    places = own.midpoint_um[first] / field.bases[0].spacing_um  # the misfit varies from knot to knot
    nearest = np.asarray(KDTree(places).query(places, min(PASSERS, len(first)))[1]).reshape(len(first), -1)
    one, rank = np.nonzero(own.track[first][nearest] != own.track[first, None])
    other = nearest[one, rank]
    shared_um2 = whole_um[one] * whole_um[other] - single_um[one] * single_um[other]
    return float(shared_um2.mean()) / (2 * (lag - 1) * own.duration.mean()) if len(one) else 0.0


def _best_lag(own: Steps, axes: np.ndarray) -> int:
    path_um = np.cumsum(own.shift_um @ axes, axis=0)
    first_um2, best = np.mean((own.shift_um @ axes) ** 2), FITTED_LAGS[0]
    for lag in FITTED_LAGS:
        if len(start := own.followed(2 * lag)) < len(own.run) / 3:
            break
        best = lag
        if np.mean((path_um[start + lag] - path_um[start]) ** 2) >= RISE * first_um2:
            break
    return best


def _terms(own: Steps, axes: np.ndarray, lag: int) -> np.ndarray:
    """For the `lag` steps from each on: half the square of their sum less that of one step, and the same for time."""
    first, terms = own.followed(lag - 1), np.zeros((len(own.run), 2))
    last = first + lag - 1
    for shift_um in (own.shift_um @ axes).T:
        path_um = np.cumsum(shift_um)
        whole_um = path_um[last] - path_um[first] + shift_um[first]
        terms[first, 0] += (whole_um**2 - (shift_um[first] ** 2 + shift_um[last] ** 2) / 2) / (2 * axes.shape[1])
    terms[first, 1] = own.time[last] - own.time[first] + (own.duration[first] - own.duration[last]) / 2
    return terms


class MeanSquaredDisplacement:
    """Gathers the MSD on each axis, at lags up to the length of the tracks."""

    def __init__(self) -> None:
        self._means = BinnedRatio(len(LAGS), 4)

    def add(self, own: Steps) -> None:
        """Take in steps that have had the flow taken out."""
        own = own.where(is_brownian(own))
        path = np.cumsum(np.vstack([np.zeros(4), np.column_stack([own.shift_um, own.duration])]), axis=0)
        for number, lag in enumerate(LAGS):
            if not len(start := own.followed(lag - 1)):
                break
            start = start[:: max(1, lag // 2)]  # pairs that overlap by more add next to nothing
            moved = path.take(start + lag, 0) - path.take(start, 0)
            moved[:, :3] **= 2
            self._means.add(np.full(len(start), number), own.track[start], moved, np.ones(len(start)))

    def table(self) -> pd.DataFrame:
        """Return one row for each lag."""
        mean, error = self._means.ratios()
        columns = {"lag_s": mean[:, 3], "pairs": self._means.samples}
        columns |= {f"msd_{axis}_um2": mean[:, number] for number, axis in enumerate("xyz")}
        columns |= {f"msd_{axis}_error_um2": error[:, number] for number, axis in enumerate("xyz")}
        return pd.DataFrame(columns).query("pairs > 0")

    def bent_axes(self) -> list[str]:
        """Return the axes whose curve, at its sixth lag, has clearly left the line through its first two points."""
        mean, error = (each[self._means.samples > 0][:6] for each in self._means.ratios())
        if len(mean) < 4:
            return []
        lag, value, error = mean[:, 3], mean[:, :3], error[:, :3]
        reach = (lag[-1] - lag[0]) / (lag[1] - lag[0])
        line = value[0] + reach * (value[1] - value[0])
        bent = abs(value[-1] - line) > np.maximum(BENT * line, SIGNIFICANT * (error[-1] + reach * error[0]))
        return [axis for axis, is_bent in zip("xyz", bent, strict=True) if is_bent]
