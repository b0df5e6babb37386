"""`holoflow locate`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from .options import Background, Device, Input, InputRig


def locate(
    source: Input,
    output: Annotated[Path, Option("--output", "-o", help="A .csv table, or an .h5 recording with the frames too.")],
    rig: InputRig = None,
    background: Background = None,
    no_fit: Annotated[bool, Option("--no-fit", help="Give the network's proposals alone.")] = False,
    device: Device = "auto",
) -> None:
    """Find and track the particles in frames taken earlier."""
    from ..acquisition.film import open_inputs
    from ..pipeline.localising import localise
    from ..recording import SUFFIXES, new_file, require_new, write_csv, write_recording
    from ..rig import Detections
    from .terminal import Terminal

    require_new(output, [".csv", *SUFFIXES])
    with open_inputs(source, rig, background) as inputs, Terminal(len(inputs.film)) as terminal:
        film = inputs.film
        records = map(terminal.show, localise(film, inputs.rig, film, inputs.background, not no_fit, device))
        if output.suffix.lower() in SUFFIXES:
            with new_file(output) as draft:
                write_recording(draft, inputs.rig, records)
        else:
            write_csv(output, (record for record in records if isinstance(record, Detections)))
    print(f"{terminal.summary}, and wrote {output}")
