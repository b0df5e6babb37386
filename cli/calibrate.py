"""`holoflow calibrate`"""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import tomli_w
import typer
from typer import Argument, Option

from ..acquisition.server import CameraChoice, CameraKind
from ..rig import HoloflowError, Rig
from .options import CameraPython, Producer

KnownOption = tuple[Path, float] | None


def calibrate(
    rig: Annotated[Path, Option("--rig", help="The rig file.")],
    sample: Annotated[Path | None, Argument(metavar="[INPUT]", help="Frames of a dilute suspension of beads.")] = None,
    output: Annotated[Path, Option("--output", "-o", help="The .json file to make.")] = Path("calibration.json"),
    camera: Annotated[CameraKind | None, Option(help="Film each step, in place of files.")] = None,
    producer: Producer = None,
    camera_python: CameraPython = None,
    dark: Annotated[Path | None, Option(help="Frames with the beam blocked.")] = None,
    background: Annotated[Path | None, Option(help="Frames of the empty cell.")] = None,
    grid: Annotated[KnownOption, Option(metavar="PATH UM", help="Frames of a grid or ruling, and its period.")] = None,
    stuck: Annotated[Path | None, Option(help="Frames of beads that cannot move, before the stage does.")] = None,
    sideways: Annotated[KnownOption, Option(metavar="PATH UM", help="Those beads after a move sideways.")] = None,
    axial: Annotated[
        KnownOption, Option(metavar="PATH UM", help="Those beads after a move along the axis alone.")
    ] = None,
    stage_error_um: Annotated[float, Option(min=0, help="The standard error of a stage move.")] = 0.5,
    immersion_index: Annotated[float, Option(min=1, max=2, help="Between the objective and the cell.")] = 1.0,
) -> None:
    """Measure a rig, and write its calibration and a page of figures."""
    from .. import calibration
    from ..recording import require_new

    require_new(output, [".json"])
    require_new(output.with_suffix(".png"))
    described = Rig.load(rig)
    stage = calibration.TranslationStage(stage_error_um, immersion_index)
    paths = {"dark": dark, "background": background, "sample": sample, "stuck": stuck}
    known = {"grid": grid, "sideways": sideways, "axial": axial}
    if bool(camera) == any([*paths.values(), *known.values()]):
        raise HoloflowError("Give either frames to calibrate from, or --camera: see holoflow calibrate --help")
    with ExitStack() as opened:
        if camera:
            choice = CameraChoice(camera, producer, camera_python)
            described, captured = calibration.capture_calibration_frames(described, choice, stage, _confirm, _ask_um)
        else:
            captured = calibration.open_calibration_frames(paths | known, opened)
        report = calibration.calibrate(described, captured, stage, typer.echo)
    typer.echo("\n".join([*(f"{name:26}{value}" for name, value in report.lines()), *report.notes]))
    report.write(output)
    is_on_one_drive = output.absolute().drive.lower() == rig.absolute().drive.lower()
    relative = Path(os.path.relpath(output, rig.parent)) if is_on_one_drive else output.absolute()
    typer.echo(f"Wrote {output} and {output.with_suffix('.png')}. To use it, put this line at the top of {rig}:")
    typer.echo(tomli_w.dumps({"calibration": relative.as_posix()}), nl=False)


def _confirm(instruction: str) -> bool:
    return typer.confirm(f"{instruction} Film it now (n skips this step)?", default=True)


def _ask_um(question: str) -> float:
    return typer.prompt(f"{question}, in µm", type=float)
