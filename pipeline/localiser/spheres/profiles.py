"""Fitting each sphere to the rings about its axis, by Levenberg-Marquardt steps.

A sphere with the radial profile I(r), moved sideways by (dx, dy), adds v · (1, cos θ, sin θ) to the frame, where
v = (I, -I' dx, -I' dy). If y holds the ring sums of the frame less all other spheres, and M the rings' areas, both
over the noise, then the sphere lowers χ² by Σ v · (2 y - M v). So a fit needs no pixels.
"""

from dataclasses import dataclass, fields, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np

from ....optics import CPU, transform
from .unknowns import ABSORPTION, CONTRAST, LOG_DIAMETER, LOG_GAIN, PHASE, SLOPED, UNKNOWNS, SphereSpectra, Z

LARGEST_CHANGE = 0.5  # of a sphere's own χ², in one step; further, the rings are not linear in the unknowns
LARGEST_STEPS = {LOG_DIAMETER: 0.2, CONTRAST: 0.6, ABSORPTION: 1.5, LOG_GAIN: 0.4}
BATCH_RINGS = 10_000  # of all the spheres that one thread takes at a time; they then stay in its cache
MISFIT_MODES = 12  # a misfit spreads over about this many independent patterns, and one of them mimics each unknown
SETTLED = 0.3  # a step that could lower χ² by less than this, or by a share 1e-5 of it, is not taken


class Columns:
    """A dataclass of arrays that all have one row for each sphere."""

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))  # pyright: ignore

    def __setitem__(self, rows: Any, other: Self) -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(other, name)

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class Rings(Columns):
    """What a frame holds about each of n axes, weighed by the noise."""

    centre_um: np.ndarray  # (n, 2)
    sums: np.ndarray  # (n, 3, rings): y
    areas: np.ndarray  # (n, 3, 3, rings): M


@dataclass(frozen=True)
class Prior(Columns):
    """Independent Gaussian beliefs about each sphere's unknowns."""

    mean: np.ndarray  # (n, 10)
    precision: np.ndarray  # (n, 10); 0 where nothing is known

    def cost(self, unknowns: np.ndarray) -> np.ndarray:
        """Return the χ² of the unknowns."""
        return (self.precision * (unknowns - self.mean) ** 2).sum(axis=1)


@dataclass(frozen=True)
class Likelihood(Columns):
    """The likelihood of each sphere's rings, to second order about its unknowns."""

    unknowns: np.ndarray  # (n, 10)
    gain: np.ndarray  # (n,): by how much the sphere lowers χ²
    power: np.ndarray  # (n,): what it would lower χ² by if it were right, which is its squared signal-to-noise ratio
    gradient: np.ndarray  # (n, 10), of the log-likelihood
    information: np.ndarray  # (n, 10, 10)

    def tempered(self, excess: np.ndarray) -> Self:
        """Return the likelihood widened for a misfit that leaves this much χ² beyond the noise."""
        trust = 1 / (1 + excess / MISFIT_MODES)
        return replace(
            self, gradient=self.gradient * trust[:, None], information=self.information * trust[:, None, None]
        )

    def curvature(self, prior: Prior) -> np.ndarray:
        """Return the (n, 10, 10) information of the posterior. A trace of damping keeps it invertible."""
        diagonal = prior.precision + 1e-9 * self.information.diagonal(axis1=1, axis2=2) + 1e-15
        return self.information + diagonal[:, :, None] * np.eye(UNKNOWNS)


def intensities(spectra: SphereSpectra, own: np.ndarray) -> np.ndarray:
    """Return the (n, rings) intensity that spheres of the spectra `own` add to the beam's, each alone."""
    field = transform(own, spectra.model.hankel)
    return np.real(field) * (2 + np.real(field)) + np.imag(field) ** 2


def likelihood(spectra: SphereSpectra, rings: Rings, unknowns: np.ndarray) -> Likelihood:
    """Compare each sphere with its rings."""
    size = max(BATCH_RINGS // max(rings.sums.shape[-1], 1), 1)
    batches = [slice(start, start + size) for start in range(0, max(len(unknowns), 1), size)]
    return reduce(add, CPU.map(lambda rows: _likelihood(spectra, rings[rows], unknowns[rows]), batches))


def _likelihood(spectra: SphereSpectra, rings: Rings, unknowns: np.ndarray) -> Likelihood:
    model, count = spectra.model, rings.sums.shape[-1]
    sloped = spectra.with_slopes(unknowns)
    fields_, outwards = (
        transform(sloped, model.hankel[:, :count]),
        transform(sloped[:, 0], model.hankel_slope[:, :count]),
    )
    real, imaginary = np.real(fields_[:, 0]), np.imag(fields_[:, 0])
    profile = real * (2 + real) + imaginary**2
    slope = -2 * ((1 + real) * np.real(outwards) + imaginary * np.imag(outwards))
    jacobian = np.zeros((len(unknowns), UNKNOWNS, count), np.float32)
    jacobian[:, SLOPED] = 2 * (
        (1 + real)[:, None] * np.real(fields_[:, 1:]) + imaginary[:, None] * np.imag(fields_[:, 1:])
    )
    jacobian[:, PHASE], jacobian[:, LOG_GAIN] = -2 * imaginary, 2 * (profile - real)

    shift_um = (unknowns[:, :Z] - rings.centre_um).astype(np.float32)
    added = np.concatenate([profile[:, None], shift_um[:, :, None] * slope[:, None]], axis=1)
    expected = np.einsum("nijr,njr->nir", rings.areas, added)
    left = rings.sums - expected
    power = (added * expected).sum(axis=(1, 2), dtype=float)
    gain = power + 2 * (added * left).sum(axis=(1, 2), dtype=float)

    gradient = (jacobian @ left[:, 0, :, None])[..., 0].astype(float)
    gradient[:, :Z] = (left[:, 1:] @ slope[:, :, None])[..., 0]
    # Double precision, since the unknowns are nearly degenerate and the information is later inverted.
    weighted = (jacobian * np.sqrt(rings.areas[:, 0, :1])).astype(float)
    information = weighted @ weighted.swapaxes(1, 2)
    crossed = jacobian @ (rings.areas[:, 0, 1:] * slope[:, None]).swapaxes(1, 2)
    information[:, :, :Z], information[:, :Z, :] = crossed, crossed.swapaxes(1, 2)
    information[:, :Z, :Z] = np.einsum("nijr,nr->nij", rings.areas[:, 1:, 1:], slope**2)
    return Likelihood(unknowns, gain, power, gradient, information)


def descend(spectra: SphereSpectra, rings: Rings, start: Likelihood, prior: Prior, steps: int) -> Likelihood:
    """Move each sphere towards the mode of its posterior. A step that does not help is undone and then shortened."""
    best, reach = start[np.arange(len(start))], np.ones(len(start))
    for _ in range(steps):
        step, promise = newton_step(best, prior)
        (moving,) = np.nonzero(promise * reach > SETTLED + 1e-5 * best.power)
        if not len(moving):
            break
        unknowns = spectra.bounded(best.unknowns[moving] + step[moving] * reach[moving, None])
        trial, beliefs = likelihood(spectra, rings[moving], unknowns), prior[moving]
        better = trial.gain - beliefs.cost(unknowns) > best.gain[moving] - beliefs.cost(best.unknowns[moving])
        best[moving[better]] = trial[better]
        reach[moving] = np.where(better, np.minimum(2 * reach[moving], 1), 0.3 * reach[moving])
    return best


def newton_step(at: Likelihood, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """Return each sphere's Gauss-Newton step, cut to where it can be trusted, and the χ² that it promises."""
    curvature, pull = at.curvature(prior), at.gradient - prior.precision * (at.unknowns - prior.mean)
    step = np.linalg.solve(curvature, pull[..., None])[..., 0]
    # A step that is too long in one unknown is damped in that one, so that it does not hold the others back.
    limited, limits = list(LARGEST_STEPS), np.array(list(LARGEST_STEPS.values()))
    excess = (abs(step[:, limited]) / limits - 1).clip(0, None)
    if len(far := np.flatnonzero(excess.any(axis=1))):
        damped = curvature[far]
        damped[:, limited, limited] += excess[far] / np.linalg.inv(damped)[:, limited, limited]
        step[far] = np.linalg.solve(damped, pull[far, :, None])[..., 0]
    change = np.einsum("ni,nij,nj->n", step, at.information, step) / (LARGEST_CHANGE * at.power + 1e-9)
    step /= np.maximum(np.sqrt(change.clip(1, None)), (abs(step[:, limited]) / limits).max(axis=1))[:, None]
    return step, (step * pull).sum(axis=1)
