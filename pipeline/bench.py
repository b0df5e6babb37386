"""Timing the localiser, against a yardstick that is timed on the same machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import psutil
import scipy.fft

from ..rig import Frame, Rig
from .localiser import Localiser

WARM_UP_FRAMES = 3  # the tracker needs two frames to find the flow, and a third to pick up what enters the view


@dataclass(frozen=True)
class Timing:
    """How long a localiser took over a film, in seconds, and in how much memory."""

    device: str
    start_s: float  # loading the network and estimating what the rig file leaves out
    cold_s: float  # the first frame, which has no tracks to start from
    delays_s: np.ndarray  # from frame to particles, for each frame after the warm-up
    stages_s: dict[str, float]  # for one of those frames
    particles: float
    memory_bytes: int


def yardstick_s() -> float:
    """Return the time of a plain backpropagation: 100 planes of 1024² in single precision, on two threads."""
    spectrum, kernel = np.exp(1j * np.random.default_rng(0).uniform(0, 7, (2, 1024, 1024))).astype(np.complex64)
    times_s = []
    for _ in range(3):
        start = perf_counter()
        for _ in range(100):
            np.abs(np.asarray(scipy.fft.ifft2(spectrum * kernel, workers=2)))
        times_s.append(perf_counter() - start)
    return min(times_s)


def time_localiser(rig: Rig, frames: Sequence[Frame], background: np.ndarray | None, device: str) -> Timing:
    """There must be more than WARM_UP_FRAMES frames."""
    start = perf_counter()
    localiser = Localiser(rig, frames, background, device=device)
    start_s, times_s, counts, memory_bytes = perf_counter() - start, [], [], 0
    for position, frame in enumerate(frames):
        if position == WARM_UP_FRAMES:
            localiser.stopwatch.seconds.clear()
        start = perf_counter()
        counts.append(len(localiser(frame).particles))
        times_s.append(perf_counter() - start)
        memory_bytes = max(memory_bytes, psutil.Process().memory_info().rss)
    delays_s = np.array(times_s[WARM_UP_FRAMES:])
    stages_s = {stage: total / len(delays_s) for stage, total in localiser.stopwatch.seconds.items()}
    return Timing(localiser.device, start_s, times_s[0], delays_s, stages_s, float(np.mean(counts)), memory_bytes)
