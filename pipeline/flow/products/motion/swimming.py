"""Motion of a particle's own: whether there is any, how fast it is, and where it turns."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d
from scipy.spatial import KDTree

from ..statistics import SIGNIFICANT, TINY, Estimate, ratio, robust_sigma
from ..steps import Steps
from .field import LEAST_TRACKS, FlowField

LEAST_TURN_RAD = np.radians(30)
TURN_CHI2 = 20  # on three axes, noise passes this once in 6000 tries
MOST_LEG_STEPS = 16
SHARED = 0.3  # neighbours whose velocities correlate more than this are carried by one flow


class Turns(NamedTuple):
    """Sudden changes of direction, found by comparing the legs before and after each point of a track."""

    is_turn: np.ndarray  # (n,): whether one happens at the start of each step
    is_tested: np.ndarray  # (n,): whether both legs are there
    leg_steps: int
    least_rad: float  # the smallest turn that shows


def persistence(steps: Steps, way: np.ndarray) -> Estimate:
    """Return the mean square of the lasting velocity along a unit vector.

    It is the product of velocities two steps apart, which share neither Brownian motion nor localisation error. A
    shaking stage moves a whole frame, so the error is the larger of those along tracks and by frame.
    """
    now, speed = steps.followed(2), steps.shift_um @ way / steps.duration
    product, each = speed[now] * speed[now + 2], np.ones(len(now))
    by_track, by_frame = (
        ratio(product, each, label[now] - label.min()) for label in (steps.stretches(8), steps.ordinal)
    )
    return Estimate(by_track.value, float(np.fmax(by_track.error, by_frame.error)))


def is_swimming(steps: Steps, own: Steps) -> bool:
    """Whether what the flow leaves of the steps lasts, goes every way, and is not shared with neighbours."""
    if len(np.unique(own.track)) < LEAST_TRACKS:  # too few to tell their own motion from a flow
        return False
    sideways = np.linalg.eigh(steps.velocity[:, :2].T @ steps.velocity[:, :2])[1]
    across, along, up = *np.vstack([sideways, [0, 0]]).T, np.array([0, 0, 1.0])
    left_across, left_along, left_up = (persistence(own, way) for way in (across, along, up))
    if not (
        left_across.value
        > max(SIGNIFICANT * left_across.error, left_along.value / 10, 1e-6 * np.mean(steps.velocity**2))
    ):
        return False
    unexplained = left_across.value > persistence(steps, across).value / 2
    whole_up = persistence(steps, up)  # in a vortex, only depth is free of flow
    unexplained |= whole_up.significant and left_up.value > whole_up.value / 2 > left_across.value / 8
    return unexplained and _neighbour_correlation(own) < SHARED


def _neighbour_correlation(own: Steps) -> float:
    """Correlate each step with the next but one of the nearest particle, against the same for its own."""
    now = own.followed(2)
    frames = np.unique(own.ordinal[now])
    now = now[np.isin(own.ordinal[now], frames[:: -(-len(now) // 20_000)])]
    apart_um = 2 * np.linalg.norm(np.ptp(own.midpoint_um, axis=0))
    places = np.column_stack([own.midpoint_um[now], own.ordinal[now] * apart_um])
    distance_um, nearest = (np.asarray(each)[:, 1] for each in KDTree(places).query(places, 2))
    paired = distance_um < apart_um
    mine, theirs, shift_um = now[paired], now[nearest[paired]], own.shift_um
    return float(np.sum(shift_um[mine] * shift_um[theirs + 2]) / (np.sum(shift_um[mine] * shift_um[mine + 2]) + TINY))


def find_turns(own: Steps) -> Turns:
    """Find the turns in steps with the flow taken out. The legs are just long enough to show the least turn."""
    shift_um, now = own.shift_um, own.followed(2)
    some = now[:: max(1, len(now) // 20_000)]
    first, second, third = (shift_um.take(some + offset, 0) for offset in range(3))
    step_um2 = max(float(np.median((first * third).sum(1))) if len(some) else 0, TINY)
    # With a Brownian variance b and a localisation variance s, these are 2 b + 6 s and 2 b + 4 s.
    next_um2, later_um2 = robust_sigma(second - first) ** 2, robust_sigma(third - first) ** 2
    jitter_um2 = ((next_um2 - later_um2) / 2).clip(0, later_um2 / 5)
    legs = np.arange(1, MOST_LEG_STEPS + 1)
    variance = np.outer(legs, later_um2 - 4 * jitter_um2) + 6 * jitter_um2 + 1e-12
    least_rad = 2 * np.arcsin(np.sqrt(TURN_CHI2 / (1 / variance).mean(1) / step_um2).clip(0, 2 * legs) / (2 * legs))
    leg = int(legs[np.argmax(least_rad <= max(1.5 * LEAST_TURN_RAD, least_rad[-1]))])

    path_um, start = np.cumsum(np.vstack([np.zeros(3), shift_um]), axis=0), own.followed(2 * leg - 1)
    before_um, after_um = (path_um.take(start + n + leg, 0) - path_um.take(start + n, 0) for n in (0, leg))
    chi2, is_tested = np.zeros(len(shift_um)), np.zeros(len(shift_um), bool)
    chi2[start + leg], is_tested[start + leg] = (after_um - before_um) ** 2 @ (1 / variance[leg - 1]), True
    is_turn = (chi2 > TURN_CHI2) & (chi2 == maximum_filter1d(chi2, 2 * leg + 1))
    is_tested[1:-1] &= is_tested[:-2] & is_tested[2:]  # a peak at an end is the flank of a turn beyond it
    is_turn &= is_tested
    one, other = (each[is_turn[start + leg]] for each in (before_um, after_um))
    lengths_um2 = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    is_turn[is_turn] = (one * other).sum(1) < np.cos(LEAST_TURN_RAD) * lengths_um2
    return Turns(is_turn, is_tested, leg, max(float(least_rad[leg - 1]), LEAST_TURN_RAD))


def swimming_summary(own: Steps, field: FlowField, tracks: pd.DataFrame) -> tuple[dict[str, Estimate], str]:
    """Return the swimmers' share, mean speed and tumble rate, and a note on how the rate was found."""
    speed, duration = tracks["swimming_speed_um_s"].to_numpy(), tracks["duration_s"].to_numpy()
    swims, judged, each = speed > 0, np.isfinite(speed), np.arange(len(tracks))
    share = ratio(duration * swims, duration * judged, each)
    mean_speed = ratio(np.nan_to_num(speed) * duration, duration * swims, each)

    turns = find_turns(own)
    # A turn hides any other within a leg of it, and small turns do not show. In a random turn, cos θ is evenly spread.
    exposed = own.duration * (turns.is_tested - turns.is_turn * turns.leg_steps) * share.value
    seen, shown = ratio(turns.is_turn.astype(float), exposed, own.track), (1 + np.cos(turns.least_rad)) / 2
    rate = Estimate()
    if shown > 0.5:
        rate = Estimate(seen.value / shown, float(np.hypot(seen.error, seen.value * (1 - shown) / 2)) / shown)
    # Unresolved flow adds to the speed in squares, and each tumble that goes unseen costs about half a step.
    flows = field.replicates(own.midpoint_um[:: 1 + len(own.run) // 1000])
    unresolved = 3 * np.mean((flows[..., 1:] - flows[..., :1]) ** 2) / (2 * mean_speed.value)
    corners = mean_speed.value * np.nan_to_num(seen.value) * np.median(own.duration) / 2
    mean_speed = Estimate(mean_speed.value, math.hypot(mean_speed.error, unresolved, corners))
    note = (
        f"Turns show from {np.degrees(turns.least_rad):.0f}°. The tumble rate allows for smaller ones "
        "as if directions were random."
        if shown > 0.5
        else "No tumble rate is given: the swimmers are too slow, against their diffusion, for turns to show."
    )
    return {"swimming_share": share, "swimming_speed_um_s": mean_speed, "tumble_rate_per_s": rate}, note
