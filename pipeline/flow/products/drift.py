"""Takes the flow out of the steps, along each particle's own path, so that shear does not pass for diffusion."""

from itertools import product

import numpy as np
from numpy.polynomial.legendre import legvander

from .blocks import Steps

MOST_DEGREE = 6
STEPS_PER_TERM = 50
CROWD = 10  # particles in a frame that are enough to show what they share
WILD = 7  # standard deviations beyond which a step is a wrong link
CHUNK = 20_000

POWERS = np.array(sorted((p for p in product(range(MOST_DEGREE + 1), repeat=3) if sum(p) <= MOST_DEGREE), key=sum))
TERMS = np.cumsum(np.bincount(POWERS.sum(1)))  # up to each degree


def without_drift(steps: Steps) -> Steps:
    """The steps less the flow and less what all particles of a frame share. Wrong links are dropped."""
    steps = steps.where(~steps.bridges)  # these share nothing with the other steps that end in their frame
    if len(steps.time) < 8:
        return steps.where(np.zeros(len(steps.time), bool))
    flow_um, terms = _steady_flow(steps)
    # Each fitted term takes three steps' worth of variance out of the diffusion estimate.
    shift_um = (steps.shift_um - flow_um) / np.sqrt(1 - 3 * terms / len(steps.time))
    shift_um = _less_shared(shift_um, flow_um * (terms > 1), steps.ordinal - steps.ordinal.min())
    size = abs(shift_um) / np.sqrt(steps.duration)[:, None]
    sigma = np.quantile(size, 0.9, axis=0) / 1.645
    return steps._replace(shift_um=shift_um).where((size > WILD * sigma + 1e-9).sum(1) == 0)


def _less_shared(shift_um: np.ndarray, flow_um: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Take out each frame's mean step, as from a jolt of the stage, and its multiple of the flow, as from a pump."""
    crowd = np.bincount(frame)[frame, None]

    def mean(values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(frame, each)[frame] for each in values.T]) / crowd

    pattern_um = flow_um - mean(flow_um)
    pattern_um /= np.sqrt(mean(pattern_um**2) + 1e-12)
    alone_um = shift_um - mean(shift_um) - pattern_um * mean(pattern_um * shift_um)
    # Each number fitted to n steps takes 1/n of their variance with it.
    alone_um *= np.sqrt(crowd / np.maximum(crowd - 1 - mean(pattern_um**2), 1))
    return np.where(crowd >= CROWD, alone_um, shift_um)


def _steady_flow(steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    """Each step by a polynomial flow, and how many terms the Bayesian information criterion gave each axis."""
    count = len(steps.time)
    low_um, high_um = steps.midpoint_um.min(0), steps.midpoint_um.max(0)
    place = (2 * steps.midpoint_um - low_um - high_um) / (high_um - low_um + 1e-9)
    root = np.sqrt(steps.duration)[:, None]  # a Brownian step grows as the root of its duration
    sizes = TERMS[: max(1, np.searchsorted(TERMS, count / STEPS_PER_TERM))]
    chunks = [slice(start, start + CHUNK) for start in range(0, count, CHUNK)]

    def basis(rows: slice, size: int) -> np.ndarray:
        x, y, z = (legvander(place[rows, axis], MOST_DEGREE).T[POWERS[:size, axis]] for axis in range(3))
        return (x * y * z).T * root[rows]

    target = steps.shift_um / root
    gram, moment = np.zeros((sizes[-1], sizes[-1])), np.zeros((sizes[-1], 3))
    for rows in chunks:
        terms = basis(rows, sizes[-1])
        gram += terms.T @ terms
        moment += terms.T @ target[rows]
    fits = np.zeros((len(sizes), sizes[-1], 3))
    for fit, size in zip(fits, sizes, strict=True):
        fit[:size] = np.linalg.lstsq(gram[:size, :size], moment[:size])[0]
    left = np.maximum((target**2).sum(0) - (fits * moment).sum(1), 1e-30)
    best = np.argmin(count * np.log(left) + sizes[:, None] * np.log(count), axis=0)
    used = sizes[best].max()
    flow = np.concatenate([basis(rows, used) @ fits[best, :used, range(3)].T for rows in chunks])
    return flow * root, sizes[best]
