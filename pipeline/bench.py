"""Timing the localiser, against a yardstick that is timed on the same machine."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from time import perf_counter, thread_time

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
    cold_s: float  # the first frame, which has no tracks to start from
    delays_s: np.ndarray  # from frame to particles, for each frame after the warm-up
    stages_s: dict[str, float]  # for one of those frames
    particles: float
    memory_bytes: int
    # For the median one of those frames on a GPU: the host's processor time while it is not waiting, and the counts.
    host_s: float
    waits: int
    copies: int
    start_s: float = 0.0  # loading the network and estimating what the rig file leaves out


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
    """Time a new localiser's start, and then these frames."""
    start = perf_counter()
    localiser = Localiser(rig, frames, background, device=device)
    start_s = perf_counter() - start
    return replace(time_frames(localiser, frames), start_s=start_s)


def time_frames(localiser: Localiser, frames: Iterable[Frame]) -> Timing:
    """Time a localiser on more than `WARM_UP_FRAMES` frames."""

    def readings() -> np.ndarray:
        return np.array([perf_counter(), thread_time(), *astuple(localiser.transfers)])

    costs, counts, memory_bytes = [], [], 0
    for position, frame in enumerate(frames):
        if position == WARM_UP_FRAMES:
            localiser.stopwatch.seconds.clear()
        before = readings()
        counts.append(len(localiser(frame).particles))
        costs.append(readings() - before)
        memory_bytes = max(memory_bytes, psutil.Process().memory_info().rss)
    delays_s, busy_s, copies, waits, waiting_s = np.array(costs[WARM_UP_FRAMES:]).T
    stages_s = {stage: total / len(delays_s) for stage, total in localiser.stopwatch.seconds.items()}
    host_s, waits, copies = np.median([busy_s - waiting_s, waits, copies], axis=1).tolist()
    particles = float(np.mean(counts))
    return Timing(
        localiser.device, costs[0][0], delays_s, stages_s, particles, memory_bytes, host_s, round(waits), round(copies)
    )
