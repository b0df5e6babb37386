"""From frames to particles in one call."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..rig import Detections
from .notes import Notes
from .stream_localiser import localise_film

if TYPE_CHECKING:  # every stage imports this package, and most need neither
    import pandas as pd

    from ..acquisition.files import FrameSource, RigSource


class FrameWarning(UserWarning):
    """The localiser had to estimate something, or a frame gave few particles or should not be trusted."""


def locate(
    frames: "FrameSource",
    rig: "RigSource | None" = None,
    background: "FrameSource | None" = None,
    fit: bool = True,
    device: str = "auto",
) -> "pd.DataFrame":
    """Find and track the particles in `frames`, as a table with one row per particle per frame.

    Args:
        frames: a 2D or 3D array, a list of 2D arrays, the path of a recording, image, stack, video or folder, or a
            list of paths.
        rig: the path of a rig file, a dict of its tables, or a `Rig`. A recording carries its own.
        background: frames of the empty cell, in any form that `frames` takes. They are averaged.
        fit: False gives the network's proposals alone.
        device: "auto", "cpu" or "cuda".

    Raises:
        HoloflowError: for input that cannot be used, with the cause in one line.
    """
    from ..recording import table

    return table(stream(frames, rig, background, fit, device))


def stream(
    frames: "FrameSource",
    rig: "RigSource | None" = None,
    background: "FrameSource | None" = None,
    fit: bool = True,
    device: str = "auto",
) -> Iterator[Detections]:
    """As `locate`, but one frame's detections at a time, in constant memory."""
    from ..acquisition.files import open_inputs

    notes = Notes()
    with open_inputs(frames, rig, background) as inputs:
        for record in localise_film(inputs, fit, device):
            for line in notes.news(record):
                warnings.warn(line, FrameWarning, stacklevel=2)
            if isinstance(record, Detections):
                yield record
