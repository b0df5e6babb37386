"""A film's steps in order: from the shelf where they are done, and else from workers or from this process."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ...acquisition.files import Inputs
from ...rig import Detections
from ..warm_start import WarmStart
from .chunk import Chunk, FrameResult
from .chunk_job import ChunkJob, Job, Orders, work
from .chunk_store import ChunkStore
from .stitching import OVERLAP, Stitcher
from .workers import Workers, spread

KEEPING_PERIOD_S = 10  # the most work that a stop can cost a job with no workers
SHORTEST_CHUNK, LONGEST_CHUNK = 4 * OVERLAP, 1024  # the overlap is waste, and a chunk is held in memory


def chunk_length(frames: int) -> int:
    """A longer job gets more chunks and longer ones. The workers have no say, so their number changes no result."""
    return min(max(2 * math.isqrt(frames), SHORTEST_CHUNK), LONGEST_CHUNK)


class Scheduler:
    """Spans count along `positions`, which are the frames of the film that are to be localised."""

    def __init__(
        self,
        job: Job,
        inputs: Inputs,
        positions: Sequence[int],
        shelf: ChunkStore,
        workers: Workers | None,
        pictures: bool,
    ) -> None:
        """Without `pictures`, frames that were localised elsewhere are not read again."""
        self._job, self._inputs, self._positions, self._shelf = job, inputs, positions, shelf
        self._workers, self._pictures = workers, pictures
        self._length, self._joiner = chunk_length(len(positions)), Stitcher()
        self._orders = Orders(job, inputs) if workers else None

    def __iter__(self) -> Iterator[FrameResult]:
        for epoch in self._epochs():
            yield from self._steps_of(epoch)

    def _epochs(self) -> list[range]:
        renewals = []
        if run := self._inputs.film.recording:
            epochs = run.stamps("epoch")[run.stamps("pixels_count") > 0][np.asarray(self._positions, int)]
            renewals = (np.flatnonzero(np.diff(epochs)) + 1).tolist()
        return [range(*ends) for ends in pairwise([0, *renewals, len(self._positions)])]

    def _steps_of(self, epoch: range) -> Iterator[FrameResult]:
        at, known, is_settled, last_epochs_setup = epoch.start, None, False, self._joiner.setup
        arrivals: Iterator[tuple[range, bytes]] = iter(())
        while at < epoch.stop:
            if at in self._shelf:
                yield from self._recall(at, chunk := self._shelf.get(at))
                at += len(chunk.steps)
                is_settled = is_settled or chunk.sure or _shows_particles(chunk)
            elif self._workers is None:
                gap = self._shelf.gaps(range(at, epoch.stop))[0]
                stretch = ChunkJob(self._job, self._inputs, self._lead_in(gap, epoch), known)
                yield from self._work_on(gap, stretch)
                at, chunk = gap.stop, stretch.chunk
            else:
                if not (arrival := next(arrivals, None)):
                    spans = self._spans(range(at, epoch.stop), is_first=at == epoch.start)
                    # Until there has been something to estimate from, each chunk waits for what the last has learnt.
                    arrival = next(arrivals := self._order(spans if is_settled else spans[:1], epoch, known))
                self._shelf.put(*arrival)
                continue
            if (setup := self._joiner.setup) and setup is not last_epochs_setup:
                known = WarmStart(setup, chunk.sure)

    def _spans(self, rest: range, is_first: bool) -> list[range]:
        if is_first:  # the others wait for its estimates, so it is short
            return [self._shelf.gaps(rest)[0][:OVERLAP]]
        return [
            gap[at : at + self._length] for gap in self._shelf.gaps(rest) for at in range(0, len(gap), self._length)
        ]

    def _lead_in(self, span: range, epoch: range) -> list[int]:
        return list(self._positions[max(epoch.start, span.start - OVERLAP) : span.start])

    def _order(self, spans: list[range], epoch: range, known: WarmStart | None) -> Iterator[tuple[range, bytes]]:
        orders = self._orders
        assert orders
        requests = (
            (span, orders.write(self._lead_in(span, epoch), list(self._positions[span.start : span.stop]), known))
            for span in spans
        )
        return spread(self._workers, work, requests)

    def _work_on(self, gap: range, stretch: ChunkJob) -> Iterator[FrameResult]:
        self._joiner.begin(stretch.chunk)
        start, due_s = gap.start, math.inf
        for at in gap:
            if at - start >= self._length or time.monotonic() > due_s:
                self._shelf.put(range(start, at), stretch.cut().to_bytes())
                start, due_s = at, math.inf
            yield self._joiner.follow(stretch.step(self._positions[at]))
            due_s = min(due_s, time.monotonic() + KEEPING_PERIOD_S)
        if gap.stop < len(self._positions):
            self._shelf.put(range(start, gap.stop), stretch.chunk.to_bytes())

    def _recall(self, start: int, chunk: Chunk) -> Iterator[FrameResult]:
        self._joiner.begin(chunk)
        for at, stored in enumerate(chunk.steps, start):
            step: FrameResult = []
            for record in self._joiner.follow(stored):
                if self._pictures and isinstance(record, Detections):
                    step.append(self._inputs.film[self._positions[at]])
                step.append(record)
            yield step


def _shows_particles(chunk: Chunk) -> bool:
    return any(isinstance(record, Detections) and len(record.particles) for step in chunk.steps for record in step)
