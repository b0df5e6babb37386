"""Thousands of coloured particles with trails, drawn from arrays in a few calls."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPixmap

from ..view import CROWD
from .theme import FAINT, name_axis, pg

SHADES = 32
TRAIL_SHADES = 4  # that share one colour of trail, since each colour costs a call
REACH_PX = 14  # of a click


def colour_map(colours: tuple[str, ...]) -> Any:
    """Return a pyqtgraph colour map through these colours."""
    return pg.ColorMap(None, list(colours))


def shades_of(values: np.ndarray, least: float, most: float) -> np.ndarray:
    """Return each value's shade between the two limits. NaN gets the one after the last, which is grey."""
    return np.nan_to_num(np.interp(values, (least, most), (0, SHADES - 1)), nan=SHADES).round().astype(int)


@cache
def _shades(colours: tuple[str, ...]) -> list[QColor]:
    return [*map(colour_map(colours).mapToQColor, np.linspace(0, 1, SHADES)), QColor(FAINT).darker()]


def _sprites(colours: tuple[str, ...], size_px: int, is_hollow: bool) -> QPixmap:
    """A mark of each shade, side by side."""
    sheet = QPixmap((SHADES + 1) * size_px, size_px)
    sheet.fill(Qt.GlobalColor.transparent)
    with QPainter(sheet) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        width_px = max(size_px / 9, 1.2)
        for at, colour in enumerate(_shades(colours)):
            painter.setPen(QPen(colour, width_px))
            painter.setBrush(Qt.BrushStyle.NoBrush if is_hollow else colour)
            painter.drawEllipse(QPointF((at + 0.5) * size_px, size_px / 2), *[(size_px - width_px) / 2] * 2)
    return sheet


class Marks(pg.GraphicsObject):
    """Draws particles in one view. pyqtgraph's scatter plot looks a style up for each point, which is too slow."""

    def __init__(self, view: Any, size_px: int, on_click: Callable[[int | None], None], hollow: bool = False) -> None:
        """`on_click` gets the position, in the arrays last placed, of the particle that was clicked."""
        super().__init__()
        self.paths, self.shades = np.empty((0, 1, 2)), np.empty(0, int)
        self._view, self._size_px, self._on_click, self._colours = view, size_px, on_click, ()
        self._sheet = cache(lambda colours, size_px: _sprites(colours, size_px, hollow))
        self._lines = pg.Qt.internals.PrimitiveArray(QLineF, 4)
        self._fragments = pg.Qt.internals.PrimitiveArray(QPainter.PixmapFragment, 10)
        view.addItem(self, ignoreBounds=True)

    def place(self, paths: np.ndarray, shades: np.ndarray, colours: tuple[str, ...]) -> None:
        """Set what is drawn. `paths` is (n, points, 2): each particle's place, and then its trail."""
        self.paths, self.shades, self._colours = paths, shades, colours
        self.update()

    def boundingRect(self) -> QRectF:
        """Return the whole view, so that a click anywhere comes here."""
        return self._view.viewRect()

    def viewTransformChanged(self) -> None:
        """Tell Qt that the bounds have moved with the view."""
        self.prepareGeometryChange()
        super().viewTransformChanged()

    def mouseClickEvent(self, event: Any) -> None:
        """Report the nearest particle, or None if none is within reach."""
        offsets_px = (self.paths[:, 0] - [event.pos().x(), event.pos().y()]) / self._view.viewPixelSize()
        distances_px = np.hypot(*offsets_px.T)
        self._on_click(int(distances_px.argmin()) if (distances_px < REACH_PX).any() else None)
        event.accept()

    def paint(self, painter: Any, *_: object) -> None:
        """Draw the trails and the marks, in the screen's pixels."""
        if not len(self.paths):
            return
        order, to_screen = np.argsort(self.shades, kind="stable"), painter.transform()
        paths_px = self.paths[order] * [to_screen.m11(), to_screen.m22()] + [to_screen.dx(), to_screen.dy()]
        painter.resetTransform()
        if paths_px.shape[1] > 1:
            self._paint_trails(painter, paths_px, self.shades[order])
        ratio = painter.device().devicePixelRatioF()
        size_px = round(ratio * self._size_px * (0.6 if len(order) > CROWD else 1))
        self._fragments.resize(len(order))
        fragments = self._fragments.ndarray()  # centre, corner in the sheet, size, scale, rotation and opacity
        fragments[:] = 0, 0, 0, 0, size_px, size_px, 1 / ratio, 1 / ratio, 0, 1
        fragments[:, :2], fragments[:, 2] = paths_px[:, 0], self.shades[order] * size_px
        painter.drawPixmapFragments(*self._fragments.drawargs(), self._sheet(self._colours, size_px))

    def _paint_trails(self, painter: QPainter, paths_px: np.ndarray, shades: np.ndarray) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(shades) <= CROWD)
        steps = np.concatenate([paths_px[:, :-1], paths_px[:, 1:]], axis=2)
        firsts = range(0, SHADES + 1, TRAIL_SHADES)
        for first, (start, stop) in zip(firsts, pairwise([*np.searchsorted(shades, firsts), len(shades)]), strict=True):
            if (group := steps[start:stop]).size:
                self._lines.resize(group.size // 4)
                self._lines.ndarray()[:] = group.reshape(-1, 4)
                painter.setPen(QPen(_shades(self._colours)[min(first + TRAIL_SHADES // 2, SHADES)].darker(140), 0))
                painter.drawLines(*self._lines.drawargs())


class Legend(pg.ColorBarItem):
    """A colour bar."""

    def __init__(self) -> None:
        super().__init__(interactive=False, width=10, colorMapMenu=False)
        self._told: object = None

    def tell(self, title: str, colours: tuple[str, ...], levels: tuple[float, ...]) -> None:
        """Set its title, its colours and the values at its ends."""
        if self._told != (told := (title, colours, levels)):
            self._told = told
            self.setColorMap(colour_map(colours))
            self.setLevels(levels)
            name_axis(self.axis, title)
            self.axis.setWidth(48)
            self.layout.setContentsMargins(0, 6, 0, 40)  # level with the plot beside it
            self.axis.setStyle(hideOverlappingLabels=False)
            self.getAxis("left").setWidth(0)
