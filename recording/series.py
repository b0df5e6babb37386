"""Finding the files of one run, and those that are missing from it."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from ..rig import HoloflowError
from .part import Part, run_of
from .schema import later_parts, part_path


@dataclass
class RunFiles:
    """The files of a run that can be read, in order, and what is wrong with the others."""

    parts: list[Part] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # files that are damaged, or missing from the middle
    notes: list[str] = field(default_factory=list)  # the run begins before these files, or goes on after them


def find_series(path: Path) -> RunFiles:
    """Open the first file of a run with all that follow it, or a later file alone.

    Files are matched by the run's identifier, so they may have been renamed as long as the later ones end in a number.
    """
    series = RunFiles()
    _add(series, path)
    if series.parts and (number := series.parts[0].number) > 1:
        series.notes.append(f"{path.name} is file {number} of its run, and is read alone: give the first for them all")
        return series
    named = later_parts(path)
    numbered = [each for each in path.parent.iterdir() if re.search(r"-\d{4,}\.(h5|hdf5)$", each.name, re.IGNORECASE)]
    for each in named:
        if each.stat().st_size:  # an empty one had its name claimed a moment before a kill
            _add(series, each)
    for each in sorted(set(numbered) - {path, *named}):
        if series.parts and run_of(each) == series.parts[0].run:
            _add(series, each)
    if not series.parts:
        raise HoloflowError(series.faults[0])
    own = {part.number: part for part in reversed(series.parts) if part.run == series.parts[0].run}
    series.parts = [own[number] for number in sorted(own)]
    if not series.faults:
        series.faults = [
            f"File {before.number + 1} of the run is missing, between {before.path.name} and {after.path.name}"
            for before, after in pairwise(series.parts)
            if after.number > before.number + 1
        ]
    if (last := series.parts[-1]).is_continued and not series.faults:
        missing = part_path(path, last.number + 1).name
        series.notes.append(f"The run went on after {last.path.name}, but its next file is missing ({missing})")
    return series


def _add(series: RunFiles, path: Path) -> None:
    try:
        series.parts.append(Part(path))
    except HoloflowError as error:
        series.faults.append(str(error))
