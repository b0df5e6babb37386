"""The library's calls, which `import holoflow` gives. Each imports what it needs when it runs."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

from ..rig import PARTICLE, POSITION, Detections, HoloflowError
from .notes import Notes
from .progress import shown
from .stream_localiser import localise_film

if TYPE_CHECKING:  # every stage imports this package, and most need none of these
    import pandas as pd
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

    from ..acquisition.files import FrameSource, RigSource
    from .flow.products import FlowReport
    from .refocused import Refocused


class FrameWarning(UserWarning):
    """The localiser had to estimate something, or a frame gave few particles or should not be trusted."""


def locate(
    frames: "FrameSource",
    rig: "RigSource | None" = None,
    background: "FrameSource | None" = None,
    fit: bool = True,
    device: str = "auto",
    progress: bool | None = None,
) -> "pd.DataFrame":
    """Find and track the particles in `frames`, as a table with one row per particle per frame.

    Args:
        frames: A 2D or 3D array, a list of 2D arrays, the path of a recording, image, stack, video or folder, or a
            list of paths.
        rig: The path of a rig file, a dict of its tables, or a `Rig`. A recording carries its own.
        background: Frames of the empty cell, in any form that `frames` takes. They are averaged.
        fit: False gives the network's proposals alone.
        device: "auto", "cpu" or "cuda".
        progress: Whether to show a progress bar. By default a slow call shows one in a notebook or a terminal.

    Returns:
        The table, with lengths in µm. Its `attrs["notes"]` lists all that was given as a `FrameWarning`.

    Raises:
        HoloflowError: For input that cannot be used, with the cause in one line.
    """
    from ..recording import table

    notes = Notes()
    found = table(_detections(frames, rig, background, fit, device, progress, notes))
    found.attrs["notes"] = notes.summary()
    return found


def stream(
    frames: "FrameSource",
    rig: "RigSource | None" = None,
    background: "FrameSource | None" = None,
    fit: bool = True,
    device: str = "auto",
    progress: bool | None = False,
) -> Iterator[Detections]:
    """Yield what `locate` finds, one frame's detections at a time, in constant memory."""
    return _detections(frames, rig, background, fit, device, progress, Notes())


def refocus(
    frames: "FrameSource",
    rig: "RigSource | None" = None,
    background: "FrameSource | None" = None,
    z_um: "ArrayLike | None" = None,
    frame: int | None = None,
) -> "Refocused":
    """Refocus one frame by angular spectrum backpropagation.

    Args:
        frames, rig, background: As for `locate`. With no background at all, a smooth one is fitted to the frame.
        z_um: One depth or several, in µm. By default they span the rig's range, a few to each depth of focus.
        frame: The frame's number, as in the table's `frame` column. By default it is the first.

    Returns:
        The complex `field` with its `x_um`, `y_um` and `z_um`, its `projection()`, and the particles `in_focus()`.
    """
    from .refocused import Refocused

    return Refocused.read(frames, rig, background, z_um, frame)


def draw(
    found: "pd.DataFrame",
    frames: "FrameSource",
    rig: "RigSource | None" = None,
    background: "FrameSource | None" = None,
    frame: int | None = None,
    over: Literal["hologram", "projection"] = "hologram",
    axes: "Axes | None" = None,
) -> "Axes":
    """Draw one frame's rows of the table `found` as rings, coloured by depth, over the frame or its projection.

    The other arguments are those of `refocus`. It draws on `axes`, or on Matplotlib's current ones, and returns them.
    """
    from . import drawing

    if over not in ("hologram", "projection"):
        raise HoloflowError(f'Cannot draw over {over!r}: choose "hologram" or "projection"')
    light = refocus(frames, rig, background, frame=frame)
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.gca()
    if over == "hologram":
        drawing.draw_hologram(axes, light, found)
    else:
        drawing.draw_picture(axes, light.projection(), light.extent_um)
        drawing.draw_rings(axes, light, found)
    return axes


def analyze(found: "str | Path | pd.DataFrame", progress: bool | None = None, **options: Any) -> "FlowReport":
    """Measure the flow in a recording, in a table's file, or in the table that `locate` returned.

    `options` are those of `holoflow.pipeline.flow.products.analyze`, such as `span`, `region_um` and `channel`.
    """
    from .flow import products

    if isinstance(found, str | Path):
        options.setdefault("watch", lambda frames: shown(frames, "Analysing", progress))
        return products.analyze(found, **options)
    if missing := [name for name in ("frame", "particle", *POSITION) if name not in found]:
        raise HoloflowError(f"The table has no column {missing[0]}: give one that holoflow.locate returned")
    known = found.filter(["frame", "time_s", *(PARTICLE.names or ())])  # the user's own columns may hold anything
    with TemporaryDirectory() as folder:  # so that a table is checked and read in one way, wherever it comes from
        path = Path(folder, "table.parquet")
        known.reset_index(drop=True).sort_values("frame", kind="stable").to_parquet(path, index=False)
        report = analyze(path, progress, **options)
    report.notes.extend(found.attrs.get("notes", []))
    return report


def _detections(
    frames: "FrameSource",
    rig: "RigSource | None",
    background: "FrameSource | None",
    fit: bool,
    device: str,
    progress: bool | None,
    notes: Notes,
) -> Iterator[Detections]:
    from ..acquisition.files import open_inputs

    def warn(lines: list[str]) -> None:
        for line in lines:  # `warnings.warn` would keep quiet when a notebook's cell is run again
            warnings.warn_explicit(line, FrameWarning, "holoflow", 0)

    def found_in(records: Iterator[Any]) -> Iterator[Detections]:
        for record in records:
            warn(notes.news(record))
            if isinstance(record, Detections):
                yield record

    with open_inputs(frames, rig, background) as inputs:
        yield from shown(found_in(localise_film(inputs, fit, device)), "Localising", progress, len(inputs.film))
    warn(notes.repeats())
