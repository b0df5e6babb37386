"""A film's results in order: from the chunk store where they are done, and else from workers or from this process."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from ...acquisition.files import Inputs
from ...rig import Detections
from ..warm_start import WarmStart
from .chunk import Chunk, FrameResult
from .chunk_job import ChunkJob, ChunkRequests, Job, localise_chunk
from .chunk_store import ChunkStore
from .stitching import OVERLAP, Stitcher
from .workers import Workers, spread

KEEPING_PERIOD_S = 10  # the most work that a stop can cost a job with no workers
SHORTEST_CHUNK, LONGEST_CHUNK = 4 * OVERLAP, 1024  # the overlap is waste, and a chunk is held in memory


def chunk_length(frames: int) -> int:
    """Return the frames in a chunk, which grow with the job and do not depend on the workers."""
    return min(max(2 * math.isqrt(frames), SHORTEST_CHUNK), LONGEST_CHUNK)


class Scheduler:
    """Yields the result of each of the film's `positions`, in order. Spans count along those positions."""

    def __init__(
        self,
        job: Job,
        inputs: Inputs,
        positions: Sequence[int],
        store: ChunkStore,
        workers: Workers | None,
        pictures: bool,
    ) -> None:
        """Without `pictures`, frames that were localised elsewhere are not read again."""
        self._job, self._inputs, self._positions, self._store = job, inputs, positions, store
        self._workers, self._pictures = workers, pictures
        self._length, self._stitcher = chunk_length(len(positions)), Stitcher()
        self._requests = ChunkRequests(job, inputs) if workers else None

    def __iter__(self) -> Iterator[FrameResult]:
        for epoch in self._epochs():
            yield from self._steps_of(epoch)

    def _epochs(self) -> list[range]:
        renewals = (np.flatnonzero(np.diff(self._inputs.film.epochs[np.asarray(self._positions, int)])) + 1).tolist()
        return [range(*ends) for ends in pairwise([0, *renewals, len(self._positions)])]

    def _steps_of(self, epoch: range) -> Iterator[FrameResult]:
        at, known, is_settled, last_epochs_setup = epoch.start, None, False, self._stitcher.setup
        arrivals: Iterator[tuple[range, bytes]] = iter(())
        while at < epoch.stop:
            if at in self._store:
                yield from self._replay_stored(at, chunk := self._store.get(at))
                at += len(chunk.steps)
                is_settled = is_settled or chunk.sure or _shows_particles(chunk)
            elif self._workers is None:
                gap = self._store.gaps(range(at, epoch.stop))[0]
                chunk_job = ChunkJob(self._job, self._inputs, self._lead_in(gap, epoch), known)
                yield from self._work_on(gap, chunk_job)
                at, chunk = gap.stop, chunk_job.chunk
            else:
                if not (arrival := next(arrivals, None)):
                    spans = self._spans(range(at, epoch.stop), is_first=at == epoch.start)
                    # Until there has been something to estimate from, each chunk waits for what the last has learnt.
                    arrival = next(arrivals := self._dispatch(spans if is_settled else spans[:1], epoch, known))
                self._store.put(*arrival)
                continue
            if (setup := self._stitcher.setup) and setup is not last_epochs_setup:
                known = WarmStart(setup, chunk.sure)

    def _spans(self, rest: range, is_first: bool) -> list[range]:
        if is_first:  # the others wait for its estimates, so it is short
            return [self._store.gaps(rest)[0][:OVERLAP]]
        return [
            gap[at : at + self._length] for gap in self._store.gaps(rest) for at in range(0, len(gap), self._length)
        ]

    def _lead_in(self, span: range, epoch: range) -> list[int]:
        return list(self._positions[max(epoch.start, span.start - OVERLAP) : span.start])

    def _dispatch(self, spans: list[range], epoch: range, known: WarmStart | None) -> Iterator[tuple[range, bytes]]:
        chunk_requests = self._requests
        assert chunk_requests
        requests = (
            (
                span,
                chunk_requests.write(self._lead_in(span, epoch), list(self._positions[span.start : span.stop]), known),
            )
            for span in spans
        )
        return spread(self._workers, localise_chunk, requests)

    def _work_on(self, gap: range, chunk_job: ChunkJob) -> Iterator[FrameResult]:
        self._stitcher.begin(chunk_job.chunk)
        start, due_s = gap.start, math.inf
        results = chunk_job.run(self._positions[gap.start : gap.stop])
        with ThreadPoolExecutor(1) as keeper:  # syncing a chunk can wait for all that a recording has written
            kept: Future[None] | None = None
            for at in gap:
                is_due = at - start >= self._length or time.monotonic() > due_s
                if kept and (is_due or kept.done()):
                    kept = kept.result()
                if is_due:
                    kept = keeper.submit(self._keep, range(start, at), chunk_job.cut())
                    start, due_s = at, math.inf
                yield self._stitcher.follow(next(results))
                due_s = min(due_s, time.monotonic() + KEEPING_PERIOD_S)
            if kept:
                kept.result()
        if gap.stop < len(self._positions):
            self._keep(range(start, gap.stop), chunk_job.chunk)

    def _keep(self, span: range, chunk: Chunk) -> None:
        self._store.put(span, chunk.to_bytes())

    def _replay_stored(self, start: int, chunk: Chunk) -> Iterator[FrameResult]:
        self._stitcher.begin(chunk)
        for at, stored in enumerate(chunk.steps, start):
            step: FrameResult = []
            for record in self._stitcher.follow(stored):
                if self._pictures and isinstance(record, Detections):
                    step.append(self._inputs.film[self._positions[at]])
                step.append(record)
            yield step


def _shows_particles(chunk: Chunk) -> bool:
    return any(isinstance(record, Detections) and len(record.particles) for step in chunk.steps for record in step)
