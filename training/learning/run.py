"""From a recipe to a file of weights."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...models import weights_sha256
from ...models.networks import DSN, VNet, build, load_weights, pack_weights
from ...pipeline.batch import open_results_folder
from ...recording import new_file, require_new
from ...rig import HoloflowError
from ...rig.cores import CORES
from ..recipe import Recipe
from ..scenes import OwnRig, SceneSource, published_scene, random_scene
from . import distributed
from .examples import Example, Examples, Pool
from .loop import TrainingProgress, choose_device, optimise

MOST_WORKERS = 8


def train(
    recipe: Recipe,
    output: Path,
    start: Sequence[Path] = (),
    own: OwnRig | None = None,
    device: str = "auto",
) -> Iterator[TrainingProgress]:
    """Train, or go on from where the same call was stopped, and write the best weights to `output`.

    `start` holds the weights to go on from, or those of one network for each expert.
    """
    device, folder = choose_device(device), output.with_suffix(".training")
    network = _first_network(recipe, start)
    card = {"recipe": recipe.model_dump_json(), "start_sha256": " ".join(map(weights_sha256, start))}
    if own:
        described = own.rig.model_dump_json(include={"optics", "camera", "sample", "particle"}, exclude_none=True)
        card |= {"rig": described, "noise_sha256": sha256(own.noise.tobytes()).hexdigest()}
    source: SceneSource = own or (partial(published_scene, recipe.data.beads) if recipe.data.beads else random_scene)

    with ExitStack() as stack:
        stack.enter_context(distributed.process_group(device))
        if distributed.is_main():
            require_new(output, [".safetensors"])
            stack.enter_context(open_results_folder(folder, card))
        cores = CORES // distributed.local_size()
        workers = min(cores, MOST_WORKERS) if cores > 1 else 0
        if recipe.network.kind == "small":  # its products are too small to share, and the simulation needs the cores
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        pool = stack.enter_context(closing(Pool(recipe, source, workers)))

        @cache
        def unseen() -> list[Example]:
            return list(Examples(recipe, source).numbered(range(-recipe.data.validation, 0), workers))

        def loss(network: Any, step: int, rng: np.random.Generator) -> Tensor:
            examples = pool.at(step)
            guidance = recipe.gate_guidance * (1 - step / recipe.schedule.steps)
            picks = rng.integers(len(examples), size=recipe.data.batch)
            return torch.stack([examples[pick].loss(network, rng, guidance, device) for pick in picks]).mean()

        def validate(network: Any) -> float:
            rng = np.random.default_rng(0)
            return -float(np.mean([example.loss(network, rng, 0, device).item() for example in unseen()]))

        for progress in optimise(network, loss, validate, recipe.schedule, folder, device):
            outcome = {"best_step": progress.best_step, "validation_loss": f"{-progress.best_score:.5g}"}
            card |= {name: str(value) for name, value in outcome.items()}
            yield progress
        if distributed.is_main():
            card |= {"holoflow": version("holoflow"), "device": device, "processes": str(distributed.size())}
            with new_file(output) as job_folder:
                job_folder.write_bytes(pack_weights(network, card))


def _first_network(recipe: Recipe, start: Sequence[Path]) -> DSN | VNet:
    design, given = recipe.network, [load_weights(path) for path in start]
    if len(given) == 1 and given[0].design == design:
        return given[0]
    if given and [each.design for each in given] != [design.model_copy(update={"experts": 1})] * design.experts:
        raise HoloflowError(
            f"The recipe's network has {design}. It starts from one such network, or from {design.experts} that have "
            f"one expert each, not from {' and '.join(f'({each.design})' for each in given)}"
        )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.schedule.seed)
        network = build(design)
    network.adopt(given)
    return network
