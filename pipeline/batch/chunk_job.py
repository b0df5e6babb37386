"""One localiser at work on a stretch of one epoch, in the command's own process or on a worker."""

import hashlib
import platform
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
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
    def __init__(self, job: Job, inputs: Inputs, lead_in: Iterable[int], known: WarmStart | None) -> None:
        """It warms up on the film's positions `lead_in`."""
        self._film = inputs.film
        self._localising = StreamLocaliser(
            lambda shot: replace(LocaliserInputs.in_film(inputs, shot), known=known), job.fit, job.device
        )
        warm_up = (record for position in lead_in for record in self._localise(position))
        self.chunk = Chunk([record for record in warm_up if isinstance(record, Detections)])  # since the last cut
        self._localising.repeat_setup()

    def step(self, position: int) -> FrameResult:
        step = self._localise(position)
        self.chunk.steps.append([record for record in step if not has_picture(record)])
        self.chunk.sure = self._localising.is_sure
        return step

    def cut(self) -> Chunk:
        chunk, self.chunk = self.chunk, Chunk([], self.chunk.numbering)
        return chunk

    def _localise(self, position: int) -> FrameResult:
        return [each for record in self._film.records(position) for each in self._localising(record)]


class _Order(BaseModel):
    job: Job
    likeness: str
    weights_sha256: str
    lead_in: list[int]
    positions: list[int]
    sure: bool


def likeness(inputs: Inputs) -> str:
    """Tells one input from another on any machine, where the files' dates may differ."""
    digest = hashlib.sha256(np.asarray(inputs.film.numbers, np.int64).tobytes())
    for record in inputs.film.records(0):
        digest.update(record.pixels.tobytes() if isinstance(record, Frame) else b"")
    return digest.hexdigest()


class Orders:
    """Writes the requests that `work` answers."""

    def __init__(self, job: Job, inputs: Inputs) -> None:
        self._common = {"job": job, "likeness": likeness(inputs), "weights_sha256": weights_sha256(job.rig)}
        self._given = [] if inputs.background is None else [Frame(0, None, inputs.background)]

    def write(self, lead_in: list[int], positions: list[int], known: WarmStart | None) -> bytes:
        order = _Order(**self._common, lead_in=lead_in, positions=positions, sure=bool(known and known.sure))
        return bundle(order, [known.setup] if known else self._given)


def work(request: bytes) -> bytes:
    """A worker's task. It reads the frames itself, and is sent the rest."""
    header, records = unbundle(request)
    order, worker = _Order.model_validate_json(header), f"The worker on {platform.node()}"
    job = order.job
    known = next((WarmStart(record, order.sure) for record in records if isinstance(record, Setup)), None)
    given = next((record.pixels for record in records if isinstance(record, Frame)), None)
    with ExitStack() as opened:
        try:
            inputs = replace(opened.enter_context(open_inputs(job.source, job.rig)), background=given)
        except HoloflowError as error:
            raise HoloflowError(f"{worker} must see the input at the same path. {error}") from None
        if likeness(inputs) != order.likeness:
            raise HoloflowError(f"{worker} sees other frames at {job.source}: it has changed, or is another file")
        if weights_sha256(job.rig) != order.weights_sha256:
            raise HoloflowError(f"{worker} has other weights for the network: install the same everywhere")
        stretch = ChunkJob(job, inputs, order.lead_in, known)
        for position in order.positions:
            stretch.step(position)
        return stretch.chunk.to_bytes()
