"""Takes the flow out of the steps, along each particle's own path, so that shear does not pass for diffusion."""

import numpy as np

from ..statistics import TINY, robust_sigma
from ..steps import WILD, Steps
from .field import FlowField, fit_field

CROWD = 10  # particles in a frame that are enough to show what they share


def separate_flow(
    steps: Steps, like: FlowField | None, search: bool = True, errors: bool = False
) -> tuple[FlowField, Steps]:
    """Fit the mean flow as `fit_field` does. Return it, and the steps less it and less what each frame shares."""
    field = fit_field(steps, like, search, errors)
    flow_um = _flow_um(steps, field)
    own_um = _own_um(steps, flow_um)
    if not np.array_equal(own_um, steps.shift_um - flow_um):  # the pulses or jolts have disturbed that fit
        field = fit_field(steps._replace(shift_um=flow_um + own_um), field, search, errors)
        own_um = _own_um(steps, _flow_um(steps, field))
    return field, steps._replace(shift_um=own_um)


def _flow_um(steps: Steps, field: FlowField) -> np.ndarray:
    """Each step by the field. A component that adds more than it explains is there only to cancel the divergence."""
    velocity = field.velocity(steps.midpoint_um)
    mean = np.average(velocity, 0, steps.duration)
    pattern = velocity - mean
    explains = 2 * np.einsum("ni,ni->i", pattern, steps.shift_um) > steps.duration @ pattern**2
    return (mean + explains * pattern) * steps.duration[:, None]


def _own_um(steps: Steps, flow_um: np.ndarray) -> np.ndarray:
    shift_um, frame = steps.shift_um - flow_um, steps.ordinal - steps.ordinal.min()
    # A step that bridges a miss shares nothing with the others that end in its frame.
    counted = ~steps.bridges & (abs(shift_um) <= WILD * robust_sigma(shift_um) + 1e-9).all(1)
    axes = [_less_shared(shift, flow, frame, counted) for shift, flow in zip(shift_um.T, flow_um.T, strict=True)]
    return np.column_stack(axes)


def _less_shared(shift_um: np.ndarray, flow_um: np.ndarray, frame: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Take out each frame's mean step, as from a jolt of the stage, and its multiple of the flow, as from a pump."""
    crowd = np.bincount(frame, counted)
    is_crowd = crowd >= CROWD

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(frame, values * counted) * is_crowd / np.maximum(crowd, 1)

    pattern = flow_um - mean(flow_um)[frame]
    pattern /= np.sqrt(mean(pattern**2) + 1e-12)[frame]
    offset_um, gain_um = mean(shift_um), mean(pattern * shift_um)
    # By chance, each of the two numbers takes one step's worth of variance out of its frame.
    explained, frames = crowd @ (offset_um**2 + gain_um**2), is_crowd.sum()
    by_chance = 2 * frames * (crowd @ mean(shift_um**2) - explained) / (crowd @ is_crowd - 2 * frames + TINY)
    if explained <= by_chance * (1.5 + 4 / np.sqrt(frames + TINY)):
        return shift_um
    restored = np.where(is_crowd, np.sqrt(crowd / np.maximum(crowd - 2, 1)), 1)
    return (shift_um - offset_um[frame] - pattern * gain_um[frame]) * restored[frame]
