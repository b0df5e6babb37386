"""Arguments that several commands take."""

import math
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

Input = Annotated[Path, Argument(metavar="INPUT", help="A recording, image, stack, video or folder of images.")]
InputRig = Annotated[Path | None, Option("--rig", help="The rig file. A recording carries its own.")]
Background = Annotated[Path | None, Option("--background", help="Frames of the empty cell, which are averaged.")]
RecordTo = Annotated[Path | None, Option("--output", "-o", help="The .h5 file to record to.")]
NoMonitor = Annotated[bool, Option("--no-monitor", help="Open no window.")]
DeviceOption = Annotated[Literal["auto", "cpu", "cuda"], Option("--device", help="auto takes a GPU if there is one.")]
Keys = Annotated[Path | None, Option("--keys", help="A key file from holoflow keys, for a network address.")]
Listen = Annotated[
    str | None, Option(metavar="tcp://HOST:PORT", help="Serve other hosts, on this port and the next. Needs --keys.")
]
Producer = Annotated[Path | None, Option(metavar="FILE.cti", help="The GenTL producer, for --camera gentl.")]
CameraPython = Annotated[Path | None, Option(metavar="PYTHON", help="The Python of PySpin's own environment.")]
CameraOption = Annotated[Literal["flir", "gentl", "simulated"], Option("--camera")]
WorkersOption = Annotated[
    int | None, Option("--workers", min=1, max=256, help="Share the work among this many processes, and the GPUs.")
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Share the work among this Dask cluster's workers.")
]
RecordingPath = Annotated[Path, Argument(metavar="RECORDING", help="An .h5 file that holoflow wrote.")]


def positive(value: float | None) -> float | None:
    """Return an option's value, and refuse one that is not a finite positive number."""
    if value is not None and not 0 < value < math.inf:
        raise BadParameter("must be a positive number")
    return value


def not_negative(value: float) -> float | None:
    """Return an option's value, and refuse one that is negative or not finite."""
    return value and positive(value)
