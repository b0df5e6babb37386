"""The volume pane: particles and trails in 3D, from the top and from the side, and the one that was clicked."""

import numpy as np
from PySide6.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from ...rig import ERROR, POSITION, vectors
from .. import DEPTH_COLOURS, SPEED_COLOURS
from ..history import History, speeds
from ..run_state import Shown
from ..view import round_length
from .marks import Legend, Marks, shades_of
from .orbit import Orbit
from .theme import INK, canvas, choice, label, pg, plot, row

HINT = "Drag to turn. Click a particle for its track, size and errors."


def describe(track: np.ndarray, shown: Shown) -> str:
    last = track[-1:]
    places = zip("xyz", vectors(last, POSITION)[0], vectors(last, ERROR)[0], strict=True)
    figures = {"diameter {:.2f} µm": last["diameter_um"][0], f"speed {{:.3g}} µm/{shown.time_unit}": speeds(last)[0]}
    known = [text.format(value) for text, value in figures.items() if np.isfinite(value)]
    is_seen = last["particle"][0] in shown.found.particles["particle"]
    heading = ", ".join([f"Track {last['particle'][0]}{'' if is_seen else ' (last seen)'}", *known])
    return f"{heading}\n" + ",  ".join(f"{axis} {um:.2f} ± {error_um:.2f}" for axis, um, error_um in places) + " µm"


class VolumePane(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.selected: int | None = None
        self._shown: Shown | None = None
        self._is_current, self._top_speed = False, 1.0

        self.colouring, self.has_trails = choice("Colour by depth", "Colour by speed"), QCheckBox("Trails")
        self.has_trails.setChecked(True)
        self.colouring.currentIndexChanged.connect(self._outdate)
        self.has_trails.toggled.connect(self._outdate)
        self.card = label(HINT, "name")
        self.card.setFixedHeight(34)
        self.card.setMinimumWidth(1)

        self.canvas, self.orbit, self._legend = canvas(), Orbit(self._outdate), Legend()
        top, side = plot("x (µm)", "y (µm)"), plot("x (µm)", "z (µm)")
        self.canvas.addItem(self.orbit, row=0, col=0, rowspan=2)
        self.canvas.addItem(top, row=0, col=1)
        self.canvas.addItem(side, row=1, col=1)
        self.canvas.addItem(self._legend, row=0, col=2, rowspan=2)
        for column, share in enumerate((3, 2)):
            self.canvas.ci.layout.setColumnPreferredWidth(column, 0)
            self.canvas.ci.layout.setColumnStretchFactor(column, share)
        self.boxes = [self.orbit, top.getViewBox(), side.getViewBox()]
        top.invertY()
        for each in (top, side):
            each.getAxis("left").setWidth(44)  # so that their x axes line up
        self.marks = [Marks(box, size_px, self._click) for box, size_px in zip(self.boxes, (8, 6, 6), strict=True)]
        self.tracks = [pg.PlotDataItem(pen=pg.mkPen(INK, width=2)) for _ in self.boxes]
        self._halos = [pg.ScatterPlotItem(size=16, pen=pg.mkPen(INK, width=2), brush=None) for _ in self.boxes]
        for box, track, halo in zip(self.boxes, self.tracks, self._halos, strict=True):
            box.addItem(track, ignoreBounds=True)
            box.addItem(halo, ignoreBounds=True)

        layout, choices = QVBoxLayout(self), row(self.colouring, self.has_trails)
        choices.addStretch()
        layout.setContentsMargins(6, 6, 6, 0)
        layout.addLayout(choices)
        layout.addWidget(self.canvas, stretch=1)
        layout.addWidget(self.card)

    def select(self, particle: int | None) -> None:
        self.selected = particle
        self.card.setText(HINT)
        for item in (*self.tracks, *self._halos):
            item.setData([], [])
        self._outdate()

    def fit(self) -> None:
        if self._shown:
            x_um, y_um, z_um = self._shown.bounds_um
            self.orbit.fit(self._shown.bounds_um)
            self.boxes[1].setRange(xRange=x_um, yRange=y_um, padding=0)
            self.boxes[2].setRange(xRange=x_um, yRange=z_um, padding=0)
            self._outdate()

    def draw(self, shown: Shown, history: History) -> None:
        if shown is self._shown and self._is_current:
            return
        before, self._shown = self._shown, shown
        if not before or (before.bounds_um != shown.bounds_um).any():
            self.fit()
        self._is_current, particles = True, shown.found.particles
        paths_um = history.trails_um() if self.has_trails.isChecked() else vectors(particles, POSITION)[:, None]
        if self.colouring.currentIndex():
            values, title, colours = speeds(particles), f"Speed (µm/{shown.time_unit})", SPEED_COLOURS
            levels = (0, self._speed_scale(values))
        else:
            values, title, colours, levels = particles["z_um"], "z (µm)", DEPTH_COLOURS, tuple(shown.bounds_um[2])
        self._legend.tell(title, colours, levels)
        shades = shades_of(values, *levels)
        for marks, paths in zip(self.marks, self._projections(paths_um), strict=True):
            marks.place(paths, shades, colours)
        if self.selected is not None and len(track := history.track(self.selected)):
            self.card.setText(describe(track, shown))
            paths = self._projections(vectors(track, POSITION))
            for line, halo, path in zip(self.tracks, self._halos, paths, strict=True):
                line.setData(*path.T)
                halo.setData(*path[-1:].T)
        elif self.selected is not None:
            self.select(None)

    def _projections(self, xyz_um: np.ndarray) -> list[np.ndarray]:
        return [self.orbit.project(xyz_um), xyz_um[..., :2], xyz_um[..., ::2]]

    def _speed_scale(self, speed: np.ndarray) -> float:
        """It moves only when it must, so that a colour keeps its meaning."""
        fast = float(np.quantile(speed[speed > 0], 0.9)) if (speed > 0).any() else self._top_speed
        if not self._top_speed / 4 < fast <= self._top_speed:
            self._top_speed = round_length(2.5 * fast)
        return self._top_speed

    def _click(self, at: int | None) -> None:
        self.select(int(self._shown.found.particles["particle"][at]) if self._shown and at is not None else None)

    def _outdate(self, *_: object) -> None:
        self._is_current = False
