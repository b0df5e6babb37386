"""Completes a live recording: the frames that were skipped are localised, and the others keep their particles."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..acquisition.files import FrameSequence
from ..recording import Recording
from ..rig import ERROR, POSITION, VELOCITY, Detections, Frame, HoloflowError, Record, vectors
from .flow import Tracker
from .measures import time_of


def skipped_positions(film: FrameSequence) -> list[int]:
    """Return the positions in the film of the frames that have no detections."""
    return np.flatnonzero(~np.isin(film.numbers, _recording(film).detections.numbers)).tolist()


def fill(film: FrameSequence, fresh: Iterator[list[Record]]) -> Iterator[Record]:
    """Yield the completed recording. `fresh` has the records of each skipped frame, and all tracks are linked anew."""
    tracker = Tracker()
    for record in _completed(film, fresh):
        if isinstance(record, Detections):
            rows = record.particles.copy()
            measured = vectors(rows, POSITION), vectors(rows, ERROR), rows["diameter_um"], rows["diameter_error_um"]
            rows["particle"], velocity = tracker.update(time_of(record), *measured)
            for name, column in zip(VELOCITY, velocity.T, strict=True):
                rows[name] = column
            record = replace(record, particles=rows)
        yield record


def _completed(film: FrameSequence, fresh: Iterator[list[Record]]) -> Iterator[Record]:
    run, skipped = _recording(film), set(skipped_positions(film))
    yield from run.setups
    for position in range(len(film)):
        if position in skipped:
            yield from next(fresh)
            continue
        for record in film.records(position):
            yield record
            yield from run.detections.span(record.number, record.number) if isinstance(record, Frame) else ()


def _recording(film: FrameSequence) -> Recording:
    if not film.recording:
        raise HoloflowError("--fill needs a recording, since nothing else has particles to keep")
    return film.recording
