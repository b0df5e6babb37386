"""What a calibration is made from."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..acquisition.files import FrameSequence
from ..rig import Frame, HoloflowError

Frames = Sequence[Frame]


@dataclass(frozen=True)
class FramesWithLength:
    """Holds frames and their known length: a grid's period or a stage's move. Its sign does not matter."""

    frames: Frames
    length_um: float

    def __post_init__(self) -> None:
        if not 0 < abs(self.length_um) < math.inf:
            raise HoloflowError(f"A grid's period or a stage's move cannot be {self.length_um:g} µm")


@dataclass(frozen=True)
class TranslationStage:
    """Describes the stage that moves the cell: its standard error, and the immersion medium that it moves through."""

    error_um: float = 0.5  # of one move
    immersion_index: float = 1.0  # of what lies between the objective and the cell


@dataclass(frozen=True)
class CalibrationFrames:
    """Holds the frames of each step, all of one size and pixel type. Any step may be left out."""

    dark: Frames | None = None  # with the beam blocked
    background: Frames | None = None  # of the empty cell
    sample: Frames | None = None  # of a dilute suspension of beads
    grid: FramesWithLength | None = None
    stuck: Frames | None = None  # of beads that cannot move
    sideways: FramesWithLength | None = None  # of the same beads, after a move from there
    axial: FramesWithLength | None = None

    def __post_init__(self) -> None:
        if (self.sideways or self.axial) and not self.stuck:
            raise HoloflowError("A stage move needs frames of the same beads from before it: give --stuck")
        if not (by_step := self.by_step()):
            raise HoloflowError("There are no frames to calibrate from")
        kinds = {name: _kind(frames[0].pixels) for name, frames in by_step.items()}
        first = next(iter(kinds))
        for name, kind in kinds.items():
            if kind != kinds[first]:
                raise HoloflowError(f"The {name} frames are {kind}, but the {first} frames are {kinds[first]}")

    def by_step(self) -> dict[str, Frames]:
        """Return the frames of each step that has any, by the step's name."""
        return {
            name: step.frames if isinstance(step, FramesWithLength) else step
            for name, step in vars(self).items()
            if step
        }


def open_calibration_frames(
    paths: Mapping[str, Path | tuple[Path, float] | None], opened: ExitStack
) -> CalibrationFrames:
    """Open each step's frames from its path, or its path and length in µm. `opened` closes the files."""
    by_step = {name: FrameSequence(path, opened) for name, path in paths.items() if isinstance(path, Path)}
    known = {
        name: FramesWithLength(FrameSequence(it[0], opened), it[1])
        for name, it in paths.items()
        if isinstance(it, tuple)
    }
    return CalibrationFrames(**by_step, **known)  # pyright: ignore[reportArgumentType]


def _kind(pixels: np.ndarray) -> str:
    return f"{pixels.shape[1]} x {pixels.shape[0]} pixels of {pixels.dtype}"
