"""What a camera process keeps on disk, so that its successor can carry the run on if it dies."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ...rig import StampedFrame, Stored
from ...rig.processes import StateFile
from ...rig.transport import Attach
from ..cameras import StreamPosition


class Checkpoint(BaseModel):
    """The state of one run at the camera. It is saved before any stage can get the frame that it counts."""

    terms: Attach = Attach()
    is_attached: bool = True  # a standalone camera keeps its position between runs too
    position: StreamPosition = StreamPosition()
    first_epoch: int = 0
    first_recorded: int | None = None  # the number of the first frame that the recorder must account for
    captured: int = 0
    offered: int = 0
    lost_unrecorded: int = 0  # before the run had a recorder
    stored: Stored | None = None


class CameraFolder:
    """The files of a camera process, in the folder that holds its sockets."""

    def __init__(self, path: Path) -> None:
        self.path, self.heartbeat = path, path / "heartbeat.json"
        self.checkpoint = StateFile(path / "checkpoint.json", Checkpoint)
        self._background = path / "background.npz"

    def save_background(self, background: StampedFrame) -> None:
        """Keep a background that was taken, with its epoch."""
        draft = self._background.with_stem("draft")
        np.savez(draft, pixels=background.pixels, frame=background.number, epoch=background.epoch)
        draft.replace(self._background)

    def background(self) -> StampedFrame | None:
        """Return the background that was saved last, if any."""
        if not self._background.exists():
            return None
        with np.load(self._background) as saved:
            return StampedFrame(int(saved["frame"]), None, saved["pixels"], epoch=int(saved["epoch"]))
