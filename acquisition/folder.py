"""A folder of images: which files are its frames, in what order, and with what numbers."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..rig import HoloflowError
from .stacks import IMAGES, open_stack

LARGEST_RUNNING_NUMBER = 10**9  # a longer number in a name is a date or a clock reading


def list_images(folder: Path) -> list[Path]:
    """In natural order, where 2 comes before 10."""
    try:
        paths = [path for path in folder.iterdir() if path.suffix.lower() in IMAGES and not path.name.startswith(".")]
    except OSError as error:
        raise HoloflowError(f"Cannot read {folder}: {error.strerror}") from None
    if not paths:
        raise HoloflowError(f"The folder {folder} holds no images ({', '.join(IMAGES)})")
    return sorted(paths, key=lambda path: (_natural(path.stem), path.name))


def _natural(name: str) -> list[int | str]:
    return [int(part) if part.isdecimal() else part.casefold() for part in re.split(r"(\d+)", name)]


def frame_numbers(paths: list[Path]) -> Sequence[int]:
    """The running numbers that end the names, so that a missing file is a lost frame; failing that, 0, 1, 2..."""
    numbers = [int(ending[0]) for path in paths if (ending := re.search(r"\d+$", path.stem))]
    are_running = len(numbers) == len(paths) and all(a < b for a, b in pairwise([*numbers, LARGEST_RUNNING_NUMBER]))
    return numbers if are_running else range(len(paths))


def read_image(path: Path) -> np.ndarray:
    with ExitStack() as opened:
        stack = open_stack(path, opened)
        if stack.length != 1:
            raise HoloflowError(f"{path} holds {stack.length} frames: give that file itself, not its folder")
        return stack.read(0)
