"""A film together with its rig and its background."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...rig import Frame, HoloflowError, Rig
from .sequence import FrameSequence, FrameSource

RigSource = Rig | str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Inputs:
    """All that the localiser needs to work on a film."""

    film: FrameSequence
    rig: Rig
    background: np.ndarray | None  # of the first frame

    def background_of(self, epoch: int) -> np.ndarray | None:
        """Return the background that was given for this epoch's frames, if there is one."""
        if self.film.recording and epoch != self.film.first_epoch:
            return self.film.recording.given_background(epoch)
        return self.background

    @property
    def metadata(self) -> dict[str, str]:
        """The user's own metadata, which only a recording has."""
        return self.film.recording.metadata if self.film.recording else {}


@contextmanager
def open_inputs(
    source: FrameSource, rig: RigSource | None = None, background: FrameSource | None = None
) -> Iterator[Inputs]:
    """Open a film. A recording supplies whichever of the rig and the background is not given."""
    with ExitStack() as opened:
        rig = None if rig is None else as_rig(rig)
        film = FrameSequence(source, opened, rig)
        if not (rig := rig or (film.recording and film.recording.rig)):
            raise HoloflowError("Only a recording carries its own rig: give a rig file (--rig rig.toml)")
        if background is not None:
            yield Inputs(film, rig, mean_frame(background))
        else:
            yield Inputs(film, rig, film.recording and film.recording.given_background(film.first_epoch))


def as_rig(rig: RigSource) -> Rig:
    """Return the rig that a path, a dict of the rig file's tables or a `Rig` describes."""
    if isinstance(rig, Rig):
        return rig
    if isinstance(rig, Mapping):
        return Rig.from_tables(dict(rig))
    if isinstance(rig, str | os.PathLike):
        return Rig.load(Path(rig))
    raise HoloflowError(f"The rig must be a path, a dict of the rig file's tables or a Rig, not {type(rig).__name__}")


def mean_frame(source: FrameSource) -> np.ndarray:
    """Return the (rows, columns) mean of the frames that can be read."""
    with ExitStack() as opened:
        film = FrameSequence(source, opened)
        return average(each for at in range(len(film)) for each in film.frame_or_gap(at) if isinstance(each, Frame))


def average(frames: Iterable[Frame]) -> np.ndarray:
    """Return the (rows, columns) float32 mean of one or more frames."""
    rest = iter(frames)
    total, count = next(rest).pixels.astype(float), 1
    for frame in rest:
        if frame.pixels.shape != total.shape:
            raise HoloflowError(f"Frame {frame.number} differs in size from the first of its recording")
        total, count = total + frame.pixels, count + 1
    return (total / count).astype(np.float32)  # as a recording stores it
