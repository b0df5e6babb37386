"""Teaching a U-net to undo a diffuser, and scoring it on objects that it has never seen."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...training.learning import TrainingProgress, optimise
from .correlation import PICTURE, pearson
from .objects import Split
from .path import OpticalPath, enlarging
from .presets import Learning
from .results import ShowProgress, cached_array, cached_table
from .unet import UNet

Speckles = Callable[[np.ndarray], Tensor]  # what the camera sees of the objects at these positions, through one region

EXAMPLES = 3


class ReconstructionTask:
    """Objects, and all that is the same for every network that is to reconstruct them."""

    def __init__(self, objects: np.ndarray, learning: Learning, device: str) -> None:
        self.learning, self.device, self._side = learning, device, objects.shape[-1]
        self.split = Split.of(objects, learning.most_objects, learning.schedule.seed)
        self._objects = torch.from_numpy(objects).to(device)
        self._enlarging = torch.from_numpy(enlarging(self._side, learning.pixels)).to(self._objects)

    def simulated(self, path: OpticalPath, shift_um: float) -> Speckles:
        """The field is linear in the object, so one matrix gives any object's speckle, and none need be stored."""
        matrix = torch.from_numpy(path.transmission_matrix(self._side, shift_um)).to(self.device)

        def speckles(which: np.ndarray) -> Tensor:
            fields = self._objects[which].flatten(1).to(matrix) @ matrix
            return fields.abs().square().unflatten(1, (path.pixels, path.pixels))

        return speckles

    def recorded(self, frames: np.ndarray) -> Speckles:
        """Return a source of speckle patterns that reads them from these frames."""
        return lambda which: torch.from_numpy(frames[which]).to(self.device)

    def learn(
        self, regions: Iterable[Speckles], tests: Iterable[Speckles], folder: Path, watch: ShowProgress
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Train a network on `regions`, unless `folder` holds its results. Return each test's scores and examples."""

        @cache
        def results() -> list[tuple[dict[str, float], np.ndarray]]:
            torch.manual_seed(self.learning.schedule.seed)
            network = UNet(self.learning.channels).to(self.device)
            steps = self._train(network, list(regions), folder)
            deque(watch(steps, f"Training {folder.name}", self.learning.schedule.steps + 1), maxlen=0)
            return [(self._test(network, speckles), self._examples(network, speckles)) for speckles in tests]

        examples = cached_array(folder / "examples.npy", lambda: np.stack([shown for _, shown in results()]))
        return cached_table(folder / "scores.csv", lambda: pd.DataFrame(scores for scores, _ in results())), examples

    def _train(self, network: UNet, regions: Sequence[Speckles], folder: Path) -> Iterator[TrainingProgress]:
        """Every batch is shared among the regions."""

        def loss(network: UNet, _: int, rng: np.random.Generator) -> Tensor:
            which = rng.choice(self.split.training, self.learning.batch)
            shares = zip(rng.permutation(len(regions)), np.array_split(which, len(regions)), strict=True)
            speckles = torch.cat([regions[region](share) for region, share in shares])
            return 1 - pearson(_reconstruct(network, speckles), self._targets(which)).mean()

        def validate(network: UNet) -> float:
            shares = zip(regions, np.array_split(self.split.validation, len(regions)), strict=True)
            return float(np.concatenate([self._scores(network, *share) for share in shares if len(share[1])]).mean())

        return optimise(network, loss, validate, self.learning.schedule, folder, self.device)

    def _test(self, network: UNet, speckles: Speckles) -> dict[str, float]:
        """The mean Pearson correlation, beside what a guess of the mean training object gets."""
        scores = self._scores(network, speckles, self.split.test)
        guess = self._enlarged(self._objects[self.split.training].mean(0))
        return {
            "pearson": float(scores.mean()),
            "pearson_error": float(scores.std(ddof=1)) / math.sqrt(len(scores)),
            "mean_object_pearson": float(pearson(guess, self._targets(self.split.test)).mean()),
        }

    @torch.no_grad()
    def _examples(self, network: UNet, speckles: Speckles) -> np.ndarray:
        """(3, EXAMPLES, pixels, pixels): the first test objects, their speckles, and their reconstructions."""
        seen = speckles(which := self.split.test[:EXAMPLES])
        return torch.stack([self._targets(which), seen, _reconstruct(network, seen)]).cpu().numpy()

    @torch.no_grad()
    def _scores(self, network: UNet, speckles: Speckles, which: np.ndarray) -> np.ndarray:
        batches = np.array_split(which, math.ceil(len(which) / self.learning.batch))
        scores = [pearson(_reconstruct(network, speckles(batch)), self._targets(batch)) for batch in batches]
        return torch.cat(scores).cpu().numpy()

    def _targets(self, which: np.ndarray) -> Tensor:
        return self._enlarged(self._objects[which])

    def _enlarged(self, objects: Tensor) -> Tensor:
        return (self._enlarging @ objects @ self._enlarging.T).float()


def _reconstruct(network: UNet, speckles: Tensor) -> Tensor:
    """The network sees the amplitude, which has no long tail, at one level whatever the exposure."""
    amplitude = speckles.clip(0).sqrt()
    spread, level = torch.std_mean(amplitude, PICTURE, keepdim=True)
    return network((amplitude - level) / spread.clip(1e-15)).float()
