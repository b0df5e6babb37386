"""`locate` from a file to a file, as a job that can be spread and resumed."""

import hashlib
import json
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from ...acquisition.files import Inputs, split_choice
from ...recording import SUFFIXES, new_file, write_csv, write_recording
from ...rig import Detections, Record
from .. import filling
from ..stream_localiser import weights_sha256
from .chunk_job import Job, fingerprint
from .chunk_store import ChunkStore
from .job_folder import open_job_folder
from .scheduler import Scheduler
from .workers import Workers

RECORDS_BEHIND = 8  # that may wait to be written while the next frames are fitted


def locate_to_file(
    job: Job,
    inputs: Inputs,
    output: Path,
    workers: Workers | None = None,
    show: Callable[[Record], Record] = lambda record: record,
    tell: Callable[[str], None] = lambda _: None,
) -> None:
    """Write a table or a recording. It is written from its start in each run, from chunks localised only once."""
    positions = filling.skipped_positions(inputs.film) if job.fill else range(len(inputs.film))
    is_recording = output.suffix.lower() in SUFFIXES
    with open_job_folder(output, _describe(job, inputs)) as folder:
        store = ChunkStore(folder)
        if line := folder.news(store.frames, len(positions)):
            tell(line)
        steps = iter(Scheduler(job, inputs, positions, store, workers, pictures=is_recording))
        records = map(show, filling.fill(inputs.film, steps) if job.fill else chain.from_iterable(steps))
        if is_recording:
            with new_file(output, folder.scratch) as file:
                write_recording(file, inputs.rig, records, inputs.metadata, backlog=RECORDS_BEHIND)
        else:
            write_csv(output, (record for record in records if isinstance(record, Detections)), folder.scratch)


def _describe(job: Job, inputs: Inputs) -> str:
    """All that decides the particles. The input's files count by size and date: reading them all could take hours."""
    files = hashlib.sha256()
    for path in sorted(inputs.film.files):
        status = path.stat()
        files.update(json.dumps([path.name, status.st_size, status.st_mtime_ns]).encode())
    background = None if inputs.background is None else hashlib.sha256(inputs.background.tobytes()).hexdigest()
    settings = job.model_dump(mode="json", exclude={"source"}) | {"choice": split_choice(job.source)[1]}
    return json.dumps([settings, fingerprint(inputs), files.hexdigest(), background, weights_sha256(job.rig)])
