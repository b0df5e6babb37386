"""The frequency of a periodic flow."""

from typing import NamedTuple

import numpy as np
from scipy.fft import rfft
from scipy.optimize import minimize_scalar

from ..statistics import TINY, Estimate, ratio
from ..steps import Steps

LEAST_CYCLES = 2
HARMONICS = 3
PADDING = 4
BAND = 8  # independent frequencies on each side of the peak, from which its noise is judged
PROMINENCE = 20  # the peak's power over that noise, beyond what the highest of so many frequencies has by chance
MOST_SAMPLES = 2**20


class Cycle(NamedTuple):
    """A periodic flow's frequency, and a time at which its fundamental is fastest forwards."""

    frequency: Estimate
    crest_time: float

    def phase(self, time: np.ndarray) -> np.ndarray:
        """Return the share of a cycle since the last crest."""
        return (time - self.crest_time) * self.frequency.value % 1

    def phase_bin(self, steps: Steps, bins: int) -> np.ndarray:
        """Return which of so many bins the middle of each step falls in. The first is centred on the crest."""
        return np.rint(self.phase(steps.time - steps.duration / 2) * bins).astype(int) % bins


def find_cycle(steps: Steps, pattern: np.ndarray, departure_um: np.ndarray) -> Cycle | None:
    """Look for a period in the steps' (n, 3) departures from the mean flow, projected on an (n, 3) pattern."""
    _, frame = np.unique(steps.ordinal, return_inverse=True)
    single = ~steps.bridges
    weight = np.bincount(frame, single * (pattern**2).sum(1) * steps.duration)
    seen = np.flatnonzero(weight > 0)
    if len(seen) < 8 * LEAST_CYCLES:
        return None
    time = np.bincount(frame, single * (steps.time - steps.duration / 2))[seen] / np.bincount(frame, single)[seen]
    signal, weight = np.bincount(frame, single * (pattern * departure_um).sum(1))[seen] / weight[seen], weight[seen]
    elapsed, span, weight = time - time[0], np.ptp(time), weight / weight.mean()
    interval = max(float(np.median(steps.duration)), span / MOST_SAMPLES)
    slot = np.rint(abs(elapsed) / interval).astype(int)
    size = 1 << int(PADDING * slot.max()).bit_length()

    def power(values: np.ndarray) -> np.ndarray:
        return abs(np.asarray(rfft(np.bincount(slot, weight * values), size))) ** 2

    def harmonics(frequency: float, count: int) -> tuple[np.ndarray, np.ndarray]:
        phases = 2 * np.pi * frequency * np.outer(elapsed, np.arange(1, count + 1))
        terms = np.column_stack([np.cos(phases), np.sin(phases), np.ones(len(time)), elapsed / span])
        fit = np.linalg.lstsq(terms * np.sqrt(weight)[:, None], signal * np.sqrt(weight))[0]
        return fit, signal - terms @ fit

    spectrum = power(harmonics(0, 0)[1])
    peak, resolution = int(spectrum.argmax()), 1 / (size * interval)
    if peak * resolution * span < 0.9 * LEAST_CYCLES:
        return None
    count = int(np.clip(0.45 / (peak * resolution * interval), 1, HARMONICS))  # those below the Nyquist frequency
    bounds, options = ((peak - 1) * resolution, (peak + 1) * resolution), {"xatol": 1e-5 * resolution}
    found = minimize_scalar(lambda f: weight @ harmonics(f, count)[1] ** 2, bounds=bounds, options=options)
    frequency = float(found.x)  # pyright: ignore[reportAttributeAccessIssue]
    fit, residual = harmonics(frequency, count)
    band = BAND * size // (slot.max() + 1)
    noise = power(residual)[max(peak - band, 0) : peak + band].mean() + TINY
    if spectrum[peak] < noise * (PROMINENCE + 2 * np.log(len(time))):
        return None
    crest_time = time[0] + np.arctan2(fit[count], fit[0]) / (2 * np.pi * frequency)

    # Particles at different places swing with different phases, so which tracks were seen when adds to the error.
    since = steps.time - steps.duration / 2 - crest_time
    angle, size_um = 2 * np.pi * frequency * since, np.hypot(fit[count], fit[0]) * steps.duration
    slope_um = -2 * np.pi * (since - since.mean()) * size_um * np.sin(angle) * single
    square = (pattern**2).sum(1)
    miss_um = (pattern * departure_um).sum(1) - square * size_um * np.cos(angle)
    by_track = ratio(slope_um * miss_um, square * slope_um**2, steps.track).error
    by_noise = np.sqrt(3 / 2 * noise / spectrum[peak]) / (np.pi * span)  # the Cramér-Rao bound for one tone
    return Cycle(Estimate(frequency, float(np.fmax(by_track, by_noise))), crest_time)
