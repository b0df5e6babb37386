"""A quick look at a few frames, for displays that must agree with the full analysis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....rig import Detections
from ...measures import UM3_PER_UL
from .channel import find_fluid
from .steps import by_track, chosen, rows_of, track_of
from .stuck import is_stuck


class Survey(NamedTuple):
    """The wetted volume in view, and the track numbers of the stuck beads."""

    volume_ul: float
    stuck: np.ndarray


def survey_frames(frames: Sequence[Detections], view_um: np.ndarray) -> Survey:
    """Find the fluid and the stuck beads from where particles go in one frame or more, within a (3, 2) view."""
    rows = by_track(rows_of(frames))
    stuck = is_stuck(rows, track_of(rows))
    if stuck.all():
        return Survey(float(np.ptp(view_um, axis=1).prod() / UM3_PER_UL), np.unique(rows["particle"]))
    fluid = find_fluid(chosen(rows, ~stuck), view_um)
    return Survey(fluid.volume_ul([fluid.section]).value, np.unique(rows["particle"][stuck]))
