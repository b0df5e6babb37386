"""Frames that were taken earlier, wherever they are kept."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..recording import SUFFIXES, Recording
from ..rig import Event, Frame, Gap, HoloflowError, Record, Rig, Shot
from .folder import frame_numbers, list_images, read_image
from .stacks import MOST_CHANNELS, array_stack, open_stack

Source = str | os.PathLike[str] | np.ndarray | Sequence[np.ndarray]


class Film(Sequence[Frame]):
    """Grey frames, each read only when it is asked for. Only a recording's can differ in size."""

    def __init__(self, source: Source, opened: ExitStack) -> None:
        self.recording: Recording | None = None
        self.frame_rate_hz: float | None = None  # gives times to frames that have none
        self.numbers: Sequence[int] | np.ndarray
        self._read: Callable[[int], Frame]
        self._name: Callable[[int], str] = lambda position: f"frame {position}"
        if isinstance(source, np.ndarray):
            stack = array_stack(source)
            self._take(range(stack.length), stack.read)
        elif isinstance(source, str | os.PathLike):
            self._open(Path(source), opened)
        elif hasattr(source, "__len__") and hasattr(source, "__getitem__"):
            self._take(range(len(source)), source.__getitem__)
        else:
            raise HoloflowError(f"Frames must be a path, an array or a list of arrays, not {type(source).__name__}")
        if not len(self):
            raise HoloflowError(f"{source if isinstance(source, str | os.PathLike) else 'The input'} holds no frames")

    def _open(self, path: Path, opened: ExitStack) -> None:
        self._name = lambda position: f"frame {position} of {path}"
        if not os.path.lexists(path):
            raise HoloflowError(f"There is no file or folder {path}")
        if path.is_dir():
            images = list_images(path)
            self._name = lambda position: str(images[position])
            self._take(frame_numbers(images), lambda position: read_image(images[position]))
        elif path.suffix.lower() in SUFFIXES:
            self.recording = recording = opened.enter_context(Recording(path))
            self.numbers, self._read = recording.frames.numbers, recording.frames.__getitem__
        else:
            stack = open_stack(path, opened)
            self._take(range(stack.length), stack.read)

    def _take(self, numbers: Sequence[int], read: Callable[[int], np.ndarray]) -> None:
        self.numbers = numbers
        self._read = lambda position: Frame(int(numbers[position]), None, read(position))

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Frame]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, position: Any) -> Any:
        position = range(len(self))[position]
        if isinstance(position, range):
            return [self[each] for each in position]
        shape, frame = self.shape, self._read(position)
        pixels = _grey(frame.pixels, self._name(position))
        if pixels.shape != shape and not self.recording:
            sizes = [" x ".join(map(str, each[::-1])) for each in (pixels.shape, shape)]
            raise HoloflowError(f"Frames differ in size: {self._name(position)} is {sizes[0]}, the first {sizes[1]}")
        if frame.time_s is None and self.frame_rate_hz:
            return replace(frame, time_s=frame.number / self.frame_rate_hz, pixels=pixels)
        return replace(frame, pixels=pixels)

    def records(self, position: int) -> list[Record]:
        """The frame, led by what else a recording logged since the frame before. The last is followed by the rest."""
        number = self.numbers[position]
        before = self._logged(self.numbers[position - 1] + 1 if position else -math.inf, number)
        return [*before, self[position], *(self._logged(number + 1, math.inf) if position == len(self) - 1 else [])]

    def _logged(self, first: float, last: float) -> list[Event | Gap | Shot]:
        ledgers = [self.recording.events, self.recording.gaps, self.recording.left_out] if self.recording else []
        found: list[Event | Gap | Shot] = [record for ledger in ledgers for record in ledger.span(first, last)]
        return sorted(found, key=lambda record: record.number if isinstance(record, Frame) else record.frame)

    def of_epoch(self, epoch: int) -> "Film":
        """The frames that share one background."""
        if not self.recording:
            return self
        epochs = self.recording.stamps("epoch")[self.recording.stamps("pixels_count") > 0]
        positions, part = np.flatnonzero(epochs == epoch), copy(self)
        part.numbers, part._read = np.asarray(self.numbers)[positions], lambda at: self._read(positions[at])
        return part

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return _grey(self._read(0).pixels, self._name(0)).shape


def _grey(picture: np.ndarray, name: str) -> np.ndarray:
    """A copy of the picture with one value per pixel, in its own number type where possible."""
    pixels = np.asarray(picture)
    if pixels.dtype.kind not in "uif" or not pixels.size:
        raise HoloflowError(f"Cannot use {name}: it holds {pixels.size} values of type {pixels.dtype}, not intensities")
    if pixels.ndim == 3 and pixels.shape[-1] <= MOST_CHANNELS:
        colours = pixels[..., : 3 if pixels.shape[-1] > 2 else 1]  # without alpha
        pixels = colours[..., 0] if (colours == colours[..., :1]).all() else colours.mean(axis=-1, dtype=np.float32)
    if pixels.ndim != 2:
        raise HoloflowError(f"Cannot use {name}: its shape is {pixels.shape}, not (rows, columns)")
    if not np.isfinite(pixels).all():
        raise HoloflowError(f"Cannot use {name}: some of its pixels are NaN or infinite")
    return np.array(pixels, pixels.dtype.newbyteorder("="), order="C")


@dataclass(frozen=True)
class Inputs:
    """All that the localiser needs to work on a film."""

    film: Film
    rig: Rig
    background: np.ndarray | None  # of the first frame

    def background_of(self, epoch: int) -> np.ndarray | None:
        if self.film.recording and epoch != Shot.of(self.film[0]).epoch:
            return self.film.recording.given_background(epoch)
        return self.background

    @property
    def metadata(self) -> dict[str, str]:
        return self.film.recording.metadata if self.film.recording else {}


@contextmanager
def open_inputs(
    source: Source, rig: Rig | str | os.PathLike[str] | None = None, background: Source | None = None
) -> Iterator[Inputs]:
    """A recording supplies whichever of the rig and the background is not given."""
    with ExitStack() as opened:
        film = Film(source, opened)
        if rig is None and film.recording:
            rig = film.recording.rig
        if rig is None:
            raise HoloflowError("Only a recording carries its own rig: give a rig file (--rig rig.toml)")
        if not isinstance(rig, Rig):
            rig = Rig.load(Path(rig))
        film.frame_rate_hz = rig.camera.frame_rate_hz
        if background is not None:
            yield Inputs(film, rig, mean_frame(background))
        else:
            yield Inputs(film, rig, film.recording and film.recording.given_background(Shot.of(film[0]).epoch))


def mean_frame(source: Source) -> np.ndarray:
    with ExitStack() as opened:
        return average(Film(source, opened))


def average(frames: Sequence[Frame]) -> np.ndarray:
    total = np.zeros(frames[0].pixels.shape)
    for frame in frames:
        if frame.pixels.shape != total.shape:
            raise HoloflowError(f"Frame {frame.number} differs in size from the first of its recording")
        total += frame.pixels
    return (total / len(frames)).astype(np.float32)  # as a recording stores it
