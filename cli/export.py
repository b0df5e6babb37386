"""`holoflow export`"""

from pathlib import Path
from typing import Annotated

import typer


def export(
    recording: Annotated[Path, typer.Argument(metavar="RECORDING", help="An .h5 file that holoflow wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .csv file to write.")],
) -> None:
    """Write a recording's particles as a table."""
    from ..recording import Recording, require_new, write_csv

    require_new(output, [".csv"])
    with Recording(recording) as run:
        write_csv(output, run.detections)
        typer.echo(f"Wrote the particles of {len(run.detections)} frames to {output}")
