"""`holoflow study`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from ..rig import HoloflowError
from ..rig.extras import needs_extra
from .options import DeviceOption, positive
from .progress import watch

study = Typer(help="Run the published studies.", no_args_is_help=True)


@study.command()
def diffuser(
    output: Annotated[Path, Option("--output", "-o", help="The folder to fill. The same command resumes in it.")],
    preset: Annotated[Literal["quick", "full"], Option(help="full has the published sizes, for a GPU.")] = "quick",
    setup: Annotated[Path | None, Option(help="A TOML file with your glass, distances and shares.")] = None,
    objects: Annotated[Path | None, Option(help="MNIST's images file, a folder of images or a stack.")] = None,
    speckles: Annotated[
        list[Path] | None, Option(help="Recorded speckles of --objects to train on; once for each region.")
    ] = None,
    unseen: Annotated[list[Path] | None, Option(help="As --speckles, but only to score on.")] = None,
    series: Annotated[Path | None, Option(help="Recorded speckles of a point, as the diffuser moves.")] = None,
    step_um: Annotated[float | None, Option(callback=positive, help="The even step of --series.")] = None,
    shifts: Annotated[Path | None, Option(help="Or a CSV table of its shifts, with the column shift_um.")] = None,
    device: DeviceOption = "auto",
) -> None:
    """Measure how far a learned reconstruction carries over to scattering that it has not seen."""
    if bool(series) + bool(speckles) + bool(setup) > 1 or (series and objects):
        raise HoloflowError("Give one job at a time: a --series, --speckles with their --objects, or a --setup")
    if bool(step_um) + bool(shifts) != bool(series):
        raise HoloflowError("A --series goes with either --step-um or --shifts")
    if (speckles and not objects) or (unseen and not speckles):
        raise HoloflowError("Recorded pairs need both --speckles and --objects")

    with needs_extra("train", "The diffuser study"):
        from ..studies import diffuser as studies

    sizes = studies.PRESETS[preset]
    if series:
        curve = studies.measure_curve(series, studies.read_shifts_um(shifts) if shifts else step_um or 0)
        summaries = studies.report_curve(output, curve)
        if curve.caution:
            print(curve.caution, file=sys.stderr)
    elif speckles and objects:
        summaries = studies.study_pairs(output, sizes.learning, objects, speckles, unseen or [], device, watch)
    else:
        chosen = studies.DiffuserSetup.load(setup) if setup else studies.DiffuserSetup()
        summaries = studies.run_study(output, sizes, chosen, objects, device, watch)
    for name, table in summaries.items():
        print(f"\n{name}.csv\n{table.round(3).to_string(index=False)}")
    print(f"\nThe tables and figures are in {output}")
