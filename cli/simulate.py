"""`holoflow simulate`"""

from itertools import product
from pathlib import Path
from typing import Annotated

from typer import Option

from ..rig import PUBLISHED_RIG, Rig, Simulation
from .options import Scheduler, WorkersOption


def simulate(
    output: Annotated[Path, Option("--output", "-o", help="The new folder.")],
    rig: Annotated[Path | None, Option("--rig", help="Without it, the published rig with 500 beads.")] = None,
    frames: Annotated[int, Option(min=1, help="In each data set.")] = 10,
    rows: Annotated[int | None, Option(help="The frame's height in pixels.")] = None,
    columns: Annotated[int | None, Option(help="The frame's width in pixels.")] = None,
    beads: Annotated[list[int] | None, Option(help="How many are in view. Repeat it for several data sets.")] = None,
    diameter_um: Annotated[list[float] | None, Option(help="The beads' mean diameter. It can be repeated.")] = None,
    index: Annotated[list[float] | None, Option(help="Their mean refractive index. It can be repeated.")] = None,
    diameter_spread: Annotated[float, Option(help="0.1 spreads the diameters evenly over ±10%.")] = 0,
    contrast_spread: Annotated[float, Option(help="The same, for their index less the medium's.")] = 0,
    noise: Annotated[bool, Option(help="A 12-bit camera's counts, or the exact intensity.")] = True,
    surround: Annotated[bool, Option(help="Beads around the view too.")] = True,
    flow: Annotated[bool, Option("--flow", help="Film the rig's [simulation] flow, not new beads each frame.")] = False,
    seed: Annotated[int | None, Option(help="The same seed gives the same data.")] = None,
    workers: WorkersOption = None,
    scheduler: Scheduler = None,
) -> None:
    """Write simulated holograms with their true particles. If it is stopped, the same command resumes it."""
    from ..pipeline.batch import open_workers
    from ..recording import require_new
    from ..training import Conditions, DataSet, write_data_sets
    from .terminal import Terminal, resumable, say

    require_new(output)
    described = Rig.load(rig) if rig else PUBLISHED_RIG
    choices = product(
        beads or [(described.simulation or Simulation()).particles], diameter_um or [None], index or [None]
    )
    conditions = [
        Conditions(*each, diameter_spread, contrast_spread, surround, noise) for each in dict.fromkeys(choices)
    ]
    data_sets = [
        DataSet.of(described, each, frames, flow, rows=rows, columns=columns, seed=seed) for each in conditions
    ]
    total = frames * len(data_sets)
    with resumable(), open_workers(workers, scheduler, "cpu", say) as helpers, Terminal(total) as terminal:
        write_data_sets(output, data_sets, helpers, terminal.count, say)
    print(f"Simulated {total} frame{'s' * (total != 1)}, and wrote {output}")
