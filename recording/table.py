"""Detections as pandas tables, with one row per particle per frame."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..rig import FIGURES, PARTICLE, VELOCITY, Detections
from .output import new_file

if TYPE_CHECKING:
    import pandas as pd

PER_FRAME = {name: name.removesuffix("_s") + "_frame" for name in VELOCITY}
BATCH_ROWS = 50_000


def table(detections: Iterable[Detections]) -> "pd.DataFrame":
    """`frame`, `time_s`, the columns of `PARTICLE`, and the figures of each frame, such as `explained`."""
    import pandas as pd  # slow to import, and the recorder has no use for it

    frames = list(detections)
    counts = [len(found.particles) for found in frames]
    particles = np.concatenate([np.empty(0, PARTICLE), *(found.particles for found in frames)])

    def per_particle(name: str, dtype: type) -> np.ndarray:
        return np.repeat(np.array([getattr(found, name) for found in frames], dtype), counts)

    result = pd.DataFrame(particles)
    result.insert(0, "frame", per_particle("frame", np.int64))
    result.insert(1, "time_s", per_particle("time_s", np.float64))
    for name in FIGURES:
        result[name] = per_particle(name, np.float32)
    return result.rename(columns=PER_FRAME) if frames and frames[0].time_s is None else result


def tables(detections: Iterable[Detections], rows: int = BATCH_ROWS) -> Iterator["pd.DataFrame"]:
    """The same table in one or more parts of about `rows` rows, each of whole frames."""
    batch, held = [], 0
    for found in detections:
        if held >= rows:
            yield table(batch)
            batch, held = [], 0
        batch.append(found)
        held += max(len(found.particles), 1)  # an empty frame takes memory too
    yield table(batch)


def write_csv(path: Path, detections: Iterable[Detections], scratch: Path | None = None) -> None:
    with new_file(path, scratch) as draft, draft.open("w", newline="") as file:
        for number, part in enumerate(tables(detections)):
            part.to_csv(file, header=number == 0, index=False)
