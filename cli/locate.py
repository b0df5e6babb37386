"""`holoflow locate`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from .options import Background, DeviceOption, Input, InputRig, Scheduler, WorkersOption


def locate(
    source: Input,
    output: Annotated[Path, Option("--output", "-o", help="A .csv table, or an .h5 recording with the frames too.")],
    rig: InputRig = None,
    background: Background = None,
    no_fit: Annotated[bool, Option("--no-fit", help="Give the network's proposals alone.")] = False,
    device: DeviceOption = "auto",
    fill: Annotated[bool, Option("--fill", help="Keep a recording's particles, and add the skipped frames'.")] = False,
    workers: WorkersOption = None,
    scheduler: Scheduler = None,
) -> None:
    """Find and track the particles in frames taken earlier. If it is stopped, the same command resumes it."""
    from ..acquisition.files import open_inputs
    from ..pipeline.batch import Job, locate_to_file, open_workers
    from ..recording import SUFFIXES, require_new
    from .terminal import Terminal, resumable, say

    require_new(output, [".csv", *SUFFIXES])
    with (
        resumable(),
        open_inputs(source, rig, background) as inputs,
        open_workers(workers, scheduler, device, say) as pool,
        Terminal(len(inputs.film)) as terminal,
    ):
        job = Job(source=source.absolute(), rig=inputs.rig, fit=not no_fit, device=device, fill=fill)
        locate_to_file(job, inputs, output, pool, terminal.show, say)
    print(f"{terminal.summary}, and wrote {output}")
