"""The flow products of a recording or a table, in one call."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ....recording import SUFFIXES, Recording
from ....recording.imports import TABLE_SUFFIXES, read_table
from ....rig import POSITION, Detections, HoloflowError
from ...measures import origin_of, time_of, view_um
from ...notes import Notes
from .analysis import CELLS, EVERYWHERE, FlowAnalysis
from .channel import Channel, Shape
from .report import FlowReport

LEAST_EXTENT_UM = 1e-3
SPARSE = 3  # no more particles than this leave or enter the view in one frame, when that empties or fills it
LONGEST_EMPTY_FRAMES = 100_000


class _Source(NamedTuple):
    view_um: np.ndarray
    detections: Iterable[Detections]
    notes: list[str]


def analyze(
    path: str | Path,
    span: tuple[float, float] = (-np.inf, np.inf),
    region_um: ArrayLike = EVERYWHERE,
    cells: tuple[int, int, int] = CELLS,
    period: float | None = None,
    watch: Callable[[Iterable[Detections]], Iterable[Detections]] = iter,
    *,
    channel: Channel | Shape | None = None,
    smooth: int | None = None,
) -> FlowReport:
    """Measure the flow, the diffusion, the sizes and each track in a recording, or in a CSV or Parquet table.

    Args:
        path: The recording or table.
        span: The first and last time that count, in seconds, or in frames where the frames have no times.
        region_um: The least and most x, y and z that count, as three pairs.
        cells: The size of the field's grid along x, y and z.
        period: The step of the time series. By default it has up to 128 rows.
        watch: Wraps the frames as they are read, as a progress bar does.
        channel: "slot", "pipe", "rectangle" or a `Channel` with sizes. By default the particles tell.
        smooth: The odd number of frames over which to smooth the paths. By default there are none.

    Returns:
        A report. Its `summary` maps names to values and errors, its tables are pandas', and `write` saves them all.
    """
    path, notes = Path(path), Notes()
    in_table = path.suffix.lower() in TABLE_SUFFIXES
    declared = Channel(channel) if isinstance(channel, str) else channel
    with _opened(path, span) as source:
        analysis = FlowAnalysis(
            source.view_um,
            region_um,
            cells,
            period,
            channel=declared,
            smooth=smooth,
            most_tracks=np.inf,
            in_table=in_table,
        )
        first, last, chosen, told = np.inf, -np.inf, 0, list(source.notes)
        for found in watch(source.detections):
            time = time_of(found)
            first, last = min(first, time), max(last, time)
            if span[0] <= time <= span[1]:
                analysis.add(found)
                told += notes.news(found)
                chosen += 1
    if not chosen:
        raise HoloflowError(
            f"No frame lies between {span[0]:g} and {span[1]:g}: {path} runs from {first:g} to {last:g}"
        )
    report = analysis.report()
    return replace(report, notes=[*report.notes, *told, *notes.repeats()])


@contextmanager
def _opened(path: Path, span: tuple[float, float]) -> Iterator[_Source]:
    if path.suffix.lower() in TABLE_SUFFIXES:
        yield _Source(_extent_um(path), _with_empty_frames(read_table(path)), [])
    elif path.suffix.lower() in SUFFIXES:
        with Recording(path) as run:
            if not run.detections:
                raise HoloflowError(f"{path} holds no particles: run holoflow locate on it first")
            yield _from_recording(run, span)
    else:
        raise HoloflowError(f"Cannot analyse {path}: the name must end in {' or '.join(SUFFIXES + TABLE_SUFFIXES)}")


def _from_recording(run: Recording, span: tuple[float, float]) -> _Source:
    """Positions count from the camera's region. Where that changes, all are put in the first, and cropped."""
    numbers, pixel_um, notes = run.detections.numbers, run.rig.pixel_um, Notes()
    told = [
        *run.notes,
        *(line for records in (run.setups, run.events) for each in records for line in notes.news(each)),
    ]
    shapes = {int(part.entries["frames"]["frame"][0]): part.shape for part in run.parts if len(part.entries["frames"])}
    origins = {event.frame: origin for event in run.events if (origin := origin_of(event))}

    def in_force(changes: dict[int, tuple[int, int]], frame: int, otherwise: tuple[int, int]) -> tuple[int, int]:
        return changes[max((each for each in changes if each <= frame), default=min(changes))] if changes else otherwise

    cuts = np.unique(np.searchsorted(numbers, [numbers[0], *shapes, *origins, numbers[-1] + 1])).tolist()
    stretches = [range(start, stop) for start, stop in pairwise(cuts)]
    times = {each: (time_of(run.detections[each[0]]), time_of(run.detections[each[-1]])) for each in stretches}
    stretches = [each for each in stretches if times[each][0] <= span[1] and times[each][1] >= span[0]] or stretches
    corners_um = np.array([(*in_force(origins, numbers[each[0]], (0, 0)), 0) for each in stretches]) * pixel_um
    shifts_um = corners_um - corners_um[0]
    views_um = np.array([view_um(run.rig, in_force(shapes, numbers[each[0]], run.shape)) for each in stretches])
    views_um += shifts_um[..., None]
    shared_um = np.column_stack([views_um[..., 0].max(0), views_um[..., 1].min(0)])
    is_changed = (views_um != views_um[0]).any((1, 2))
    if is_changed.any():
        changed = f"The camera's region changes at the time {times[stretches[is_changed.argmax()]][0]:g}"
        if (np.diff(shared_um) < pixel_um / 2).any():
            raise HoloflowError(f"{changed}, and no part of the sample is seen throughout: choose a span with --time")
        (left, right), (top, bottom), _ = shared_um
        told.append(
            f"{changed}. Only x from {left:.4g} to {right:.4g} µm and y from {top:.4g} to {bottom:.4g} µm of the first "
            "region are seen throughout, and count."
        )
    if skipped := len(np.setdiff1d(run.stamps("frame"), numbers)):
        told.append(f"{skipped} frames were never localised, and do not count. holoflow locate --fill adds them.")

    def detections() -> Iterator[Detections]:
        for stretch, shift_um in zip(stretches, shifts_um, strict=True):
            for position in stretch:
                found = run.detections[position]
                yield _cropped(found, shift_um, shared_um) if is_changed.any() else found

    return _Source(shared_um, detections() if is_changed.any() else run.detections, told)


def _cropped(found: Detections, shift_um: np.ndarray, bounds_um: np.ndarray) -> Detections:
    particles = found.particles.copy()
    for name, shift, (low, high) in zip(POSITION[:2], shift_um, bounds_um, strict=False):
        particles[name] += shift
        particles = particles[(particles[name] >= low) & (particles[name] <= high)]
    return replace(found, particles=particles)


def _with_empty_frames(detections: Iterable[Detections]) -> Iterator[Detections]:
    """Empty and skipped frames both lack rows. A gap in a sparse sample that no track spans is empty."""
    last = None
    for found in detections:
        if last and 1 < found.frame - last.frame < LONGEST_EMPTY_FRAMES:
            before, after = last.particles["particle"], found.particles["particle"]
            if max(len(before), len(after)) <= SPARSE and not np.isin(before, after).any():
                times = np.linspace(time_of(last), time_of(found), found.frame - last.frame + 1)[1:-1].tolist()
                for frame, time in enumerate(times, last.frame + 1):
                    yield Detections(frame, None if found.time_s is None else time, found.particles[:0], np.nan)
        yield (last := found)


def _extent_um(path: Path) -> np.ndarray:
    """A table carries no rig, so its grids span the box around its particles."""
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for found in read_table(path):
        columns = [found.particles[name] for name in POSITION]
        low = np.minimum(low, [each.min() for each in columns])
        high = np.maximum(high, [each.max() for each in columns])
    if np.isinf(low).any():
        raise HoloflowError(f"{path} holds no particles")
    return np.column_stack([low, np.maximum(high, low + LEAST_EXTENT_UM)])
