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
    fill: Annotated[bool, Option("--fill", help="Keep a recording's particles, and add the skipped frames'.")] = False,
) -> None:
    """Find and track the particles in frames taken earlier."""
    from ..acquisition.film import open_inputs
    from ..pipeline import filling
    from ..pipeline.localising import localise_film
    from ..recording import SUFFIXES, new_file, require_new, write_csv, write_recording
    from ..rig import Detections
    from .terminal import Terminal

    require_new(output, [".csv", *SUFFIXES])
    with open_inputs(source, rig, background) as inputs, Terminal(len(inputs.film)) as terminal:
        records = map(terminal.show, (filling.fill if fill else localise_film)(inputs, not no_fit, device))
        if output.suffix.lower() in SUFFIXES:
            with new_file(output) as draft:
                write_recording(draft, inputs.rig, records, inputs.metadata)
        else:
            write_csv(output, (record for record in records if isinstance(record, Detections)))
    print(f"{terminal.summary}, and wrote {output}")
