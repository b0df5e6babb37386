"""Completes a live recording: the frames that were skipped are localised, and the others keep their particles."""

from collections.abc import Iterator
from dataclasses import replace

from ..acquisition.film import Inputs
from ..rig import ERROR, POSITION, VELOCITY, Detections, Frame, HoloflowError, Record, has_picture, vectors
from .flow import Tracker
from .localising import Scene, localise


def fill(inputs: Inputs, fit: bool, device: str) -> Iterator[Record]:
    """The tracks are linked afresh, since the new frames join what the gaps had cut."""
    tracker = Tracker()
    for record in _completed(inputs, fit, device):
        if isinstance(record, Detections):
            rows, time = record.particles.copy(), record.frame if record.time_s is None else record.time_s
            rows["particle"], velocity = tracker.update(time, vectors(rows, POSITION), vectors(rows, ERROR))
            for name, column in zip(VELOCITY, velocity.T, strict=True):
                rows[name] = column
            record = replace(record, particles=rows)
        yield record


def _completed(inputs: Inputs, fit: bool, device: str) -> Iterator[Record]:
    if not (run := inputs.film.recording):
        raise HoloflowError("--fill needs a recording, since nothing else has particles to keep")
    localised = set(run.detections.numbers.tolist())
    skipped = (inputs.film[at] for at, number in enumerate(inputs.film.numbers) if number not in localised)
    fresh = localise(skipped, lambda shot: Scene.in_film(inputs, shot), fit, device)
    yield from run.setups
    for position in range(len(inputs.film)):
        for record in inputs.film.records(position):
            if not (isinstance(record, Frame) and has_picture(record)) or record.number in localised:
                yield record
                yield from run.detections.span(record.number, record.number) if isinstance(record, Frame) else ()
                continue
            for each in fresh:
                yield each
                if isinstance(each, Detections):
                    break
