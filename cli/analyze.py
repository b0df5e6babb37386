"""`holoflow analyze`"""

from functools import partial
from math import inf
from pathlib import Path
from typing import Annotated

import typer

from ..rig import HoloflowError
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
    channel: Annotated[
        str | None, typer.Option(metavar="SHAPE", help="slot, pipe or rectangle. By default the particles tell.")
    ] = None,
    channel_depth_um: Annotated[float | None, typer.Option(help="Along z; a pipe's diameter. Needs --channel.")] = None,
    channel_width_um: Annotated[float | None, typer.Option(help="Of a rectangle or an elliptical pipe.")] = None,
    smooth: Annotated[
        int | None,
        typer.Option(metavar="FRAMES", help="Also write paths.csv, smoothed over this odd number of frames."),
    ] = None,
    figures: Annotated[str, typer.Option(metavar="FORMAT", help="Of each panel's own file: svg, pdf or none.")] = "svg",
) -> None:
    """Measure the flow: its field, profile and rate, the concentration, diffusion and sizes, and each track."""
    from ..pipeline.flow import products
    from ..recording import require_new

    output = output or source.parent / f"{source.stem}-flow"
    require_new(output)
    products.require_figure_format(figures)
    if channel is None and (channel_depth_um, channel_width_um) != (None, None):
        raise HoloflowError("A channel's size needs its shape too: add --channel slot, pipe or rectangle")
    declared = None if channel is None else products.Channel(channel, channel_depth_um, channel_width_um)  # pyright: ignore[reportArgumentType]
    bar = partial(watch, description="Analysing")
    region_um = [x or ALL, y or ALL, z or ALL]
    report = products.analyze(source, time or ALL, region_um, cells, period, bar, channel=declared, smooth=smooth)
    report.write(output, figures)
    facts = [("kind", report.kind), ("section", report.channel), *report.lines()]
    lines = [f"{name:26}{value}" for name, value in facts]
    if len(report.kinds) > 1:
        lines += ["", report.kinds.dropna(axis=1, how="all").to_string(index=False, float_format="{:.4g}".format), ""]
    typer.echo("\n".join([*lines, *report.notes, f"Wrote the tables and figures to {output}"]))
