"""The particle and the pupil's aberrations: fit the frames, correct the model from what is left, and fit again."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ..models import weights_of
from ..optics import CPU, Light, Scatterers
from ..pipeline.localiser import (
    FEW_PARTICLES,
    Fit,
    FlatField,
    Localiser,
    MeanParticle,
    Operators,
    busiest_windows,
    fit_frame,
    is_crowded,
    measure,
    nearest_sphere,
    open_detector,
    typical_particles,
)
from ..rig import Measured, Particle, Rig, spread_over
from ..rig.calibration import PUPIL_MODES
from . import panels
from .frames import Frames
from .grid import pixel_error_share
from .pupil import pupil_equations, pupil_step_rad
from .step_result import StepResult, UndeterminedError

NAMES = ("diameter_um", "index", "spherical_aberration_rad", *PUPIL_MODES)
MOST_FRAMES, ENOUGH_BEADS = 6, 400
MOST_ITERATIONS = 8
GROUPS = 8
SIZE_REACH = 1.5  # the factor by which one iteration may change the diameter
# What simulations show the model itself to be out by, however many beads there are.
DIAMETER_FLOOR, SPHERICAL_FLOOR_RAD, MODE_FLOOR_RAD = 0.007, 0.04, 0.01
AREA_FLOOR = 0.015  # of the diameter, for a bead one resolution across; smaller ones differ little from a point
FEW_BEADS_SHARE = 0.04  # of the diameter, where the beads are too few to compare with each other
PAIR_AMPLITUDE = 1.6  # times the median bead's; a pair has nearly 2, and a bead 17% wider has this
WORST_MISFIT = 0.25
WORST_DIAMETER_SHARE, WORST_PHASE_RAD = 0.15, 1.0  # a larger error than these determines nothing


@dataclass(frozen=True)
class FrameBeads:
    """Holds one frame's fit, and the typical beads in it."""

    operators: Operators
    fit: Fit
    beads: Scatterers


@dataclass(frozen=True)
class BeadIteration:
    """Holds the frames' fits under one rig, and the better values that their residuals give."""

    rig: Rig
    fitted: list[FrameBeads]
    many: bool  # whether there are different beads enough to tell the pupil's phase from their own
    mean: MeanParticle
    values: np.ndarray  # better than the rig's, in the order of `NAMES`
    misfit: float

    @classmethod
    def run(cls, rig: Rig, flats: list[np.ndarray]) -> Self:
        """Fit the flat-fielded frames with this rig, and solve for better values."""
        fitted = _fit_frames(rig, flats)
        xy_um = np.concatenate([each.beads.xyz_um[:, :2] for each in fitted])
        many = len(np.unique(np.rint(xy_um / (8 * rig.pixel_um)), axis=0)) >= FEW_PARTICLES
        group = _gather(fitted, (-math.inf, math.inf))
        return cls(rig, fitted, many, group[0], *_solve(rig, [group], many))

    @property
    def change(self) -> np.ndarray:
        """How far each value has moved from the rig's, in the order of `NAMES`."""
        return abs(self.values - _values_of(self.rig))

    @property
    def floors(self) -> np.ndarray:
        """The part of each value's error that comes from the model itself."""
        spots = self.values[0] / self.mean.sampling.resolution_um
        phases_rad = [0, 0, SPHERICAL_FLOOR_RAD, *[MODE_FLOOR_RAD] * len(PUPIL_MODES)]
        return self._resized(math.hypot(DIAMETER_FLOOR, AREA_FLOOR / spots**2)) + phases_rad

    def errors(self) -> np.ndarray:
        """Return each value's standard error, from the model, the scatter, the last change and the pixel size."""
        scatter = _jackknife(self.rig, self.fitted) if self.many else self._resized(FEW_BEADS_SHARE)
        return np.linalg.norm([self.floors, scatter, self.change, self._resized(pixel_error_share(self.rig))], axis=0)

    def _resized(self, share: float) -> np.ndarray:
        """How the values change with the diameter. The frames hold the volume times the index contrast fixed."""
        contrast = abs(self.values[1] - self.rig.sample.medium_index)
        return share * np.array([self.values[0], 3 * contrast, *np.zeros(len(NAMES) - 2)])


def measure_beads(rig: Rig, frames: Frames) -> StepResult:
    """Measure the mean bead's diameter and index, and the pupil's aberrations, from frames of like beads."""
    localiser = Localiser(rig, frames, device="cpu")
    flatten = FlatField(localiser.background, CPU, rig.calibration)
    picks = spread_over(frames, MOST_FRAMES)
    flats = [busiest_windows(rig, flat)[0] for frame in picks if (flat := flatten(frame.pixels)) is not None]
    last = BeadIteration.run(localiser.rig, flats)
    for _ in range(MOST_ITERATIONS):
        if (last.change <= last.floors).all():
            break
        last = BeadIteration.run(_with_values(last.rig, last.values), flats)
    if last.misfit > WORST_MISFIT:
        raise UndeterminedError(f"no sphere matches these particles (the best leaves {last.misfit:.0%} of their light)")
    return _result(last)


def _result(last: BeadIteration) -> StepResult:
    values, errors, rig = last.values, last.errors(), _with_values(last.rig, last.values)
    measured = {name: Measured(*pair) for name, *pair in zip(NAMES, values.tolist(), errors.tolist(), strict=True)}
    title = f"Mean of {last.mean.count} bead images, and the sphere"
    result = StepResult({}, {title: partial(panels.spectrum, mean=last.mean, rig=rig)})
    if errors[0] < WORST_DIAMETER_SHARE * values[0]:
        result.values.update({name: measured[name] for name in NAMES[:2]})
    else:
        result.notes.append("Not determined: the diameter and index, as the beads are too small or too unlike.")
    if last.many and errors[2:].max() < WORST_PHASE_RAD:
        result.values.update({name: measured[name] for name in NAMES[2:]})
        result.panels["Pupil phase (rad)"] = partial(panels.pupil, light=Light.of(rig))
    else:
        result.notes.append(f"Not determined: the aberrations, as they take {FEW_PARTICLES} clear beads of one kind.")
    return result


def _fit_frames(rig: Rig, flats: list[np.ndarray]) -> list[FrameBeads]:
    fitted: list[FrameBeads] = []
    if rig.particle and flats:
        operators, detector = Operators(rig, flats[0].shape, CPU), open_detector(weights_of(rig), CPU)
        for flat in flats:
            empty = operators.solver.evaluate(operators.hologram(flat))
            fit = fit_frame(operators, empty, detect=detector.for_frame(operators, flat))
            if not is_crowded(operators, fit) and len(beads := typical_particles(operators, fit)):
                fitted.append(FrameBeads(operators, fit, _singles(beads)))
            if sum(len(each.beads) for each in fitted) > ENOUGH_BEADS:
                break
    if not fitted:
        raise UndeterminedError("no bead stands out in the frames; the sample is empty, too faint or too dense")
    return fitted


def _singles(beads: Scatterers) -> Scatterers:
    """Leave out pairs that share a focus, which would pass for one larger bead, and as much of the faint end."""
    log_size = np.log(abs(beads.amplitude))
    return beads[abs(log_size - np.quantile(log_size, 0.5, method="lower")) < math.log(PAIR_AMPLITUDE)]


def _gather(fitted: list[FrameBeads], depths_um: tuple[float, float]) -> tuple[MeanParticle, np.ndarray]:
    """The mean particle and the pupil's equations, for the beads within these depths."""
    means, equations = [], []
    for each in fitted:
        z_um = each.beads.xyz_um[:, 2]
        if len(beads := each.beads[(z_um >= depths_um[0]) & (z_um < depths_um[1])]):
            means.append(measure(each.operators, each.fit, beads))
            equations.append(pupil_equations(each.operators, each.fit, beads))
    return _pool(means), np.concatenate(equations)


def _pool(means: list[MeanParticle]) -> MeanParticle:
    weights = np.sum([mean.weights for mean in means], axis=0)
    form = np.sum([mean.form * mean.weights for mean in means], axis=0) / np.where(weights > 0, weights, 1)
    return replace(means[0], form=form, weights=weights, count=sum(mean.count for mean in means))


def _solve(rig: Rig, groups: list[tuple[MeanParticle, np.ndarray]], many: bool) -> tuple[np.ndarray, float]:
    """Better values than the rig's, in the order of `NAMES`, and the share of the mean particle that they leave."""
    mean, values = _pool([mean for mean, _ in groups]), _values_of(rig)
    spots = float(values[0]) / mean.sampling.resolution_um
    sphere = nearest_sphere(mean, None, None if many else float(values[2]), (spots / SIZE_REACH, spots * SIZE_REACH))
    modes_rad = values[3:] + many * pupil_step_rad(np.concatenate([equations for _, equations in groups]))
    particle = sphere.particle
    return np.array([particle.diameter_um, particle.index, sphere.spherical_rad, *modes_rad]), sphere.misfit


def _jackknife(rig: Rig, fitted: list[FrameBeads]) -> np.ndarray:
    """Standard errors, from leaving out each layer in turn. A bead seen in several frames stays in one layer."""
    z_um = np.concatenate([each.beads.xyz_um[:, 2] for each in fitted])
    floors_um = np.unique(np.quantile(z_um, np.arange(GROUPS) / GROUPS, method="lower")).tolist()
    groups = [_gather(fitted, layer) for layer in zip(floors_um, [*floors_um[1:], math.inf], strict=True)]
    trials = [_solve(rig, groups[:out] + groups[out + 1 :], many=True)[0] for out in range(len(groups))]
    return np.std(trials, axis=0) * math.sqrt(len(groups) - 1)


def _values_of(rig: Rig) -> np.ndarray:
    assert rig.particle
    light = Light.of(rig)
    return np.array([rig.particle.diameter_um, rig.particle.index, light.spherical_rad, *light.modes_rad])


def _with_values(rig: Rig, values: np.ndarray) -> Rig:
    assert rig.calibration
    diameter_um, index, spherical_rad, *modes_rad = values.tolist()
    modes = {name: Measured(value, 0) for name, value in zip(PUPIL_MODES, modes_rad, strict=True)}
    return rig.model_copy(
        update={
            "particle": Particle(diameter_um=diameter_um, index=index),
            "optics": rig.optics.model_copy(update={"spherical_aberration_rad": spherical_rad}),
            "calibration": rig.calibration.model_copy(update=modes),
        }
    )
