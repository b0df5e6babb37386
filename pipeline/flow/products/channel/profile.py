"""The speed over the cross-section with no shape assumed, and the quantities that follow from any profile."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..splines import SplineBasis, box_around, differences, gram, roughness
from ..statistics import REPLICATES, TINY, Estimate, cluster_signs
from ..steps import Segments, Steps
from .section import Channel, Section, Speed

UL_MIN = 60e-9  # in one µm³/s
SEGMENT_STEPS = 16
DEPTH_INTERVALS, BOTH_INTERVALS = (20,), (9, 9)
SMOOTHINGS = 10.0 ** np.arange(-7, 5)
PENALTIES = (1e-3, 0, 1)  # third differences leave a parabola alone, and a trace of first ones keeps any fit solvable
OUTLIER = 5  # standard deviations
TERM_COST = 4  # in χ²: what each further degree of freedom must gain, which is twice what noise gives on average


class SpeedSamples(NamedTuple):
    """The speeds along a channel of n segments of tracks."""

    points_um: np.ndarray  # (n, 2): across and in depth
    speed: np.ndarray
    variance: np.ndarray  # that diffusion and localisation give the speed
    position_variance: np.ndarray  # (n, 2)
    spread_um2: np.ndarray  # (n, 2): of the path about its point
    track: np.ndarray

    @classmethod
    def of(cls, steps: Steps, *labels: np.ndarray) -> Self:
        """Join steps, in a channel's coordinates, that share all of the (n,) labels."""
        segments = Segments.of(steps, SEGMENT_STEPS, *labels)
        step_um2 = steps.noise()[:2].min() * np.median(steps.duration) ** 2
        ends_um2 = min(2 * float(np.median(steps.variance[:, 0])), 0.9 * step_um2)
        variance = ((step_um2 - ends_um2) * segments.steps + ends_um2) / segments.duration**2
        speed = segments.velocity[:, 0]
        variance += 1e-10 * np.mean(speed**2)
        return cls(
            segments.xyz_um[:, 1:],
            speed,
            variance,
            segments.variance[:, 1:],
            segments.spread_um2[:, 1:],
            segments.track,
        )

    def take(self, rows: np.ndarray) -> Self:
        """Return the samples in these rows."""
        return self._make(column[rows] for column in self)

    def total_variance(self, speed: Speed) -> np.ndarray:
        """Return the variance of each speed about a profile, whose slope turns errors of position into more."""
        here = speed(self.points_um)
        shifts_um = np.sqrt(self.position_variance) * np.eye(2)[:, None]
        return self.variance + sum((speed(self.points_um + shift_um) - here) ** 2 for shift_um in shifts_um)


@dataclass(frozen=True)
class Profile:
    """A speed over a section. Each list holds the fit, and then any replicates of it."""

    speeds: list[Speed]
    sections: list[Section]

    def at(self, points_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the speeds at (n, 2) points, and their errors."""
        values = np.array([speed(points_um) for speed in self.speeds])
        return values[0], _spread(values)

    def quantities(self) -> dict[str, Estimate]:
        """Return the peak speed, the flow rate, the highest wall shear rate and the section's dimensions."""
        readings = [section.read(speed) for speed, section in zip(self.speeds, self.sections, strict=True)]
        speeds, flow_rate, wall_speeds, shear_rates = map(np.array, zip(*readings, strict=True))
        found = {"peak_speed_um_s": _highest(speeds), "wall_shear_rate_per_s": _highest(shear_rates)}
        if self.sections[0].is_closed:
            found["flow_rate_ul_min"] = estimate_of(UL_MIN * flow_rate)
        else:
            found["flow_rate_um2_s"] = estimate_of(flow_rate / [np.ptp(each.chord(0)[0]) for each in self.sections])
        if shear_rates.size:
            found["slip_length_um"] = estimate_of(wall_speeds.mean(1) / (shear_rates.mean(1) + TINY))
        return found | dimensions(self.sections)


def dimensions(sections: list[Section]) -> dict[str, Estimate]:
    """Return the depths of the walls that are known, and a closed section's width and area."""
    depths_um, is_wall = np.array([each.chord(1)[0] for each in sections]), sections[0].is_wall[sections[0].chord(1)[1]]
    names = ("near_wall_z_um", "far_wall_z_um")
    found = {name: estimate_of(depths_um[:, end]) for end, name in enumerate(names) if is_wall[end]}
    if sections[0].is_closed:
        found["channel_width_um"] = estimate_of(np.array([np.ptp(each.chord(0)[0]) for each in sections]))
        found["section_area_um2"] = estimate_of(np.array([each.area_um2 for each in sections]))
    return found


def replicated(section: Section, declared: Channel | None) -> list[Section]:
    """Return a section that the particles show, and random draws within its errors."""
    rng = np.random.default_rng(0)
    return [each.declared(declared) for each in (section, *(section.perturbed(rng) for _ in range(REPLICATES)))]


def estimate_of(values: np.ndarray) -> Estimate:
    """Return the first of (1 + replicates,) values, with the error that the others give it."""
    return Estimate(float(values[0]), float(_spread(values)))


def _spread(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(values[1:] - values[0]).sum(0) / max(len(values) - 1, 1))


def _highest(values: np.ndarray) -> Estimate:
    """The greatest size in (1 + replicates, places). It is chosen by a lower bound, so that noise does not win."""
    if not values.size:
        return Estimate()
    return estimate_of(abs(values[:, np.argmax(abs(values[0]) - 2 * _spread(values))]))


@dataclass(frozen=True)
class SplineFit:
    """A penalised spline through the speeds, in depth alone or across the channel too."""

    samples: SpeedSamples  # without the outliers
    basis: SplineBasis
    weight: np.ndarray
    smoothing: float
    coefficients: np.ndarray
    freedom: float  # the effective number of parameters

    @property
    def varies_across(self) -> bool:
        """Whether the speed depends on more than the depth."""
        return len(self.basis.shape) == 2

    @property
    def residual(self) -> np.ndarray:
        """Each speed less the fit, in standard deviations."""
        return (self.samples.speed - self.speed()(self.samples.points_um)) * np.sqrt(self.weight)

    def speed(self, coefficients: np.ndarray | None = None) -> Speed:
        """Return the fit, or the spline with other coefficients, as a function."""
        spline = self.basis.spline(self.coefficients if coefficients is None else coefficients)
        axes = len(self.basis.shape)
        return lambda points_um: spline(points_um[:, -axes:])

    def profile(self, section: Section, declared: Channel | None) -> Profile:
        """Return it on a section. The replicates are a wild bootstrap, plus the roughness that the penalty hides."""
        design = self.basis.design(self.samples.points_um[:, -len(self.basis.shape) :])
        normal = gram(design, self.weight) + self.smoothing * roughness(self.basis.shape, PENALTIES).toarray()
        rough = differences(self.basis.shape, PENALTIES).toarray()
        scatter = design.T @ ((self.residual * np.sqrt(self.weight))[:, None] * cluster_signs(self.samples.track))
        hidden = rough.T @ np.random.default_rng(0).normal(size=(len(rough), REPLICATES))
        changes = np.linalg.solve(normal, scatter + hidden * np.sqrt(self.smoothing * np.mean(self.residual**2)))
        speeds = [self.speed(), *(self.speed(self.coefficients + change) for change in changes.T)]
        return Profile(speeds, replicated(section.with_walls_of(speeds[0]), declared))


def fit_spline(samples: SpeedSamples) -> SplineFit:
    """Fit the speeds, and drop those that lie far from the fit, as ghosts and unrecognised stuck beads do."""
    box_um = box_around(samples.points_um)
    flat, full = SplineBasis(box_um[1:], DEPTH_INTERVALS, (3,)), SplineBasis(box_um, BOTH_INTERVALS, (3, 3))
    fit = _fit(samples, full, 1 / samples.variance)
    for attempt in range(8):  # an outlier bends the fit, and so hides lesser ones
        before, fit = len(fit.weight), replace(fit, samples=samples, weight=1 / samples.total_variance(fit.speed()))
        kept = np.flatnonzero(abs(fit.residual) <= OUTLIER * 1.483 * np.median(abs(fit.residual)) + 1e-3)
        fit = _fit(samples.take(kept), full, fit.weight[kept])
        if attempt and len(kept) == before:
            break
    simpler = _fit(fit.samples, flat, fit.weight)
    gain = (np.square(simpler.residual).sum() - np.square(fit.residual).sum()) / noise_variance(fit)
    return fit if gain > TERM_COST * max(fit.freedom - simpler.freedom, 5) else simpler


def noise_variance(fit: SplineFit) -> float:
    """Return the residuals' variance, raised by as much as those of one track agree with each other."""
    residual = fit.residual
    scatter = max(np.square(residual).sum(), np.square(np.bincount(fit.samples.track, residual)).sum())
    return float(scatter / max(len(residual) - fit.freedom, 1) + 1e-6)


def _fit(samples: SpeedSamples, basis: SplineBasis, weight: np.ndarray) -> SplineFit:
    """The smoothing is a step below that of the highest marginal likelihood, which biases the slope at walls."""
    design = basis.design(samples.points_um[:, -len(basis.shape) :])
    normal, penalty = gram(design, weight), roughness(basis.shape, PENALTIES).toarray()
    target, trials = design.T @ (weight * samples.speed), []
    for smoothing in SMOOTHINGS * np.trace(normal) / len(normal):
        factor = cho_factor(normal + smoothing * penalty, check_finite=False)
        fit = cho_solve(factor, target, check_finite=False)
        misfit = weight @ (samples.speed - design @ fit) ** 2 + smoothing * abs(fit @ penalty @ fit)
        complexity = 2 * np.log(np.diag(factor[0])).sum() - (len(normal) - 1) * np.log(smoothing)
        trials.append(((len(weight) - 1) * np.log(misfit + 1e-6) + complexity, smoothing, fit, factor))
    _, smoothing, fit, factor = trials[max(int(np.argmin([trial[0] for trial in trials])) - 1, 0)]
    return SplineFit(samples, basis, weight, smoothing, fit, float(np.trace(cho_solve(factor, normal))))
