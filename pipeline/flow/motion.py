"""What the tracker learns about the sample as it goes: the flow, and how far particles stray from it."""

from collections import deque

import numpy as np

from .flow_map import FlowMap, Steps
from .matching import thinned

MEMORY_STEPS = 4096
MEMORY_FRAMES = 16
REFIT_FRAMES = 4  # how often a steady flow is fitted again
FIRST_STEP_UM = 0.15  # a Brownian step, until the data give a better one


class Motion:
    def __init__(self, steps: Steps, interval: float) -> None:
        """Start from the steps of one pair of frames."""
        self.diffusion = np.full(3, FIRST_STEP_UM**2 / interval)  # variance that position gains in unit time
        self.unrest = np.zeros(3)  # and velocity
        self.flow = FlowMap(self._with_diffusion(steps, interval))
        self._history: deque[Steps] = deque(maxlen=MEMORY_FRAMES)
        self._frames_unfitted = 0

    def learn_flow(self, steps: Steps, slip: np.ndarray, interval: float) -> None:
        """Take in one frame's steps, with each one's velocity less the flow's."""
        steps = self._with_diffusion(steps, interval)
        if _has_changed(Steps(*(thinned(column, 256) for column in steps)), thinned(slip, 256)):
            self._history.clear()
        self._history.append(steps)
        self._frames_unfitted += 1
        if self._frames_unfitted >= min(REFIT_FRAMES, len(self._history) / 4):
            recent = (np.concatenate(column) for column in zip(*self._history, strict=True))
            most = max(MEMORY_STEPS, len(slip))
            self.flow, self._frames_unfitted = FlowMap(Steps(*(column[-most:] for column in recent))), 0

    def learn_diffusion(self, slip_change: np.ndarray, noise: np.ndarray, interval: float) -> None:
        """From one step to the next, slip changes by two Brownian steps and three localisation errors."""
        excess = _excess(slip_change, 3 * noise + 2 * self.diffusion / interval) * interval / 2
        self.diffusion = np.maximum(self.diffusion + excess, self.diffusion / 4)

    def learn_unrest(self, miss_um: np.ndarray, variance: np.ndarray, interval: float) -> None:
        """Whatever else makes predictions miss is put down to changes of velocity."""
        self.unrest = np.maximum(self.unrest + _excess(miss_um, 1.1 * variance) / (3 * interval**3), 0)

    def _with_diffusion(self, steps: Steps, interval: float) -> Steps:
        return steps._replace(noise=steps.noise + self.diffusion / interval)


def _excess(miss: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """By how much the variance on each axis should rise: a step of Fisher scoring, shorter on few samples."""
    if not len(miss):
        return np.zeros(3)
    miss, variance = thinned(miss, 512), thinned(variance, 512)
    surprise = np.minimum(miss**2 / variance, 9) - 1
    return (surprise / variance).sum(0) / (variance**-2).sum(0) * len(miss) / (len(miss) + 20)


def _has_changed(steps: Steps, slip: np.ndarray) -> bool:
    """Whether the particles slip together, in one direction or along their streamlines."""
    expected = steps.velocity - slip
    weight = 1 / steps.noise
    patterns = [*np.eye(3)[:, None] * np.ones_like(slip), expected]
    clipped = np.clip(slip, -3 / np.sqrt(weight), 3 / np.sqrt(weight))
    return any(
        (weight * pattern * clipped).sum() ** 2 > (16 + 0.1 * len(slip)) * (weight * pattern**2).sum()
        for pattern in patterns
    )
