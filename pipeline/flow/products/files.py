"""The flow products of a recording or a table, in one call."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ....recording import SUFFIXES, Recording
from ....recording.imports import TABLE_SUFFIXES, read_table
from ....rig import POSITION, Detections, HoloflowError, vectors
from ...measures import time_of, view_um
from .analysis import CELLS, EVERYWHERE, FlowAnalysis
from .report import FlowReport

LEAST_EXTENT_UM = 1e-3


def analyze(
    path: str | Path,
    span: tuple[float, float] = (-np.inf, np.inf),
    region_um: ArrayLike = EVERYWHERE,
    cells: tuple[int, int, int] = CELLS,
    period: float | None = None,
    watch: Callable[[Iterable[Detections]], Iterable[Detections]] = iter,
) -> FlowReport:
    """Analyse the frames whose times lie in `span`. `watch` wraps the frames, as a progress bar does."""
    with _opened(Path(path)) as (view, detections):
        analysis = FlowAnalysis(view, region_um, cells, period)
        first, last, chosen = np.inf, -np.inf, 0
        for found in watch(detections):
            time = time_of(found)
            first, last = min(first, time), max(last, time)
            if span[0] <= time <= span[1]:
                analysis.add(found)
                chosen += 1
    if not chosen:
        raise HoloflowError(
            f"No frame lies between {span[0]:g} and {span[1]:g}: {path} runs from {first:g} to {last:g}"
        )
    return analysis.report()


@contextmanager
def _opened(path: Path) -> Iterator[tuple[np.ndarray, Iterable[Detections]]]:
    if path.suffix.lower() in TABLE_SUFFIXES:
        yield _extent_um(path), read_table(path)
    elif path.suffix.lower() in SUFFIXES:
        with Recording(path) as run:
            if not run.detections:
                raise HoloflowError(f"{path} holds no particles: run holoflow locate on it first")
            yield view_um(run.rig, run.shape), run.detections
    else:
        raise HoloflowError(f"Cannot analyse {path}: the name must end in {' or '.join(SUFFIXES + TABLE_SUFFIXES)}")


def _extent_um(path: Path) -> np.ndarray:
    """A table carries no rig, so its view is the box around its particles."""
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for found in read_table(path):
        xyz_um = vectors(found.particles, POSITION)
        low, high = np.minimum(low, xyz_um.min(0)), np.maximum(high, xyz_um.max(0))
    if np.isinf(low).any():
        raise HoloflowError(f"{path} holds no particles")
    return np.column_stack([low, np.maximum(high, low + LEAST_EXTENT_UM)])
