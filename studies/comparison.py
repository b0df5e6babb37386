"""The published comparison: experts, generalists and DSNs, each given as many scenes and steps as the others."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from ..pipeline.batch import Workers, spread
from ..rig import PUBLISHED_BEADS
from ..training import Recipe, write_table
from ..training.evaluation import PLAIN, evaluate, evaluation_cases
from ..training.learning import train

THREEFOLD_CHANNELS = {"small": 9 / 4, "published": 7 / 4}  # which make three times the parameters


class Variant(BaseModel):
    """One of the networks that are compared."""

    name: str
    recipe: Recipe | None  # plain peaks have none
    start: list[str] = []  # the variants whose weights it starts from


class _Request(BaseModel):
    """One worker's task."""

    variant: Variant
    folder: Path
    frames: int
    device: str


def phases(base: Recipe) -> tuple[list[Variant], list[Variant]]:
    """Return the variants in two groups, since one of the second starts from three of the first."""
    plain = base.varied(experts=1)
    wide = plain.varied(channels=round(base.network.channels * THREEFOLD_CHANNELS[base.network.kind]))
    densities = base.data.beads or PUBLISHED_BEADS
    experts = [Variant(name=f"expert-{beads}", recipe=plain.varied(beads=[beads])) for beads in densities]
    densest = [expert.name for expert in experts[-3:]]
    return [*experts, Variant(name="generalist", recipe=plain)], [
        Variant(name="dsn-from-experts", recipe=base.varied(experts=len(densest)), start=densest),
        Variant(name="dsn-3", recipe=base.varied(experts=3)),
        Variant(name="dsn-2", recipe=base.varied(experts=2)),
        Variant(name="generalist-3x", recipe=wide),
        Variant(name=PLAIN, recipe=None),
    ]


def compare(
    base: Recipe, folder: Path, frames: int, device: str, workers: Workers | None
) -> Iterator[tuple[str, list[pd.DataFrame]]]:
    """Yield each variant's name and the tables of `evaluate`, as it is done. What `folder` holds is not done again."""
    folder.mkdir(exist_ok=True)
    for phase in phases(base):
        tasks = [_Request(variant=each, folder=folder.absolute(), frames=frames, device=device) for each in phase]
        for name, _ in spread(
            workers, train_and_score, ((it.variant.name, it.model_dump_json().encode()) for it in tasks)
        ):
            yield name, [pd.read_csv(path) for path in _results(folder, name)]


def train_and_score(request: bytes) -> bytes:
    """Train one variant and score it, unless that is done. This is a worker's task."""
    task = _Request.model_validate_json(request)
    name, recipe, folder = task.variant.name, task.variant.recipe, task.folder
    weights = recipe and folder / f"{name}.safetensors"
    if recipe and weights and not weights.exists():
        start = [folder / f"{expert}.safetensors" for expert in task.variant.start]
        deque(train(recipe, weights, start, device=task.device), maxlen=0)
    if not all(map(Path.exists, _results(folder, name))):
        results = [evaluate(case, name, weights, task.device) for case in evaluation_cases(task.frames, unseen=False)]
        for path, tables in zip(_results(folder, name), zip(*results, strict=True), strict=True):
            write_table(path, pd.concat(tables))
    return b""


def _results(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / f"{name}.depth.csv", folder / f"{name}.gate.csv"
