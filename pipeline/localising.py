"""The one path from frames to detections, which live, replay, `locate` and the API all take."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..rig import Detections, Frame, Rig, Setup


def localise(
    frames: Iterable[Frame],
    rig: Rig,
    preview: Sequence[Frame] | None,
    background: np.ndarray | None,
    fit: bool,
    device: str,
) -> Iterator[Setup | Frame | Detections]:
    """Each frame and then its detections, led by a setup at the start and whenever that changes.

    Estimates are made from `preview`, or from the first frame where the rest are still to come.
    """
    from .localiser import Localiser  # here, so that stages that only pass records on never load PyTorch

    localiser, told = None, None
    for frame in frames:
        localiser = localiser or Localiser(rig, preview or [frame], background, fit, device)
        found = localiser(frame)
        if told != (state := (localiser.rig, localiser.background_kind, list(localiser.notes))):
            estimated, kind, notes = told = state
            yield Setup(frame.number, estimated, localiser.background.copy(), kind, fit, localiser.device, notes)
        yield frame
        yield found
