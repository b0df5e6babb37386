"""A folder or a list of files as one film: an image for each frame, or the parts of a recording."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...rig import HoloflowError
from .formats import DATASETS, IMAGES, READERS, VIDEOS, open_stack
from .names import frame_numbers, letters, natural_order
from .parts import File, Parts
from .stack import Stack, Unreadable


def open_folder(folder: Path, choice: str, frame_rate_hz: float | None, opened: ExitStack) -> Stack:
    paths = _list(folder)
    strays = _strays(paths)
    notes = [f"Left out of {folder} for having no number: {', '.join(path.name for path in strays)}"] * bool(strays)
    files = [(path, choice) for path in paths if path not in strays]
    if _are_images(files):
        return replace(_images(files, frame_rate_hz), notes=tuple(notes))
    parts = Parts(files, opened)
    parts.require_one_series()
    if len(paths := parts.paths) > 1:
        notes.append(f"{len(paths)} files are read as one recording, from {paths[0].name} to {paths[-1].name}")
    return replace(parts.stack, notes=tuple(notes))


def open_files(files: Sequence[File], frame_rate_hz: float | None, opened: ExitStack) -> Stack:
    """All of them, in the order given."""
    return _images(files, frame_rate_hz) if _are_images(files) else Parts(files, opened).stack


def _list(folder: Path) -> list[Path]:
    """The files of the commonest kind, in order. So a preview video or a file of settings may lie among images."""
    try:
        visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise HoloflowError(f"Cannot read {folder}: {error.strerror}") from None
    kinds = ([path for path in visible if path.suffix.lower() in kind] for kind in (IMAGES, VIDEOS, DATASETS))
    if not (paths := max(kinds, key=len)):
        raise HoloflowError(f"The folder {folder} holds no images or films ({', '.join(READERS)})")
    return [paths[at] for at in natural_order([_stem(path) for path in paths])]


def _strays(paths: list[Path]) -> list[Path]:
    """Such as `background.tif` among numbered frames, but not `run.tif` before `run_1.tif`."""
    unnumbered = [path for path in paths if not any(map(str.isdecimal, path.stem))]
    series, count = Counter(letters(path.stem) for path in paths).most_common(1)[0]
    return [path for path in unnumbered if letters(path.stem) != series] if count > len(unnumbered) else []


def _stem(path: Path) -> str:
    return path.stem.removesuffix(".ome")


def _are_images(files: Sequence[File]) -> bool:
    """The first file that opens tells, so that a long folder is not read through to be listed."""
    for file in files:
        with suppress(Unreadable), ExitStack() as opened:
            return len(open_stack(*file, opened)) == 1
    return True


def _images(files: Sequence[File], frame_rate_hz: float | None) -> Stack:
    def read(position: int) -> np.ndarray:
        with ExitStack() as opened:
            stack = open_stack(*files[position], opened)
            if len(stack) != 1:
                raise HoloflowError(f"{files[position][0]} holds {len(stack)} frames, but is among single images")
            return stack.read(0)

    numbers = frame_numbers([_stem(path) for path, _ in files], frame_rate_hz)
    return Stack(numbers, read, lambda position: str(files[position][0]))
