"""Whether the files of a folder are one film, and not several cameras' or several samples'."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from typing import NoReturn

import numpy as np

from ...rig import HoloflowError
from .names import DATE_AND_TIME, last_numbers, letters

MOST_SERIES = 8  # names that fall into more groups hold something else, such as a checksum
NUMBER = re.compile(r"\d+(?:\.\d+)?")
VIEW = re.compile(r"(cam|camera|view|ch|channel|pos|position)[\W_]?$", re.IGNORECASE)


def stem(path: Path) -> str:
    """Return the file's name without its ending."""
    return path.stem.removesuffix(".ome")


def strays(paths: Sequence[Path]) -> set[Path]:
    """Find such files as `background.tif` or `dark_1.tif` among numbered frames, but not `run.tif` by `run_1.tif`."""
    counts = Counter(letters(path.stem) for path in paths)
    series, count = counts.most_common(1)[0]
    lone = {path for path in paths if letters(path.stem) != series and counts[letters(path.stem)] == 1}
    unnumbered = {path for path in paths if letters(path.stem) != series and not NUMBER.search(path.stem)}
    found = lone | unnumbered if count > 2 * len(lone) else unnumbered
    return found if count > len(found) else set()


def require_one_series(paths: Sequence[Path]) -> None:
    """Refuse files that would put two films' frames among or after each other."""
    by_letters, by_stem = defaultdict[str, list[Path]](list), dict[str, Path]()
    for path in paths:
        by_letters[letters(path.stem)].append(path)
        if by_stem.setdefault(stem(path), path) != path:
            _refuse(by_stem[stem(path)], path, f"*{path.suffix}")
    groups = [group for group in by_letters.values() if len(group) > 1]
    if len(groups) > 1 and len(by_letters) <= MOST_SERIES:
        _refuse(groups[0][0], groups[1][0], NUMBER.sub("*", groups[0][0].name))
    fields = _fields(paths)
    if all(DATE_AND_TIME.search(stem(path)) for path in paths):  # its minutes and seconds would pass for two counters
        fields = fields[:, : len(NUMBER.findall(DATE_AND_TIME.sub("", stem(paths[0]))))]
    varying = [at for at, values in enumerate(fields.T) if np.ptp(values)]
    for at in varying:
        is_last = at == len(NUMBER.findall(stem(paths[0]))) - 1
        if not is_last and _names_a_view(paths[0], at) and len(np.unique(fields[:, at])) <= MOST_SERIES:
            _refuse_field(paths, fields, at)
    for camera, counter in sorted(permutations(varying, 2), key=lambda pair: len(np.unique(fields[:, pair[0]]))):
        if _starts_over(fields[:, camera], fields[:, counter]):
            _refuse_field(paths, fields, camera)


def require_parts_of_one(paths: Sequence[Path]) -> None:
    """Refuse stacks that would be tracked straight across a change of sample or camera, or a missing part."""
    for path in paths:
        if letters(path.stem) != letters(paths[0].stem):
            raise HoloflowError(f"{paths[0]} and {path.name} are not named as parts of one recording: give one")
    require_one_series(paths)
    fields, has_own_counter = _fields(paths), stem(paths[0])[-1:].isdecimal()
    for at in np.flatnonzero(np.ptp(fields, axis=0)).tolist():
        is_view = _names_a_view(paths[0], at) and len(NUMBER.findall(stem(paths[0]))[at]) == 1
        if is_view or (has_own_counter and not np.ptp(fields[:, -1]) and fields[0, -1] <= 1):  # each is a first part
            _refuse_field(paths, fields, at)
    steps = np.diff(last_numbers([path.stem for path in paths]))
    if len(steps) and steps.min() == 1 < steps.max():
        before, after = paths[int(steps.argmax()) :][:2]
        raise HoloflowError(f"A part of the recording is missing between {before} and {after.name}")


def _fields(paths: Sequence[Path]) -> np.ndarray:
    """Return the (files, fields) numbers in the names, or no fields if the names have different counts."""
    numbers = [NUMBER.findall(stem(path)) for path in paths]
    return np.array(numbers, float) if len(set(map(len, numbers))) == 1 else np.empty((len(paths), 0))


def _names_a_view(path: Path, field: int) -> bool:
    return bool(VIEW.search(NUMBER.split(stem(path))[field]))


def _starts_over(cameras: np.ndarray, counter: np.ndarray) -> bool:
    """Tell whether the counter runs through the same numbers for the first two values of the other field."""
    if len(values := np.unique(cameras)) > MOST_SERIES:
        return False
    first, second = (np.sort(counter[cameras == value]) for value in values[:2])
    is_counter = all(len(each) > 1 and np.diff(each).min() == 1 for each in (first, second))
    return is_counter and 2 * len(np.intersect1d(first, second)) >= min(len(first), len(second))


def _refuse_field(paths: Sequence[Path], fields: np.ndarray, field: int) -> NoReturn:
    places = iter(range(len(paths[0].name)))
    pattern = NUMBER.sub(lambda number: number[0] if next(places) == field else "*", paths[0].stem)
    _refuse(paths[0], paths[int(np.argmax(fields[:, field] != fields[0, field]))], pattern + paths[0].suffix)


def _refuse(one: Path, other: Path, pattern: str) -> NoReturn:
    raise HoloflowError(
        f"{one} and {other.name} seem to be of different films, such as two cameras': "
        f'choose one with a pattern in quotes, such as "{one.with_name(pattern)}"'
    )
