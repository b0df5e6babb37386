"""A profile for each period or phase: the mean profile plus polynomials, as few as describe the departures from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander

from ..splines import box_around
from ..statistics import starts
from ..steps import Segments, Steps
from .frequency import Cycle
from .profile import SEGMENT_STEPS, TERM_COST, UL_MIN, SpeedSamples
from .section import Section, Speed

HIGHEST_ORDER = 4  # in the squares of the coordinates; it resolves a boundary layer a tenth as thick as the channel
IN_DEPTH = [[(0, j) for j in range(2 * order + 1)] for order in range(HIGHEST_ORDER + 1)]
IN_DEPTH += [[(0, 2 * j) for j in range(order + 1)] for order in range(1, HIGHEST_ORDER + 1)]  # symmetric
BOTH_WAYS = [
    [(2 * i, 2 * j) for i in range(order + 1) for j in range(order + 1 - i)] for order in range(1, HIGHEST_ORDER + 1)
]
# A term is (whether the mean profile multiplies it, its degree across, its degree in depth). That factor keeps
# the walls at rest; without it they may move, or slip.
GAIN = [(1, 0, 0)]
MODELS = [[(1, *each) for each in degrees] for degrees in IN_DEPTH + BOTH_WAYS]
MODELS += [GAIN + [(0, *each) for each in degrees] for degrees in IN_DEPTH + BOTH_WAYS]
TRIAL_GROUPS = 128
GROUP_STEPS = 40  # the fewest from which the flow of a moment is taken
PHASE_BINS = 32


@dataclass(frozen=True)
class ProfileSeries:
    """The speed in each of g groups of steps is `mean(points) + terms(points) @ coefficients[group]`."""

    mean: Speed
    box_um: np.ndarray  # (2, 2), in which the polynomials run from -1 to 1
    model: list[tuple[int, int, int]]
    coefficients: np.ndarray  # (g, terms); NaN for a group with too few steps
    covariances: np.ndarray  # (g, terms, terms)
    varies: bool  # whether the groups differ from the mean beyond noise

    def terms(self, points_um: np.ndarray) -> np.ndarray:
        """Return the (n, terms) values at (n, 2) points."""
        return _terms(self.model, points_um, self.mean(points_um), self.box_um)

    def speeds(self, points_um: np.ndarray) -> np.ndarray:
        """Return the (g, n) speeds at (n, 2) points."""
        return self.mean(points_um) + self.coefficients @ self.terms(points_um).T

    def table(self, section: Section) -> pd.DataFrame:
        """Return each group's peak speed, flow rate and wall shear rate, which are negative for a backflow."""
        mean, terms, groups = section.read(self.mean), section.read(self.terms), np.arange(len(self.coefficients))
        unit, factor = ("ul_min", UL_MIN) if section.is_closed else ("um2_s", 1 / np.ptp(section.chord(0)[0]))
        readings = {
            ("peak_speed", "um_s"): (mean.speeds, terms.speeds),
            ("flow_rate", unit): (factor * mean.flow_rate[None], factor * terms.flow_rate[None]),
            ("wall_shear_rate", "per_s"): (mean.wall_shear_rates, terms.wall_shear_rates),
        }
        columns = {}
        for (name, unit), (base, slopes) in readings.items():
            if len(base):
                parts = np.array_split(self.coefficients, 1 + len(groups) // 4096)
                # The place is chosen by a lower bound, so that noise does not win.
                doubt = 2 * np.sqrt(((slopes @ np.nan_to_num(self.covariances).mean(0)) * slopes).sum(1).clip(0))
                place = np.concatenate(
                    [(abs(base + np.nan_to_num(part) @ slopes.T) - doubt).argmax(1) for part in parts]
                )
                columns[f"{name}_{unit}"] = base[place] + (self.coefficients * slopes[place]).sum(1)
                variance = np.einsum("gi,gij,gj->g", slopes[place], self.covariances, slopes[place])
                columns[f"{name}_error_{unit}"] = np.sqrt(variance.clip(0))
        return pd.DataFrame(columns)


def profile_series(steps: Steps, group: np.ndarray, groups: int, mean: Speed) -> ProfileSeries:
    """Fit a profile to each group of steps, which are in a channel's coordinates."""
    samples = SpeedSamples.of(steps, group)
    group = group[Segments.of(steps, SEGMENT_STEPS, group).first]
    order = np.argsort(group, kind="stable")
    samples, group, box_um = samples.take(order), group[order], box_around(samples.points_um)
    root, expected = 1 / np.sqrt(samples.total_variance(mean)), mean(samples.points_um)
    target = (samples.speed - expected) * root

    def sums(model: list[tuple[int, int, int]], rows: np.ndarray) -> _Sums:
        design = _terms(model, samples.points_um[rows], expected[rows], box_um) * root[rows, None]
        return _Sums(*map(np.array, zip(*_group_sums(design, target[rows], group[rows]), strict=True)))

    every = sorted({term for model in MODELS for term in model})
    present = np.unique(group)
    trial = sums(every, np.flatnonzero(np.isin(group, present[:: -(-len(present) // TRIAL_GROUPS)])))
    models = MODELS if expected.any() else [model[1:] for model in MODELS[len(MODELS) // 2 :]]
    costs = [trial.cost([every.index(term) for term in model]) for model in ([], *models)]
    model = models[int(np.argmin(costs[1:]))]

    whole = sums(model, np.arange(len(group)))
    fit, inverse, left = whole.solved(list(range(len(model))))
    freedom = (whole.samples - len(model)).clip(0)
    variance = (left + 10 * left.sum() / max(freedom.sum(), 1)) / (freedom + 10)  # a small group borrows from the rest
    coefficients, covariances = np.full((groups, len(model)), np.nan), np.full((groups, len(model), len(model)), np.nan)
    fitted = freedom > 1
    coefficients[present[fitted]] = fit[fitted]
    covariances[present[fitted]] = (variance[:, None, None] * inverse)[fitted]
    return ProfileSeries(mean, box_um, model, coefficients, covariances, bool(min(costs[1:]) < costs[0]))


def fluctuation(steps: Steps, mean: Speed, cycle: Cycle | None) -> tuple[np.ndarray, Speed] | None:
    """Return by how much the flow of its moment raises each step's speed above the mean over time, or None if steady.

    Particles pass at different times, so without this the mean profile would hold the pump's pulses as noise. The
    mean of a periodic flow is over whole cycles. Also returns the rms fluctuation, as a profile.
    """
    frame = np.unique(steps.ordinal, return_inverse=True)[1]
    frames = -(-GROUP_STEPS * (frame.max() + 1) // len(frame))
    group = frame // frames
    if cycle and frames * np.median(steps.duration) * cycle.frequency.value > 1 / 12 and frames > 1:
        group = cycle.phase_bin(steps, PHASE_BINS)
    series = profile_series(steps, group, group.max() + 1, mean)
    if not series.varies:
        return None
    coefficients, weight = np.nan_to_num(series.coefficients), np.isfinite(series.coefficients[:, 0]).astype(float)
    if cycle:  # each phase counts alike
        angle = 2 * np.pi * cycle.phase(steps.time - steps.duration / 2)
        phase = np.arctan2(np.bincount(group, np.sin(angle)), np.bincount(group, np.cos(angle)))
        waves = np.outer(phase, [1, 2])
        weight *= np.linalg.pinv(np.column_stack([weight, np.cos(waves), np.sin(waves)]) * weight[:, None], 1e-3)[0]
    departures = (coefficients - weight @ coefficients / weight.sum()) * (weight != 0)[:, None]
    moments = departures.T @ departures / len(departures)

    def rms(points_um: np.ndarray) -> np.ndarray:
        terms = series.terms(points_um)
        return np.sqrt(((terms @ moments) * terms).sum(1).clip(0))

    return (series.terms(steps.midpoint_um[:, 1:]) * departures[group]).sum(1), rms


def _terms(
    model: list[tuple[int, int, int]], points_um: np.ndarray, mean: np.ndarray, box_um: np.ndarray
) -> np.ndarray:
    scaled = 2 * (points_um - box_um.mean(1)) / np.ptp(box_um, axis=1)
    times_mean, across, deep = np.array(model).T
    polynomials = legvander(scaled[:, 0], across.max())[:, across] * legvander(scaled[:, 1], deep.max())[:, deep]
    return polynomials * np.where(times_mean, mean[:, None], 1)


class _Sums(NamedTuple):
    """The normal equations of each group."""

    gram: np.ndarray
    moment: np.ndarray
    square: np.ndarray
    samples: np.ndarray

    def solved(self, terms: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        gram, moment = self.gram[:, terms][:, :, terms], self.moment[:, terms]
        inverse = np.linalg.inv(gram + np.eye(len(terms)) * (1e-9 * gram + 1e-30))  # a parabola is a polynomial too
        fit = (inverse @ moment[..., None])[..., 0]
        return fit, inverse, (self.square - (fit * moment).sum(1)).clip(0)

    def cost(self, terms: list[int]) -> float:
        count, parameters = self.samples.sum(), np.minimum(self.samples, len(terms)).sum()
        if parameters > count / 3 and len(terms) > 1:
            return np.inf
        return count * np.log(self.solved(terms)[2].sum() + 1e-6 * count) + TERM_COST * parameters


def _group_sums(design: np.ndarray, target: np.ndarray, group: np.ndarray) -> Iterator[tuple]:
    cuts = starts(group)[1:]
    for terms, values in zip(np.split(design, cuts), np.split(target, cuts), strict=True):
        yield terms.T @ terms, values @ terms, values @ values, len(values)
