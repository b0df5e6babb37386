"""`holoflow analyze`"""

from functools import partial
from math import inf
from pathlib import Path
from typing import Annotated

import typer

from .progress import watch

Range = tuple[float, float] | None
ALL = (-inf, inf)


def analyze(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A recording, or a .csv or .parquet table.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The folder to make. By default INPUT's name with -flow.")
    ] = None,
    time: Annotated[Range, typer.Option(metavar="FROM TO", help="In seconds; in frames if there are no times.")] = None,
    x: Annotated[Range, typer.Option("--x", metavar="FROM TO", help="The region, in µm.")] = None,
    y: Annotated[Range, typer.Option("--y", metavar="FROM TO", help="The region, in µm.")] = None,
    z: Annotated[Range, typer.Option("--z", metavar="FROM TO", help="The region, in µm.")] = None,
    cells: Annotated[tuple[int, int, int], typer.Option(metavar="X Y Z", help="The field's grid.")] = (8, 8, 16),
    period: Annotated[float | None, typer.Option(help="Of the time series. By default it has up to 128 rows.")] = None,
) -> None:
    """Measure the flow: its field, profile, rate, concentration and diffusion."""
    from ..pipeline.flow import products
    from ..recording import require_new

    output = output or source.parent / f"{source.stem}-flow"
    require_new(output)
    bar = partial(watch, description="Analysing")
    report = products.analyze(source, time or ALL, [x or ALL, y or ALL, z or ALL], cells, period, bar)
    report.write(output)
    lines = [f"{name:26}{value}" for name, value in [("kind", report.kind), *report.lines()]]
    typer.echo("\n".join([*lines, *report.notes, f"Wrote the tables and flow.png to {output}"]))
