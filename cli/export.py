"""`holoflow export`"""

from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..rig import Detections
from .options import RecordingPath
from .progress import watch


def export(
    recording: RecordingPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .csv, .parquet or .vtk file to write.")],
    layout: Annotated[
        Literal["holoflow", "trackpy", "napari"], typer.Option(help="Whose columns a .csv file has.")
    ] = "holoflow",
) -> None:
    """Write a recording's particles as a table, or as tracks for trackpy, napari or ParaView."""
    from ..pipeline.notes import Notes
    from ..recording import Recording, exports, require_new, write_csv

    writers = {
        "holoflow": {".csv": write_csv, ".parquet": exports.write_parquet, ".vtk": exports.write_vtk_tracks},
        "trackpy": {".csv": exports.write_trackpy},
        "napari": {".csv": exports.write_napari},
    }[layout]
    require_new(output, writers)
    notes = Notes()

    def noted(found: Detections) -> Detections:
        notes.news(found)
        return found

    with Recording(recording) as run:
        for record in chain(run.events, run.setups):
            notes.news(record)
        frames = watch(map(noted, run.detections), "Exporting", len(run.detections))
        writers[output.suffix.lower()](output, frames)
        for line in [*run.notes, *notes.summary()]:
            typer.echo(f"Note: {line}", err=True)
        typer.echo(f"Wrote the particles of {len(run.detections)} frames to {output}")
