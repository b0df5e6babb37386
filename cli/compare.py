"""`holoflow study dsn`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .evaluate import FramesOption
from .options import DeviceOption


def compare_networks(
    output: Annotated[Path, Option("--output", "-o", help="The folder for the weights, tables and figures.")],
    recipe: Annotated[str, Argument(help="A .toml file, compare-small or compare-published.")] = "compare-small",
    steps: Annotated[int | None, Option(min=1, help="In place of the recipe's.")] = None,
    seed: Annotated[int | None, Option(min=0, help="In place of the recipe's.")] = None,
    frames: FramesOption = 3,
    workers: Annotated[int | None, Option(min=1, max=5, help="Networks to train at once.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Train experts, generalists and DSNs alike, and score each. Run a stopped command again to resume it."""
    from ..pipeline.batch import open_results_folder, open_workers
    from ..studies.comparison import compare
    from ..training import Recipe
    from ..training.evaluation import write_report

    base, results = Recipe.named(recipe), []
    base = base.varied(steps=steps or base.schedule.steps, seed=base.schedule.seed if seed is None else seed)
    with (
        open_results_folder(output, {"recipe": base.model_dump(), "frames": frames}),
        open_workers(workers, None, device, print) as helpers,
    ):
        for name, tables in compare(base, output / "networks", frames, device, helpers):
            print(f"Trained and scored: {name}", flush=True)
            results.append(tables)
        print(write_report(output, results).to_string(float_format="{:.3f}".format))
    print(f"Wrote the tables and figures to {output}")
