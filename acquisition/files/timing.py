"""Which of a file's own times and the rig's frame rate to believe."""

import math

import numpy as np

from .stack import Stack

RATES_AGREE = 0.02


def choose_times(stack: Stack, rig_hz: float | None) -> tuple[np.ndarray | None, float | None, list[str]]:
    """Each frame's stamp if all have one, else the frame rate if there is one, and a note if the two sources differ.

    Stamps were measured, so they come first. A stated interval is often a program's default, so it comes last.
    """
    stamps_s = stack.times_s
    if stamps_s is not None and np.isfinite(stamps_s).all() and (np.diff(stamps_s) > 0).all():
        file_hz = 1 / float(np.median(np.diff(stamps_s))) if len(stamps_s) > 1 else None
        return stamps_s, None, _disagreement(file_hz, rig_hz, "its time stamps are used")
    file_hz = 1 / stack.interval_s if 0 < stack.interval_s < math.inf else None
    return None, rig_hz or file_hz, _disagreement(file_hz, rig_hz, "the rig's rate is used")


def _disagreement(file_hz: float | None, rig_hz: float | None, outcome: str) -> list[str]:
    if not (file_hz and rig_hz) or math.isclose(file_hz, rig_hz, rel_tol=RATES_AGREE):
        return []
    return [f"The file has {file_hz:.4g} frames a second and the rig {rig_hz:.4g}: {outcome}"]
