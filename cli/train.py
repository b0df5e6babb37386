"""`holoflow train`"""

from collections import deque
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..rig import HoloflowError
from .options import DeviceOption
from .progress import watch


def train(
    output: Annotated[Path, Option("--output", "-o", help="The .safetensors file to write.")],
    recipe: Annotated[
        str | None,
        Argument(help="A .toml file, or shipped (the default), fine-tune, expert, generalist, generalist-3x or dsn."),
    ] = None,
    rig: Annotated[Path | None, Option("--rig", help="Fine-tune the shipped weights to this rig.")] = None,
    background: Annotated[Path | None, Option(help="Frames of that rig's empty cell, for their noise.")] = None,
    start: Annotated[list[Path] | None, Option(help="Weights to go on from. Repeat it to give each expert's.")] = None,
    steps: Annotated[int | None, Option(min=1, help="In place of the recipe's.")] = None,
    seed: Annotated[int | None, Option(min=0, help="In place of the recipe's.")] = None,
    beads: Annotated[list[int] | None, Option(min=0, max=20_000, help="In place of the recipe's. Repeatable.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Train a network on simulated holograms. Run a stopped command again to resume it."""
    from ..acquisition.files import open_inputs
    from ..models import weights_of
    from ..training import OwnRig, Recipe, learning
    from ..training.evaluation import score_on_scenes

    if bool(rig) != bool(background) or (rig and beads):
        raise HoloflowError("Fine-tuning needs both --rig and --background, and takes no --beads")
    given = {key: value for key, value in {"steps": steps, "seed": seed, "beads": beads}.items() if value is not None}
    plan = Recipe.named(recipe or ("fine-tune" if rig else "shipped")).varied(**given)
    own, start = None, start or []
    if rig and background:
        with open_inputs(background, rig) as empty:
            own = OwnRig.of(empty.rig, empty.film.of_epoch(0))
        if plan.network.kind == "small":
            start = start or [weights_of(own.rig)]

    run, shown = learning.train(plan, output, start, own, device), None
    if not learning.is_main():
        deque(run, maxlen=0)
        return
    first = next(run)
    for progress in watch(chain([first], run), "Training", plan.schedule.steps - first.step + 1):
        if progress.best_step != shown:
            shown = progress.best_step
            print(f"Best so far: a validation loss of {-progress.best_score:.4g}, at step {shown}", flush=True)
    print(f"Wrote {output}. For its curves, run TensorBoard on {output.with_suffix('.training')}")
    if own and len(start) == 1:
        before, after = (score.jaccard for score in score_on_scenes([start[0], output], own))
        print(f"On new scenes of this rig, the network's Jaccard index was {before:.3f}, and is now {after:.3f}")
        print("To use the weights, name them in the rig file, as `weights` under [network]")
