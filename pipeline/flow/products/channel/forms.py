"""The classical profiles of laminar flow, each offered only where it fits the speeds as well as a spline does."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import least_squares

from ..statistics import Estimate, cluster_signs
from .fluid import Fluid
from .profile import Profile, SpeedSamples, SplineFit, estimate_of, noise_variance
from .section import Channel, Section

MISFIT = 0.01  # a form may miss the speeds by this share, rms, beyond noise. The errors then grow to cover the spline.
UNDETERMINED = 0.2  # a form is dropped if the relative error of a size exceeds this
ODD = np.arange(1, 32, 2)  # the terms of a duct's series

FormName = Literal["uniform", "shear", "parabolic", "pipe", "duct", "power-law"]


class Parameters(NamedTuple):
    """Of all the forms. The sizes are logarithms, so that no step of a fit makes one negative."""

    peak: float
    across_um: float  # the centre
    depth_um: float
    log_half_depth: float
    log_aspect: float = 0.0  # of width over depth
    roll_rad: float = 0.0
    log_power: float = np.log(2)
    shear_rate: float = 0.0


class Form(NamedTuple):
    """A family of profiles. With s and t running from -1 to 1 between the walls, the speed is the peak's times

    - 1 - |t|ᵖ in a slot, and 1 - (s² + t²)^(p/2) in a pipe, where p is 2, or 1 + 1/n for a power-law fluid of index n;
    - Boussinesq's series in a rectangular duct.
    """

    name: FormName
    shape: Literal["slot", "pipe", "rectangle"]
    free: tuple[str, ...]

    @property
    def has_walls(self) -> bool:
        """Whether the speed falls to zero at walls that the fit finds."""
        return "log_half_depth" in self.free

    def speed(self, p: Parameters, points_um: np.ndarray) -> np.ndarray:
        """Return the speed at (n, 2) points. It goes on smoothly past the walls, where errors put some particles."""
        turned = (points_um - [p.across_um, p.depth_um]) @ [1, 1j] * np.exp(-1j * p.roll_rad)
        if not self.has_walls:
            return p.peak + p.shear_rate * turned.imag
        s, t = np.array([turned.real, turned.imag]) / _half_um(p)[:, None]
        if self.shape == "rectangle":  # the series converges fastest when it runs across the shorter side
            series = _duct(s, t, np.exp(p.log_aspect)) if p.log_aspect >= 0 else _duct(t, s, np.exp(-p.log_aspect))
            return p.peak * series
        return p.peak * (1 - (np.hypot(s, t) if self.shape == "pipe" else abs(t)) ** np.exp(min(p.log_power, 3)))

    def section(self, p: Parameters, seen: Section) -> Section:
        """Return the section within the form's walls. Where it has none, the section `seen` in the particles holds."""
        centre_um = np.array([p.across_um, p.depth_um])
        if not self.has_walls:
            return seen
        if self.shape == "pipe":
            return Section.ellipse(centre_um, _half_um(p))
        section = Section.rectangle(centre_um, _half_um(p), p.roll_rad)
        if self.shape == "slot":
            across_um = seen.corners_um[:, 0]
            section = replace(
                section, normals=np.where([[1], [0], [1], [0]], [[1, 0], [0, 0], [-1, 0], [0, 0]], section.normals)
            )
            section = section.moved(0, across_um.max(), is_wall=False).moved(2, -across_um.min(), is_wall=False)
        return section


SLOT, PIPE = ("peak", "depth_um", "log_half_depth", "roll_rad"), ("peak", "across_um", "depth_um", "log_half_depth")
FORMS = (
    Form("uniform", "slot", ("peak",)),
    Form("shear", "slot", ("peak", "shear_rate")),
    Form("parabolic", "slot", SLOT),
    Form("power-law", "slot", (*SLOT, "log_power")),
    Form("pipe", "pipe", PIPE),
    Form("pipe", "pipe", (*PIPE, "log_aspect")),  # a round wall refracts, and so makes a capillary look elliptical
    Form("power-law", "pipe", (*PIPE, "log_power")),
    Form("duct", "rectangle", (*PIPE, "log_aspect", "roll_rad")),
)


def _half_um(p: Parameters) -> np.ndarray:
    return np.exp(np.clip([p.log_half_depth + p.log_aspect, p.log_half_depth], -10, 20))


def _duct(s: np.ndarray, t: np.ndarray, aspect: float) -> np.ndarray:
    """1 - t² - (32/π³) Σ ± cos(nπt/2) cosh(nπas/2) / (n³ cosh(nπa/2)) over odd n, as a share of its central value."""
    s, t, rate = np.append(abs(s), 0)[:, None], np.append(t, 0), ODD * np.pi / 2 * min(aspect, 1e3)
    decay = np.exp(np.minimum(rate * (s - 1), 3)) * (1 + np.exp(-2 * rate * s)) / (1 + np.exp(-2 * rate))
    speed = 1 - t**2 - 32 / np.pi**3 * (decay * np.cos(np.outer(t, ODD * np.pi / 2))) @ ((-1.0) ** (ODD // 2) / ODD**3)
    return speed[:-1] / speed[-1]


@dataclass(frozen=True)
class FormFit:
    """A form, fitted to the speeds."""

    form: Form
    parameters: list[Parameters]  # the fit, then its bootstrap replicates
    chi2: float
    excess: float  # the rms by which it misses beyond the spline and beyond chance, as a share of the rms speed

    def profile(self, fluid: Fluid, declared: Channel | None, diameter_um: float, count: int) -> tuple[Profile, bool]:
        """Return the fit with `count` replicates, and whether the particles put a wall elsewhere than its zero."""
        rng, parameters = np.random.default_rng(0), self.parameters[: 1 + count]
        speeds = [partial(self.form.speed, each) for each in parameters]
        seen = fluid.section
        if self.form.name == "shear":  # its slope is that at either wall, whether in view or not
            seen = replace(seen, is_wall=seen.is_wall | (abs(seen.normals[:, 1]) > 0.9))
        sections = [self.form.section(each, seen.perturbed(rng) if n else seen) for n, each in enumerate(parameters)]
        is_moved = np.zeros(1, bool)
        if self.form.has_walls and not (declared and declared.depth_um):
            moved, is_moved = fluid.occupancy.corrected(sections[0], diameter_um)
            draws = [moved, *(moved.perturbed(rng) for _ in range(count))]
            sections = [
                draw if is_moved.all() else replace(own, offsets_um=np.where(is_moved, draw.offsets_um, own.offsets_um))
                for draw, own in zip(draws, sections, strict=True)
            ]
        return Profile(list(speeds), [each.declared(declared) for each in sections]), bool(is_moved.any())

    def power_law_index(self) -> Estimate:
        """Return n, where the stress grows as the nth power of the shear rate."""
        if "log_power" not in self.form.free:
            return Estimate()
        return estimate_of(1 / np.expm1([each.log_power for each in self.parameters]))


def fit_forms(spline: SplineFit, fluid: Fluid, declared: Channel | None) -> list[tuple[float, FormFit]]:
    """Return the forms that pass, best first, each with its probability by the Bayesian information criterion."""
    samples, fits = spline.samples, []
    box_um = np.quantile(samples.points_um, [0.005, 0.995], axis=0)
    speeds, (half_width_um, half_depth_um) = spline.speed()(samples.points_um), np.ptp(box_um, axis=0) / 2 + 1e-3
    across_um, depth_um = box_um.mean(0)
    middle = Parameters(speeds[abs(speeds).argmax()], across_um, depth_um, np.log(half_depth_um))
    for form in FORMS:
        if form.shape != (declared.shape if declared else form.shape) and form.name != "uniform":
            continue
        if form.shape != "slot" and not spline.varies_across:
            continue
        start = middle._replace(log_aspect=np.log(half_width_um / half_depth_um) * ("log_aspect" in form.free))
        for roll_rad in (0, 0.5, -0.5) if form.name == "duct" and not fits else (0,):
            if fit := _fit(form, start._replace(roll_rad=roll_rad), spline, fluid):
                fits.append(fit)
                break
    costs = np.array([fit.chi2 + len(fit.form.free) * np.log(len(samples.speed)) for fit in fits])
    odds = np.exp((costs.min(initial=np.inf) - costs) / 2)
    return sorted(zip((odds / odds.sum()).tolist(), fits, strict=True), key=lambda pair: -pair[0])


def _fit(form: Form, start: Parameters, spline: SplineFit, fluid: Fluid) -> FormFit | None:
    samples = spline.samples

    def parameters(values: np.ndarray) -> Parameters:
        return start._replace(**dict(zip(form.free, values, strict=True)))

    first = np.array([getattr(start, name) for name in form.free])
    solved = least_squares(
        lambda values: _residual(form, parameters(values), samples), first, x_scale="jac", max_nfev=30, ftol=1e-6
    )
    best, scale = parameters(solved.x), noise_variance(spline)
    rise = (samples.speed - form.speed(best, samples.points_um)) ** 2 @ spline.weight - np.square(spline.residual).sum()
    freedom = max(spline.freedom - len(form.free), 1)
    by_chance = scale * (freedom + 4 * np.sqrt(2 * freedom) + 4)
    excess = np.sqrt(rise / (samples.speed**2 @ spline.weight)) if rise > by_chance else 0.0
    if excess > MISFIT:
        return None
    # A wild bootstrap of the tracks. Each parameter has absorbed about one track's scatter.
    tracks = len(np.unique(samples.track))
    scatter = solved.fun[:, None] * cluster_signs(samples.track) * np.sqrt(tracks / max(tracks - 2 * len(first), 1))
    changes = np.linalg.lstsq(solved.jac, scatter, rcond=1e-14)[0]
    size_errors = [change.std() for name, change in zip(form.free, changes, strict=True) if name.startswith("log")]
    peaks_inside = samples.points_um[:, 1].min() < best.depth_um < samples.points_um[:, 1].max()
    if form.has_walls and not (
        peaks_inside
        and max(size_errors) < UNDETERMINED
        and fluid.occupancy.holds_centre(form.section(best, fluid.section))
    ):
        return None
    return FormFit(form, [best, *(parameters(solved.x + each) for each in changes.T)], 2 * solved.cost / scale, excess)


def _residual(form: Form, p: Parameters, samples: SpeedSamples) -> np.ndarray:
    """Each speed less the form's mean over its path, in standard deviations.

    Four points around each give that mean and the slope. With the slope's share of the variance in the divisor,
    errors of depth do not flatten the profile, which matters in a cell a few micrometres thick.
    """
    reach_um = np.sqrt(2 * (samples.spread_um2 - samples.position_variance).clip(1e-6))
    shifts_um = np.multiply.outer([1, -1], reach_um * np.eye(2)[:, None])
    around = form.speed(p, (samples.points_um + shifts_um).reshape(-1, 2)).reshape(2, 2, -1)
    slopes = (around[0] - around[1]).T / (2 * reach_um)
    variance = samples.variance + (slopes**2 * samples.position_variance).sum(1)
    return (samples.speed - around.mean((0, 1))) / np.sqrt(variance)
