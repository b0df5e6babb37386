"""`holoflow live` and `holoflow replay`"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from ..rig import Rig
from .options import Background, Device, Input, InputRig, NoMonitor, RecordTo


def live(
    rig: Annotated[Path, Option("--rig", help="The rig file.")],
    camera: Literal["flir", "simulated"] = "flir",
    frames: Annotated[int | None, Option(min=1, help="Stop after this many frames.")] = None,
    no_monitor: NoMonitor = False,
    output: RecordTo = None,
    device: Device = "auto",
) -> None:
    """Track particles as a camera films them."""
    from ..pipeline.stages import Plan
    from .running import run

    run(Plan(rig=Rig.load(rig), camera=camera, frames=frames, output=output, device=device, monitor=not no_monitor))


def replay(
    source: Input,
    rig: InputRig = None,
    background: Background = None,
    no_monitor: NoMonitor = False,
    output: RecordTo = None,
    device: Device = "auto",
) -> None:
    """Play frames taken earlier through the live system, skipping none."""
    from ..acquisition.film import open_inputs
    from ..pipeline.stages import Plan
    from .running import run

    with open_inputs(source, rig, background) as inputs:  # so that bad input is refused before any stage starts
        plan = Plan(
            rig=inputs.rig,
            replay=source,
            background=background,
            frames=len(inputs.film),
            output=output,
            device=device,
            monitor=not no_monitor,
        )
    run(plan)
