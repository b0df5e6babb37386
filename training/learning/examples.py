"""Examples to train on, simulated ahead by other processes. Each depends only on the seed and on its number."""

from collections import deque
from collections.abc import Iterator
from itertools import count

import numpy as np
from torch.utils.data import DataLoader, Dataset

from ...pipeline.localiser import one_blas_thread
from ..recipe import Recipe
from ..scenes import SceneSource
from . import distributed
from .published import VolumePatches
from .small import Maxima

Example = Maxima | VolumePatches
FIRST_SCENES = 8  # the pool then grows by one in every step, until it is full


class Examples(Dataset[Example]):
    """Those with negative numbers are for validation."""

    def __init__(self, recipe: Recipe, source: SceneSource) -> None:
        self._recipe, self._source, self._rank = recipe, source, distributed.rank()

    @one_blas_thread
    def __getitem__(self, index: int) -> Example:
        rng = np.random.default_rng([self._recipe.schedule.seed, self._rank, index < 0, abs(index), 1])
        return (Maxima if self._recipe.network.kind == "small" else VolumePatches).of(
            self._source(rng), self._recipe, rng
        )

    def numbered(self, numbers: range | Iterator[int], workers: int) -> Iterator[Example]:
        """With no workers, this process makes them itself."""
        context = "spawn" if workers else None
        options = {"num_workers": workers, "multiprocessing_context": context, "collate_fn": _as_it_is}
        return iter(DataLoader(self, batch_size=None, sampler=numbers, **options))


class Pool:
    """The newest examples at each step."""

    def __init__(self, recipe: Recipe, source: SceneSource, workers: int) -> None:
        self._data, self._examples, self._workers = recipe.data, Examples(recipe, source), workers
        self._held: deque[Example] = deque(maxlen=recipe.data.pool)
        self._coming: Iterator[Example] | None = None
        self._made = 0

    def at(self, step: int) -> deque[Example]:
        """Steps must not go back."""
        end = min(FIRST_SCENES + step, self._data.pool) + step // self._data.steps_per_scene
        if self._coming is None:
            self._made = max(end - self._data.pool, 0)
            self._coming = self._examples.numbered(count(self._made), self._workers)
        while self._made < end:
            self._held.append(next(self._coming))
            self._made += 1
        return self._held

    def close(self) -> None:
        """Stop making examples."""
        self._coming = None  # its processes end with it


def _as_it_is(example: Example) -> Example:
    return example
