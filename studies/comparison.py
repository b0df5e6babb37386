"""The published comparison: experts, generalists and DSNs, each given as many scenes and steps as the others."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from ..pipeline.batch.workers import Workers, spread
from ..rig import PUBLISHED_BEADS
from ..training.evaluation.networks import PLAIN, evaluate, trials
from ..training.recipe import Recipe
from ..training.train import train
from ..training.workspace import write_table

THREEFOLD_CHANNELS = {"small": 9 / 4, "published": 7 / 4}  # which make three times the parameters


class Variant(BaseModel):
    name: str
    recipe: Recipe | None  # plain peaks have none
    start: list[str] = []  # the entrants whose weights it starts from


class Entry(BaseModel):
    """One worker's task."""

    entrant: Variant
    folder: Path
    frames: int
    device: str


def phases(base: Recipe) -> tuple[list[Variant], list[Variant]]:
    """The entrants, in two groups, since one of the second starts from three of the first."""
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
    """Each entrant's name and the tables of `evaluate`, as it is done. What `folder` holds is not done again."""
    folder.mkdir(exist_ok=True)
    for heat in phases(base):
        entries = [Entry(entrant=each, folder=folder.absolute(), frames=frames, device=device) for each in heat]
        for name, _ in spread(workers, enter, ((it.entrant.name, it.model_dump_json().encode()) for it in entries)):
            yield name, [pd.read_csv(path) for path in _results(folder, name)]


def enter(request: bytes) -> bytes:
    entry = Entry.model_validate_json(request)
    name, recipe, folder = entry.entrant.name, entry.entrant.recipe, entry.folder
    weights = recipe and folder / f"{name}.safetensors"
    if recipe and weights and not weights.exists():
        start = [folder / f"{expert}.safetensors" for expert in entry.entrant.start]
        deque(train(recipe, weights, start, device=entry.device), maxlen=0)
    if not all(map(Path.exists, _results(folder, name))):
        results = [evaluate(trial, name, weights, entry.device) for trial in trials(entry.frames, unseen=False)]
        for path, tables in zip(_results(folder, name), zip(*results, strict=True), strict=True):
            write_table(path, pd.concat(tables))
    return b""


def _results(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / f"{name}.depth.csv", folder / f"{name}.gate.csv"
