"""One localiser at work on consecutive frames of one epoch, in the command's own process or on a worker."""

import hashlib
import platform
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ...acquisition.files import Inputs, open_inputs
from ...rig import Detections, Frame, HoloflowError, Rig, Setup, has_picture
from ..stream_localiser import LocaliserInputs, StreamLocaliser, weights_sha256
from ..warm_start import WarmStart
from .chunk import Chunk, FrameResult, bundle, unbundle


class Job(BaseModel, frozen=True):
    """What to localise, and how."""

    source: Path
    rig: Rig
    fit: bool = True
    device: str = "auto"
    fill: bool = False  # only the frames of a recording that were skipped live


class ChunkJob:
    """One localiser, which warms up on the film's positions `lead_in` and then gathers its results in `chunk`."""

    def __init__(self, job: Job, inputs: Inputs, lead_in: Iterable[int], known: WarmStart | None) -> None:
        self._film = inputs.film
        self._localiser = StreamLocaliser(
            lambda frame: replace(LocaliserInputs.in_film(inputs, frame), known=known), job.fit, job.device
        )
        warm_up = chain.from_iterable(self._localise(lead_in))
        self.chunk = Chunk([record for record in warm_up if isinstance(record, Detections)])  # since the last cut
        self._localiser.repeat_setup()

    def run(self, positions: Iterable[int]) -> Iterator[FrameResult]:
        """Yield the result of each of these frames, with its picture, and add it to `chunk` without."""
        for result in self._localise(positions):
            self.chunk.steps.append([record for record in result if not has_picture(record)])
            self.chunk.sure = self._localiser.is_sure
            yield result

    def cut(self) -> Chunk:
        """Return the chunk so far, and begin the next, whose tracks carry on from it."""
        chunk, self.chunk = self.chunk, Chunk([], self.chunk.numbering)
        return chunk

    def _localise(self, positions: Iterable[int]) -> Iterator[FrameResult]:
        for records in self._film.read_ahead(positions):
            yield [each for record in records for each in self._localiser(record)]


class _Request(BaseModel):
    job: Job
    fingerprint: str
    weights_sha256: str
    lead_in: list[int]
    positions: list[int]
    sure: bool


def fingerprint(inputs: Inputs) -> str:
    """Return a hash that tells one input from another on any machine, where the files' dates may differ."""
    digest = hashlib.sha256(np.asarray(inputs.film.numbers, np.int64).tobytes())
    for record in inputs.film.records(0):
        digest.update(record.pixels.tobytes() if isinstance(record, Frame) else b"")
    return digest.hexdigest()


class ChunkRequests:
    """Writes the requests that `localise_chunk` answers."""

    def __init__(self, job: Job, inputs: Inputs) -> None:
        self._common = {"job": job, "fingerprint": fingerprint(inputs), "weights_sha256": weights_sha256(job.rig)}
        self._given = [] if inputs.background is None else [Frame(0, None, inputs.background)]

    def write(self, lead_in: list[int], positions: list[int], known: WarmStart | None) -> bytes:
        """Return the request for these positions of the film."""
        task = _Request(**self._common, lead_in=lead_in, positions=positions, sure=bool(known and known.sure))
        return bundle(task, [known.setup] if known else self._given)


def localise_chunk(request: bytes) -> bytes:
    """Localise one chunk on a worker, which reads the frames itself, and is sent the rest."""
    header, records = unbundle(request)
    task, worker = _Request.model_validate_json(header), f"The worker on {platform.node()}"
    job = task.job
    known = next((WarmStart(record, task.sure) for record in records if isinstance(record, Setup)), None)
    given = next((record.pixels for record in records if isinstance(record, Frame)), None)
    with ExitStack() as opened:
        try:
            inputs = replace(opened.enter_context(open_inputs(job.source, job.rig)), background=given)
        except HoloflowError as error:
            raise HoloflowError(f"{worker} must see the input at the same path. {error}") from None
        if fingerprint(inputs) != task.fingerprint:
            raise HoloflowError(f"{worker} sees other frames at {job.source}: it has changed, or is another file")
        if weights_sha256(job.rig) != task.weights_sha256:
            raise HoloflowError(f"{worker} has other weights for the network: install the same everywhere")
        chunk_job = ChunkJob(job, inputs, task.lead_in, known)
        deque(chunk_job.run(task.positions), maxlen=0)
        return chunk_job.chunk.to_bytes()
