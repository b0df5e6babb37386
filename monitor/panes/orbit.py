"""The 3D view. It projects the particles itself, so it needs no OpenGL and works over any remote display."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from .theme import FAINT, RULE, pg

START_RAD = (0.5, 0.4)  # of turn and of tilt
RAD_PER_PX = 0.008
DEPTH_SHAPES = (0.4, 1.2)  # the depth is drawn within these multiples of the width, however thin or deep the cell
CORNERS = np.array(list(product((0, 1), repeat=3)))
EDGES = [at for a, b in product(range(8), repeat=2) if a < b and (a ^ b).bit_count() == 1 for at in (a, b)]


class Orbit(pg.ViewBox):
    """A parallel projection of the volume. A drag turns it, and the wheel zooms."""

    def __init__(self, on_turn: Callable[[], None]) -> None:
        super().__init__(lockAspect=True, enableMenu=False)
        self.turn_rad, self.tilt_rad = START_RAD
        self._on_turn, self._bounds_um = on_turn, np.array([[0.0, 1.0]] * 3)
        self._edges = pg.PlotCurveItem(pen=pg.mkPen(RULE), connect="pairs", antialias=True)
        self._names = [pg.TextItem(color=FAINT, anchor=(0.5, 0.5)) for _ in "xyz"]
        for item in (self._edges, *self._names):
            self.addItem(item, ignoreBounds=True)

    def fit(self, bounds_um: np.ndarray) -> None:
        """Show the whole of a volume with these (3, 2) bounds, from the first angle."""
        self._bounds_um, (self.turn_rad, self.tilt_rad) = bounds_um, START_RAD
        for name, axis, (least, most) in zip(self._names, "xyz", bounds_um, strict=True):
            name.setText(f"{axis}: {round(least)} to {round(most)} µm")
        self._draw_cell()
        reach = abs(self.project(bounds_um[range(3), CORNERS])).max(axis=0) + 0.16
        self.setRange(xRange=(-reach[0], reach[0]), yRange=(-reach[1], reach[1]), padding=0)

    def project(self, xyz_um: np.ndarray) -> np.ndarray:
        """Project (..., 3) positions to (..., 2), with z upwards and the cell about 1 wide."""
        size_um = np.ptp(self._bounds_um, axis=1)
        shape = size_um / size_um[:2].max()
        shape[2] = shape[2].clip(*DEPTH_SHAPES)
        cos, sin, rise = math.cos(self.turn_rad), math.sin(self.turn_rad), math.sin(self.tilt_rad)
        axes = np.array([[cos, -sin * rise], [-sin, -cos * rise], [0, math.cos(self.tilt_rad)]])
        axes *= (shape / size_um)[:, None]
        return (xyz_um.reshape(-1, 3) @ axes - self._bounds_um.mean(axis=1) @ axes).reshape(*xyz_um.shape[:-1], 2)

    def mouseDragEvent(self, event: Any, axis: object = None) -> None:
        """Turn and tilt the view."""
        moved = event.pos() - event.lastPos()
        self.turn_rad -= RAD_PER_PX * moved.x()
        self.tilt_rad = min(max(self.tilt_rad + RAD_PER_PX * moved.y(), 0), math.pi / 2)
        self._draw_cell()
        self._on_turn()
        event.accept()

    def _draw_cell(self) -> None:
        corners = self.project(self._bounds_um[range(3), CORNERS])
        self._edges.setData(*corners[EDGES].T)
        for axis, name in enumerate(self._names):  # x and y go below their lowest edges, and z left of its leftmost
            starts, ends = (corners[CORNERS[:, axis] == end] for end in (0, 1))
            middles, (across, up) = (starts + ends) / 2, ends[0] - starts[0]
            angle_rad = math.atan(up / across) if abs(across) > 1e-9 else math.pi / 2
            outwards = np.array([math.sin(angle_rad), -math.cos(angle_rad)]) * (-1 if axis == 2 else 1)
            name.setAngle(math.degrees(angle_rad))
            name.setPos(*(middles[(middles @ outwards).argmax()] + 0.07 * outwards))
