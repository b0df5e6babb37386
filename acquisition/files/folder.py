"""A folder, a pattern or a list of files as one film: an image for each frame, or the parts of a recording."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from ...rig import HoloflowError
from .formats import KINDS, READERS, open_stack
from .names import natural_order, number_frames
from .parts import File, Parts
from .series import require_one_series, require_parts_of_one, stem, strays
from .stack import Stack, Unreadable


def split_choice(name: str | os.PathLike[str]) -> File:
    """Split `scan.h5:/camera` into the file `scan.h5` and the choice `/camera`, unless a file has that very name."""
    text = os.fspath(name)
    cuts = [len(text), *(at for at in reversed(range(1, len(text))) if text[at] == ":")]
    for is_meant in (os.path.lexists, _matches):
        for cut in cuts:
            if is_meant(Path(text[:cut])):
                return Path(text[:cut]), text[cut + 1 :]
    raise HoloflowError(f"There is no file or folder {text}")


def open_path(path: Path, choice: str, frame_rate_hz: float | None, opened: ExitStack) -> Stack:
    """Open a file, a folder, or the files that a name with `*` in it matches."""
    if os.path.lexists(path) and not path.is_dir():
        return open_stack(path, choice, opened)
    paths = _commonest_kind(_visible(path) if path.is_dir() else _matches(path), path)
    left_out = strays(paths)
    names = ", ".join(sorted(each.name for each in left_out))
    notes = [f"Left out of {path} for not being numbered with the rest: {names}"] if left_out else []
    files = [(each, choice) for each in paths if each not in left_out]
    if stack := _images(files, frame_rate_hz):
        require_one_series([each for each, _ in files])
    else:
        parts = Parts(files, opened)
        require_parts_of_one(paths := parts.paths)
        stack = parts.stack
        if len(paths) > 1:
            notes.append(f"{len(paths)} files are read as one recording, from {paths[0].name} to {paths[-1].name}")
    return replace(stack, notes=(*notes, *stack.notes))


def open_files(files: Sequence[File], frame_rate_hz: float | None, opened: ExitStack) -> Stack:
    """Open all of the files as one film, in the order given."""
    return _images(files, frame_rate_hz) or Parts(files, opened).stack


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise HoloflowError(f"Cannot read {folder}: {error.strerror}") from None


def _matches(pattern: Path) -> list[Path]:
    if "*" not in pattern.name or not pattern.parent.is_dir():
        return []
    return [path for path in _visible(pattern.parent) if fnmatchcase(path.name, pattern.name.replace("[", "[[]"))]


def _commonest_kind(paths: list[Path], source: Path) -> list[Path]:
    """Return them in order. So a preview video or a file of settings may lie among images."""
    if not (paths := max(([path for path in paths if path.suffix.lower() in kind] for kind in KINDS), key=len)):
        raise HoloflowError(f"{source} holds no images or films ({', '.join(READERS)})")
    return [paths[at] for at in natural_order(list(map(stem, paths)))]


def _images(files: Sequence[File], frame_rate_hz: float | None) -> Stack | None:
    """Return None if they are stacks. The first file that opens tells, so that a long folder is not read through."""
    notes: tuple[str, ...] = ()
    for file in files:
        with suppress(Unreadable), ExitStack() as opened:
            if len(first := open_stack(*file, opened)) != 1:
                return None
            notes = first.notes
            break

    def read(position: int) -> np.ndarray:
        with ExitStack() as opened:
            stack = open_stack(*files[position], opened)
            if len(stack) != 1:
                raise HoloflowError(f"{files[position][0]} holds {len(stack)} frames, but is among single images")
            return stack.read(0)

    paths = [path for path, _ in files]
    numbers, times_s, interval_s = number_frames(list(map(stem, paths)), frame_rate_hz)
    return Stack(numbers, read, lambda at: str(paths[at]), times_s, interval_s, files=frozenset(paths), notes=notes)
