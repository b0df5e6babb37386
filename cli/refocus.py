"""`holoflow refocus`"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from typer import Option

from ..rig import POSITION, HoloflowError
from .options import Background, Input, InputRig

if TYPE_CHECKING:
    import pandas as pd

    from ..pipeline.refocused import Quantity, Refocused

PICTURES, STACKS = (".png", ".pdf", ".svg"), (".tif", ".tiff")


def refocus(
    source: Input,
    output: Annotated[Path, Option("--output", "-o", help="A .png, .pdf or .svg picture, or a .tif stack.")],
    rig: InputRig = None,
    background: Background = None,
    frame: Annotated[int | None, Option(help="The frame's number. By default it is the first.")] = None,
    z: Annotated[float | None, Option("--z", help="One depth in µm. By default, the rig's whole range.")] = None,
    depths: Annotated[
        tuple[float, float, float] | None, Option(metavar="FROM TO STEP", help="Or a range of depths, in µm.")
    ] = None,
    show: Annotated[
        Literal["scattered", "amplitude", "phase"], Option(help="In the scattered amplitude, particles are bright.")
    ] = "scattered",
    particles: Annotated[
        Path | None, Option(help="A table or recording: a picture rings its particles, and a .tif has each in focus.")
    ] = None,
) -> None:
    """Refocus one frame: a picture at one depth or projected over all, or a stack for Fiji or napari."""
    from .. import pipeline
    from ..pipeline.refocused import MOST_PLANES
    from ..recording import new_file, require_new

    require_new(output, PICTURES + STACKS)
    z_um = z
    if depths:
        first, last, step = depths
        if z is not None or not (step > 0 and 0 <= (last - first) / step < MOST_PLANES):
            raise HoloflowError(f"--depths takes the place of --z, and must rise by up to {MOST_PLANES} steps")
        z_um = np.arange(first, last + step / 1000, step)
    light = pipeline.refocus(source, rig, background, z_um, frame)
    found = _rows(particles, light) if particles else None
    with new_file(output) as temporary:
        write = _write_picture if output.suffix.lower() in PICTURES else _write_stack
        contents = write(temporary, light, show, found)
    print(f"Wrote {output}: frame {light.frame}, {contents}")


def _rows(path: Path, light: "Refocused") -> "pd.DataFrame":
    import pandas as pd

    from ..recording import Recording, is_recording, table
    from ..recording.imports import read_parts

    if is_recording(path):
        with Recording(path) as run:
            return table(run.detections.span(light.frame, light.frame))
    return pd.concat(map(light.rows_of, read_parts(path, POSITION)))


def _write_picture(path: Path, light: "Refocused", show: "Quantity", found: "pd.DataFrame | None") -> str:
    from matplotlib.figure import Figure

    from ..pipeline.drawing import draw_picture, draw_rings
    from ..pipeline.refocused import quantity_of

    if light.z_um.ndim and show != "scattered":
        raise HoloflowError(f"A picture of the {show} is of one depth: give --z, or write a .tif stack")
    figure = Figure(figsize=(8, 1 + 6 * min(len(light.y_um) / len(light.x_um), 1.5)), layout="constrained")
    axes = figure.subplots()
    draw_picture(axes, light.projection() if light.z_um.ndim else quantity_of(light.field, show), light.extent_um)
    if found is not None:
        draw_rings(axes, light, found)
    contents = f"projected over {_depths(light)}" if light.z_um.ndim else f"{show} at {_depths(light)}"
    axes.set_title(f"Frame {light.frame}, {contents}")
    figure.savefig(path, dpi=float(np.clip(len(light.x_um) / 6, 100, 400)))
    return contents


def _write_stack(path: Path, light: "Refocused", show: "Quantity", found: "pd.DataFrame | None") -> str:
    import tifffile

    from ..pipeline.refocused import quantity_of
    from .progress import watch

    if found is None:
        grid, count, step_um = light, light.z_um.size, float(np.ptp(light.z_um.ravel()[:2])) or 1
        planes: Iterable[np.ndarray] = light.planes()
        origin_um = {"xorigin": light.x_um[0] / light.pitch_um, "yorigin": light.y_um[0] / light.pitch_um}
        origin_um["zorigin"] = light.z_um.min() / step_um  # ImageJ gives the place of zero, in pixels
        scale = {"spacing": step_um} | {name: -float(value) for name, value in origin_um.items()}
        contents = f"{count} plane{'s' if count > 1 else ''} at {_depths(light)}"
    elif pictures := light.in_focus(found):
        grid, count, planes = pictures[0], len(pictures), (each.field for each in watch(pictures, "Refocusing"))
        scale = {"Labels": [f"x {x:.2f}, y {y:.2f}, z {z:.2f}" for x, y, z in found[list(POSITION)].to_numpy()]}
        contents = f"{count} particles in focus, in the table's order"
    else:
        raise HoloflowError(f"The table has no particle in frame {light.frame}")
    shape = (count, len(grid.y_um), len(grid.x_um))
    tifffile.imwrite(
        path,
        (quantity_of(plane, show).astype(np.float32) for plane in planes),
        shape=shape,
        dtype=np.float32,
        imagej=True,
        truncate=4 * np.prod(shape, dtype=float) > 2**32 - 2**25,  # as ImageJ itself saves a stack of over 4 GB
        resolution=(1 / grid.pitch_um, 1 / grid.pitch_um),
        metadata={"axes": "ZYX", "unit": "um", **scale},
    )
    return contents


def _depths(light: "Refocused") -> str:
    return "z = " + " to ".join(f"{z_um:.5g}" for z_um in np.unique([light.z_um.min(), light.z_um.max()])) + " µm"
