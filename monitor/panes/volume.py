"""The volume pane: particles and trails in 3D, from the top and from the side, and the one that was clicked."""

import numpy as np
from PySide6.QtWidgets import QCheckBox, QVBoxLayout, QWidget

from ...rig import ERROR, POSITION, vectors
from ..history import History, speeds
from ..run_state import Shown
from ..view import DEPTH_COLOURS, SIZE_COLOURS, SPEED_COLOURS, round_length
from .marks import Legend, Marks, shades_of
from .orbit import Orbit
from .theme import INK, canvas, choice, label, pg, plot, row

HINT = "Drag to turn. Click a particle for its track, size and errors."


def _measured(name: str, value: float, error: float, unit: str = "") -> str:
    """Nothing for a value that is not known."""
    if not np.isfinite(value):
        return ""
    digits = int(np.clip(-np.floor(np.log10(error)), 2, 4)) if error > 0 else 2
    return f"{name} {value:.{digits}f}{f' ± {error:.{digits}f}' if error > 0 else ''}{unit}"


def describe(track: np.ndarray, shown: Shown) -> str:
    """Return two lines on a track's last row: its size, index, shape and speed, and then its position."""
    last, speed = track[-1], speeds(track[-1:])[0]
    parts = [
        f"Track {last['particle']}{'' if last['particle'] in shown.found.particles['particle'] else ' (last seen)'}"
    ]
    if last["is_sphere"] == 0:
        parts.append("not a sphere")
    if np.isfinite(last["length_um"]):
        parts.append(f"{last['length_um']:.3g} × {last['width_um']:.3g} µm at {last['direction_deg']:.0f}°")
    parts.append(_measured("diameter", last["diameter_um"], last["diameter_error_um"], " µm"))
    parts.append(_measured("index", last["refractive_index"], last["refractive_index_error"]))
    parts.append(f"speed {speed:.3g} µm/{shown.time_unit}" if np.isfinite(speed) else "")
    places = (_measured(axis[0], last[axis], last[error]) for axis, error in zip(POSITION, ERROR, strict=True))
    return f"{', '.join(filter(None, parts))}\n{',  '.join(places)} µm"


class VolumePane(QWidget):
    """Shows the particles in three views. `selected` is the number of the track that was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.selected: int | None = None
        self._shown: Shown | None = None
        self._is_current, self._top_speed, self._sizes_um = False, 1.0, (0.0, 0.0)

        self.colouring, self.has_trails = (
            choice("Colour by depth", "Colour by speed", "Colour by size"),
            QCheckBox("Trails"),
        )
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
        self.select(None)

    def select(self, particle: int | None) -> None:
        """Pick a track by its number, or none."""
        self.selected = particle
        self.card.setText(HINT)
        for item in (*self.tracks, *self._halos):
            item.setData([], [])
            item.setVisible(particle is not None)  # even an empty one takes time to paint
        self._outdate()

    def next_colouring(self) -> None:
        """Colour by the next quantity."""
        self.colouring.setCurrentIndex((self.colouring.currentIndex() + 1) % self.colouring.count())

    def fit(self) -> None:
        """Show the whole volume, from the first angle."""
        if self._shown:
            x_um, y_um, z_um = self._shown.bounds_um
            self.orbit.fit(self._shown.bounds_um)
            self.boxes[1].setRange(xRange=x_um, yRange=y_um, padding=0)
            self.boxes[2].setRange(xRange=x_um, yRange=z_um, padding=0)
            self._outdate()

    def draw(self, shown: Shown, history: History) -> None:
        """Draw a frame's particles, unless nothing has changed."""
        if shown is self._shown and self._is_current:
            return
        before, self._shown = self._shown, shown
        if not before or (before.bounds_um != shown.bounds_um).any():
            self.fit()
        self._is_current, particles = True, shown.found.particles
        paths_um = history.trails_um() if self.has_trails.isChecked() else vectors(particles, POSITION)[:, None]
        if self.colouring.currentText().endswith("size"):
            values, title, colours = particles["diameter_um"], "Diameter (µm)", SIZE_COLOURS
            levels = self._size_scale(values[values > 0])
        elif self.colouring.currentText().endswith("speed"):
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

    def _size_scale(self, diameters_um: np.ndarray) -> tuple[float, float]:
        """It too moves only when the sizes leave it, or fill little of it."""
        if not len(diameters_um):
            return self._sizes_um if self._sizes_um[1] else (0, 1)
        (least_um, most_um), (small_um, large_um) = self._sizes_um, np.quantile(diameters_um, [0.02, 0.98])
        margin_um = round_length(0.1 * large_um)
        if small_um < least_um or large_um > most_um or most_um - least_um > 2 * (large_um - small_um) + 6 * margin_um:
            self._sizes_um = (max(small_um // margin_um - 1, 0) * margin_um, (large_um // margin_um + 2) * margin_um)
        return self._sizes_um

    def _click(self, at: int | None) -> None:
        self.select(int(self._shown.found.particles["particle"][at]) if self._shown and at is not None else None)

    def _outdate(self, *_: object) -> None:
        self._is_current = False
