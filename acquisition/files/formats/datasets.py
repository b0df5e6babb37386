"""Files that hold named arrays: other programs' HDF5, and MATLAB's .mat."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ....recording import FORMAT
from ....rig import HoloflowError
from ..names import natural_order, number_frames
from ..stack import LEAST_SIDE, Stack, array_stack

FEWEST_IN_A_SERIES = 3  # two numbered pictures may as well be two cameras'
MOST_LOADED_VALUES = 2**31  # MATLAB puts no more in one variable of a file before version 7.3
NAMES_SHOWN = 8

Arrays = Iterator[tuple[str, Any]]


def open_hdf5(path: Path, choice: str, opened: ExitStack) -> Stack:
    """Open the dataset that `choice` names, or the only one that could hold frames."""
    file = opened.enter_context(h5py.File(path, "r"))
    if str(file.attrs.get("format")) == FORMAT:
        raise HoloflowError("it is a holoflow recording, which is given by itself and by its plain name")
    if choice and isinstance(linked := file.get(choice.replace("\\", "/")), h5py.Dataset):  # even from another file
        return array_stack(linked)
    return _choose(_datasets(file), choice, from_matlab=False)


def open_mat(path: Path, choice: str, opened: ExitStack) -> Stack:
    """Open the variable that `choice` names, or the only one that could hold frames."""
    if h5py.is_hdf5(path):
        return _choose(_matlab_datasets(opened.enter_context(h5py.File(path, "r"))), choice, from_matlab=True)
    import scipy.io

    with path.open("rb") as file:
        for name, shape, _ in scipy.io.whosmat(file):
            if math.prod(shape) > MOST_LOADED_VALUES:
                raise HoloflowError(f"its variable {name} is past the limit of 2 GB: save it with -v7.3")
        return _choose(_fields(scipy.io.loadmat(file, simplify_cells=True)), choice, from_matlab=True)


def _datasets(file: h5py.File) -> Arrays:
    names: list[str] = []
    file.visit(names.append)
    return ((f"/{name}", item) for name in names if isinstance(item := file[name], h5py.Dataset))


def _matlab_datasets(file: h5py.File) -> Arrays:
    for name, dataset in _datasets(file):
        if name.startswith("/#"):  # the contents of cells, which are reached through their cells
            continue
        if h5py.check_ref_dtype(dataset.dtype):
            cells = ((at, file[cell]) for at, cell in enumerate(dataset[()].ravel()))
            yield from ((f"{name}/{at}", _Reversed(cell)) for at, cell in cells if isinstance(cell, h5py.Dataset))
        else:
            yield name, _Reversed(dataset)


class _Reversed:
    """MATLAB stores columns first, so HDF5 shows its axes in the opposite order."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset, self.shape, self.dtype = dataset, dataset.shape[::-1], dataset.dtype

    def __getitem__(self, index: tuple[int | slice, ...]) -> np.ndarray:
        return self._dataset[index[::-1]].T


def _fields(value: Any, name: str = "") -> Arrays:
    """The arrays in nested structs and cells."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield name, value
    elif isinstance(value, dict | list | np.ndarray):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _fields(item, f"{name}/{key}")


def _choose(arrays: Arrays, choice: str, from_matlab: bool) -> Stack:
    pictures = {name: array for name, array in arrays if _could_be_pictures(array)}
    films, wanted = _films(pictures), "/" + choice.replace("\\", "/").strip("/")
    if wanted in pictures:
        meant = [[wanted]]
    else:
        meant = [names for film, names in films.items() if f"{film}/".startswith(f"{wanted.rstrip('/')}/")]
    if len(meant) != 1:
        listed = ", ".join([*films][:NAMES_SHOWN]) + (", ..." if len(films) > NAMES_SHOWN else "")
        absent = f"it holds no pictures at {wanted}" if choice else "it holds no pictures"
        cause = "several datasets could be meant" if meant else absent
        raise HoloflowError(f"{cause}: end its name in a colon and one of {listed}" if films else cause)
    stacks = [_matlab_stack(pictures[name]) if from_matlab else array_stack(pictures[name]) for name in meant[0]]
    return stacks[0] if len(stacks) == 1 else Stack(number_frames(meant[0]).numbers, lambda at: stacks[at].read(0))


def _could_be_pictures(array: Any) -> bool:
    return array.dtype.kind in "uif" and sum(side >= LEAST_SIDE for side in array.shape or ()) >= 2


def _films(pictures: dict[str, Any]) -> dict[str, list[str]]:
    """The names that make up each film: one array, or numbered ones that hold a frame each."""
    series: dict[str, list[str]] = defaultdict(list)
    for name, array in pictures.items():
        series[re.sub(r"\d+", "#", name) if len(array.shape) == 2 else name].append(name)
    films: dict[str, list[str]] = {}
    for pattern, names in series.items():
        if len(names) >= FEWEST_IN_A_SERIES:
            films[pattern] = [names[at] for at in natural_order(names)]
        else:
            films |= {name: [name] for name in names}
    return films


def _matlab_stack(array: Any) -> Stack:
    stack = array_stack(array, frames_last=True)
    with suppress(OSError):  # a damaged frame is reported when its turn comes
        if len(stack) == 3 and all(np.array_equal(stack.read(0), stack.read(at)) for at in (1, 2)):  # grey as RGB
            return Stack(range(1), stack.read)
    return stack
