"""The hologram and the volume as a figure for print, drawn without Qt."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from PIL import Image

from ..recording import new_file
from ..rig import Detections, Frame, Rig, Setup
from . import DEPTH_COLOURS
from .run_state import RunState
from .view import CROWD, grey_levels, stamp


class PrintFigure:
    """1280 x 640 pixels. Every frame has the same layout, so that a movie stands still."""

    def __init__(self) -> None:
        self._figure = Figure(figsize=(10, 5), dpi=128)
        self._canvas = FigureCanvasAgg(self._figure)
        self._top: Any = self._figure.add_axes((0.07, 0.11, 0.38, 0.76), xlabel="x (µm)", ylabel="y (µm)")
        self._side: Any = self._figure.add_axes((0.53, 0.11, 0.38, 0.76), xlabel="x (µm)", ylabel="z (µm)")
        self._depth = ScalarMappable(Normalize(0, 1), LinearSegmentedColormap.from_list("depth", DEPTH_COLOURS))
        self._figure.colorbar(self._depth, cax=self._figure.add_axes((0.92, 0.11, 0.012, 0.76)), label="z (µm)")

    def draw(self, watch: RunState) -> np.ndarray:
        """The newest frame, as (rows, columns, 3) bytes."""
        assert watch.shown
        found, flat, trails_um = watch.shown.found, watch.shown.flat(), watch.history.trails_um()
        (x_um, y_um, z_um), (across_um, down_um, depths_um) = trails_um[:, 0].T, watch.shown.bounds_um
        self._depth.set_clim(*depths_um)
        colours, size = [tuple(colour) for colour in self._depth.to_rgba(z_um)], 0.2 if len(z_um) > CROWD else 1
        black, white = grey_levels(flat)
        drawn = [
            self._top.imshow(flat, "gray", vmin=black, vmax=white, extent=(*across_um, *down_um[::-1])),
            self._top.scatter(
                x_um, y_um, s=110 * size, facecolors="none", edgecolors=colours, linewidths=1.5 * size**0.5
            ),
            self._side.add_collection(LineCollection(list(trails_um[..., ::2]), colors=colours, linewidths=size**0.5)),
            self._side.scatter(x_um, z_um, s=22 * size, color=colours, edgecolors="#333", linewidths=0.4 * size),
        ]
        self._top.set(xlim=across_um, ylim=down_um[::-1])
        self._side.set(xlim=across_um, ylim=depths_um)
        self._figure.suptitle(f"Frame {found.frame}{stamp(found)}: {len(z_um)} particles", x=0.07, y=0.95, ha="left")
        self._canvas.draw()
        for artist in drawn:
            artist.remove()
        return np.asarray(self._canvas.buffer_rgba())[..., :3].copy()


def save_picture(path: Path, frame: Frame, found: Detections, rig: Rig) -> None:
    watch = RunState()
    for record in (Setup(frame.number, rig, np.ones(frame.pixels.shape), "given", True, "", []), frame, found):
        watch.take(record)
    with new_file(path) as draft:
        Image.fromarray(PrintFigure().draw(watch)).save(draft)
