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
from .run_state import RunState
from .view import CROWD, DEPTH_COLOURS, grey_bytes, grey_levels, stamp


class PrintFigure:
    """Draws frames at 1280 x 640 pixels. The axes are drawn once and kept, since they take most of the time."""

    def __init__(self) -> None:
        self._figure = Figure(figsize=(10, 5), dpi=128)
        self._canvas = FigureCanvasAgg(self._figure)
        self._top: Any = self._figure.add_axes((0.07, 0.11, 0.38, 0.76), xlabel="x (µm)", ylabel="y (µm)", aspect=1)
        self._side: Any = self._figure.add_axes((0.53, 0.11, 0.38, 0.76), xlabel="x (µm)", ylabel="z (µm)")
        self._depth = ScalarMappable(Normalize(0, 1), LinearSegmentedColormap.from_list("depth", DEPTH_COLOURS))
        self._figure.colorbar(self._depth, cax=self._figure.add_axes((0.92, 0.11, 0.012, 0.76)), label="z (µm)")
        self._rings = self._top.scatter([], [], facecolors="none", animated=True)
        self._trails = self._side.add_collection(LineCollection([], animated=True))
        self._dots = self._side.scatter([], [], edgecolors="#333", animated=True)
        self._title = self._figure.suptitle("", x=0.07, y=0.95, ha="left", animated=True)
        self._bounds_um = np.zeros((3, 2))

    def draw(self, state: RunState) -> np.ndarray:
        """Return the newest frame as (rows, columns, 3) bytes."""
        assert state.shown
        found, trails_um = state.shown.found, state.history.trails_um()
        if (state.shown.bounds_um != self._bounds_um).any():
            self._draw_axes(state.shown.bounds_um)
        self._canvas.restore_region(self._axes)
        self._paste(state.shown.flat())
        xyz_um, size = trails_um[:, 0], 0.2 if len(trails_um) > CROWD else 1
        colours = self._depth.to_rgba(xyz_um[:, 2])
        seen_um = state.shown.apparent_um()
        self._rings.set(offsets=seen_um[:, :2], sizes=[110 * size], edgecolor=colours, linewidth=1.5 * size**0.5)
        self._trails.set(segments=trails_um[..., ::2], color=colours, linewidth=size**0.5)
        self._dots.set(offsets=xyz_um[:, ::2], sizes=[22 * size], facecolor=colours, linewidth=0.4 * size)
        self._title.set_text(f"Frame {found.frame}{stamp(found)}: {len(xyz_um)} particles")
        for artist in (self._rings, self._trails, self._dots, self._title):
            self._figure.draw_artist(artist)
        return np.array(Image.fromarray(np.asarray(self._canvas.buffer_rgba())).convert("RGB"))

    def _draw_axes(self, bounds_um: np.ndarray) -> None:
        across_um, down_um, depths_um = self._bounds_um = bounds_um
        self._depth.set_clim(*depths_um)
        self._top.set(xlim=across_um, ylim=down_um[::-1])
        self._side.set(xlim=across_um, ylim=depths_um)
        self._canvas.draw()
        self._axes = self._canvas.copy_from_bbox(self._figure.bbox)

    def _paste(self, flat: np.ndarray) -> None:
        """Pillow resizes a picture many times as quickly as Matplotlib does."""
        left, bottom, right, top = self._top.bbox.extents.round().astype(int)
        greys = Image.fromarray(grey_bytes(flat, *grey_levels(flat)))
        greys = greys.resize((max(right - left, 1), max(top - bottom, 1)), Image.Resampling.BILINEAR, reducing_gap=2)
        page = np.asarray(self._canvas.buffer_rgba())
        page[len(page) - top :, left:][: greys.height, : greys.width] = np.asarray(greys.convert("RGBA"))


def save_picture(path: Path, frame: Frame, found: Detections, rig: Rig) -> None:
    """Draw one frame with its particles, and save that as a new file."""
    state = RunState()
    for record in (Setup(frame.number, rig, np.ones(frame.pixels.shape), "given", True, "", []), frame, found):
        state.take(record)
    with new_file(path) as draft:
        Image.fromarray(PrintFigure().draw(state)).save(draft)
