"""`holoflow evaluate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..rig import HoloflowError
from .options import DeviceOption
from .progress import watch

FramesOption = Annotated[int, Option(min=1, max=100, help="Simulated frames for each condition.")]


def evaluate(
    found: Annotated[Path | None, Argument(metavar="[FOUND]", help="A table to score against --truth.")] = None,
    truth: Annotated[Path | None, Option(help="A table with x_um, y_um, z_um and perhaps frame.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The folder for the tables and figures.")] = None,
    weights: Annotated[list[Path] | None, Option(help="In place of the shipped ones. Repeatable.")] = None,
    frames: FramesOption = 2,
    unseen: Annotated[bool, Option(help="Try the paper's unseen conditions too.")] = True,
    device: DeviceOption = "auto",
) -> None:
    """Score networks on simulated samples, or score any table of particles against the truth."""
    if found and truth and not weights:
        _score_table(found, truth, output)
    elif output and not (found or truth):
        _score_networks(weights or [], output, frames, unseen, device)
    else:
        raise HoloflowError("Give either a table and --truth, or -o FOLDER and perhaps --weights")


def _score_table(found: Path, truth: Path, output: Path | None) -> None:
    from ..simulation import Score
    from ..training.evaluation import COUNTS, by_depth, score_table

    layers = by_depth(score_table(found, truth))
    total = Score(*(int(layers[name].to_numpy().sum()) for name in COUNTS))
    if output:
        from ..pipeline.batch import open_results_folder
        from ..training import write_figure, write_table
        from ..training.evaluation import curves

        with open_results_folder(output, {"layers": layers.to_csv()}):
            write_table(output / "depth.csv", layers)
            if len(layers):
                named = layers.assign(title="By depth", table=found.name)
                write_figure(output / "depth.png", curves(named, "z_um", "jaccard", "title", ["table"]))
    print(layers.to_string(index=False, formatters={"jaccard": "{:.4f}".format}) if len(layers) else "No particles")
    print(f"Jaccard {total.jaccard:.4f}: {total.hits} hits, {total.false} false, {total.missed} missed")


def _score_networks(weights: list[Path], output: Path, frames: int, unseen: bool, device: str) -> None:
    from ..models import SHIPPED, weights_sha256
    from ..pipeline.batch import open_results_folder
    from ..training.evaluation import (
        PLAIN,
        TRAINED,
        embed_patches,
        evaluate,
        evaluation_cases,
        write_embedding,
        write_report,
    )

    networks = {f"network {path}": path for path in weights} or {"shipped": SHIPPED}
    digests = {name: weights_sha256(path) for name, path in networks.items()}
    with open_results_folder(output, {"networks": digests, "frames": frames, "unseen": unseen}):
        samples = evaluation_cases(frames, unseen)
        write_embedding(output, embed_patches([case for case in samples if case.series == TRAINED]))
        results = [
            evaluate(case, name, path, device)
            for case in watch(samples, "Evaluating")
            for name, path in (networks | ({PLAIN: None} if case.series == TRAINED else {})).items()
        ]
        print(write_report(output, results).to_string(float_format="{:.3f}".format))
    print(f"Wrote the tables and figures to {output}")
