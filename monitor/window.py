"""The hologram with its detections, a side view, the rates and the localiser's note."""

import math

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

# isort: split
import pyqtgraph as pg  # after PySide6, so that it takes that binding of Qt and no other

from ..rig import Detections, Frame, Record, Rig, Setup, Status
from . import DEPTH_COLOURS
from .view import extent_um, grey_levels

SHADES = 64  # of depth; pens and brushes are made once, since a new one for each point is ten times slower
STYLE = "QWidget { background: #16181d; color: #d8dae0; font-size: 14px; } #note { color: #ffc14d; }"


class Window(QWidget):
    def __init__(self, rig: Rig, title: str) -> None:
        super().__init__()
        self._rig = rig
        self._frame: Frame | None = None
        self._undrawn: tuple[Frame, Detections] | None = None
        self._background: np.ndarray | None = None
        self._extent_um: tuple[float, ...] | None = None
        self.setWindowTitle(title)
        self.setStyleSheet(STYLE)
        self.resize(1200, 660)

        self.summary, self.rates, self.note = QLabel("Waiting for the first frame…"), QLabel(), QLabel()
        self.note.setObjectName("note")
        self.note.setWordWrap(True)
        self.note.setTextFormat(Qt.TextFormat.PlainText)
        figures = QHBoxLayout()
        figures.addWidget(self.summary, stretch=1)
        figures.addWidget(self.rates)
        layout = QVBoxLayout(self)
        layout.addLayout(figures)
        layout.addWidget(self._plots(), stretch=1)
        layout.addWidget(self.note)

    def _plots(self) -> QWidget:
        depths_um = (self._rig.sample.z_min_um, self._rig.sample.z_max_um)
        colours = pg.colormap.get(DEPTH_COLOURS)
        assert colours
        shades = [colours.mapToQColor(share) for share in np.linspace(0, 1, SHADES)]
        self._pens = np.array([pg.mkPen(shade, width=2) for shade in shades])
        self._brushes = np.array([pg.mkBrush(shade) for shade in shades])

        self.hologram = pg.ImageItem(axisOrder="row-major", autoDownsample=True)
        self.rings = pg.ScatterPlotItem(size=16, brush=pg.mkBrush(None))
        self.dots = pg.ScatterPlotItem(size=9, pen=pg.mkPen("#d8dae0", width=0.5))
        self._hologram_plot = top = pg.PlotItem(title="Hologram", labels={"bottom": "x (µm)", "left": "y (µm)"})
        side = pg.PlotItem(title="Side view", labels={"bottom": "x (µm)", "left": "z (µm)"})
        top.addItem(self.hologram)
        top.addItem(self.rings)
        side.addItem(self.dots)
        side.showGrid(x=True, y=True, alpha=0.15)
        self._top, self._side = top.getViewBox(), side.getViewBox()
        self._top.setAspectLocked()
        self._top.invertY()
        self._side.setYRange(*depths_um, padding=0)
        pg.ColorBarItem(depths_um, colorMap=colours, interactive=False, width=14).setImageItem([], insert_in=side)

        plots = pg.GraphicsLayoutWidget()
        plots.setBackground("#16181d")
        plots.ci.addItem(top)
        plots.ci.addItem(side)
        return plots

    def take(self, record: Record) -> None:
        """Cheap, so that a fast stream can be taken whole and drawn only now and then."""
        match record:
            case Frame():
                self._frame = record
            case Detections() if self._frame and self._frame.number == record.frame:
                self._undrawn = self._frame, record
            case Status():
                is_waiting = record.stored and not record.stored.recording
                self.rates.setText(f"{record}, not recording" if is_waiting else str(record))
            case Setup():
                # Real fringes are often far fainter than the beam's own blemishes. The floor keeps dark corners quiet.
                self._background = np.maximum(record.background, 0.1 * record.background.mean() or 1)
                self._hologram_plot.setTitle(f"Hologram ÷ {record.background_kind} background")

    def draw(self) -> None:
        if not self._undrawn:
            return
        (frame, found), self._undrawn = self._undrawn, None
        pixels = frame.pixels
        if self._background is not None and self._background.shape == pixels.shape:
            pixels = pixels / self._background
        self.hologram.setImage(pixels, levels=grey_levels(pixels))
        if self._extent_um != extent_um(frame, self._rig):  # only then, so that the user's zoom is kept
            left, right, top, bottom = self._extent_um = extent_um(frame, self._rig)
            self.hologram.setRect(QRectF(left, top, right - left, bottom - top))
            self._top.setRange(xRange=(left, right), yRange=(top, bottom), padding=0)
            self._side.setXRange(left, right, padding=0)

        x_um, y_um, z_um = (found.particles[name] for name in ("x_um", "y_um", "z_um"))
        sample = self._rig.sample
        shade = np.interp(z_um, (sample.z_min_um, sample.z_max_um), (0, SHADES - 1)).round().astype(int)
        self.rings.setData(x_um, y_um, pen=self._pens[shade])
        self.dots.setData(x_um, z_um, brush=self._brushes[shade])
        explained = "" if math.isnan(found.explained) else f", {found.explained:.0%} of the fringes explained"
        self.summary.setText(f"Frame {found.frame}: {len(found.particles)} particles{explained}")
        self.note.setText(found.note)
