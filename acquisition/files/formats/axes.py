"""The user's choice of one channel, slice and stage position, in a file that has several for each time."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....rig import HoloflowError
from ..stack import check_length

POSITION = "P"


class Planes(NamedTuple):
    """The planes of a file that make up the film."""

    indices: np.ndarray  # among all planes, with the last axis changing fastest
    along: str  # the axis that counts the frames
    fixed: dict[str, int]  # the place on each other axis


class Choice:
    """Text such as `p2z1c2`, in which places count from 1."""

    def __init__(self, text: str) -> None:
        if not re.fullmatch(r"([a-z]\d+)*", text.lower()):
            raise HoloflowError(f"{text} is not a choice of channel, slice or position, such as c1 or z2c1")
        self._text = text
        self._unused = {axis: int(number) - 1 for axis, number in re.findall(r"([A-Z])(\d+)", text.upper())}

    def take(self, axis: str, size: int) -> int:
        """Return the chosen place on an axis, from 0. If the axis has several, one must have been chosen."""
        if 0 <= (index := self._unused.pop(axis, 0 if size == 1 else -1)) < size:
            return index
        what = {"C": "channels", "Z": "slices", POSITION: "positions"}.get(axis, "planes")
        lead = re.sub(rf"{axis}\d+", "", self._text, flags=re.IGNORECASE) + axis.lower()
        raise HoloflowError(
            f"it has {size} {what} for each frame: choose one by ending its name in :{lead}1 to :{lead}{size}"
        )

    def planes(self, sizes: Sequence[tuple[str, int]]) -> Planes:
        """Choose among planes that have these axes and sizes. The frames lie along time, or else along z."""
        axes = "".join(axis for axis, _ in sizes)
        along = next((axes.index(axis) for axis in "TZ" if axis in axes and axis not in self._unused), None)
        if along is None:
            along = next((at for at, axis in enumerate(axes) if axis not in self._unused), None)
        check_length(0 if along is None else sizes[along][1])
        place = [np.arange(n) if at == along else self.take(axis, n) for at, (axis, n) in enumerate(sizes)]
        if self._unused:
            raise HoloflowError(f"it has no axis {next(iter(self._unused)).lower()} to choose from")
        indices = np.atleast_1d(np.ravel_multi_index(place, [n for _, n in sizes]) if sizes else 0)
        fixed = {axis: int(at) for axis, at in zip(axes, place, strict=True) if np.ndim(at) == 0}
        return Planes(indices, "" if along is None else axes[along], fixed)
