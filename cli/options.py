"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Input = Annotated[Path, Argument(metavar="INPUT", help="A recording, image, stack, video or folder of images.")]
InputRig = Annotated[Path | None, Option("--rig", help="The rig file. A recording carries its own.")]
Background = Annotated[Path | None, Option("--background", help="Frames of the empty cell, which are averaged.")]
RecordTo = Annotated[Path | None, Option("--output", "-o", help="The .h5 file to record to.")]
NoMonitor = Annotated[bool, Option("--no-monitor", help="Open no window.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option("--device", help="auto takes a GPU if there is one.")]
