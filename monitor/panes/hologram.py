"""The hologram pane: the frame in one of several ways, its detections and its histogram."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QCheckBox, QSlider, QVBoxLayout, QWidget

from ...rig import POSITION, Rig, vectors
from .. import DEPTH_COLOURS
from ..run_state import Shown
from ..view import full_scale, grey_levels, round_length, saturated, thinned
from .marks import Legend, Marks, shades_of
from .theme import ACCENT, INK, PAGE, SATURATED, canvas, choice, label, pg, plot, row

if TYPE_CHECKING:
    from ..waves import Waves

VIEWS = ("Raw", "Normalised", "Residual", "Refocused", "Camera")
DEPTH_STEPS = 1000
WHITE = 254  # the one value above it marks saturation
PALETTE = np.array(
    [*([round(255 * grey / WHITE)] * 3 for grey in range(WHITE + 1)), pg.mkColor(SATURATED).getRgb()[:3]]
)


def _greys(values: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = np.subtract(values, black, dtype=np.float32)
    scaled *= WHITE / (white - black)
    return scaled.clip(0, WHITE, out=scaled).astype(np.uint8)


class HologramPane(QWidget):
    def __init__(self, select: Callable[[int | None], None], has_camera: bool) -> None:
        super().__init__()
        self.shown: Shown | None = None  # what the picture is of, which a slow view holds back
        self._select, self._asked = select, None
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._under_way: Future[tuple[Shown, np.ndarray]] | None = None
        self._waves: tuple[Rig, tuple[int, ...], Waves] | None = None

        self.view, self.has_rings = choice(*VIEWS[: None if has_camera else -1]), QCheckBox("Rings")
        self.view.setCurrentText("Normalised")
        self.has_rings.setChecked(True)
        self.focus, self._focus_text = QSlider(Qt.Orientation.Horizontal), label("z", "name")
        self.focus.setRange(0, DEPTH_STEPS)
        self.focus.setValue(DEPTH_STEPS // 2)
        self.focus.setToolTip("Refocus the frame to this depth")
        self.focus.valueChanged.connect(lambda: self.view.setCurrentText("Refocused"))
        self._focus_text.setMinimumWidth(84)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 0)
        layout.addLayout(row(self.view, self.has_rings, self.focus, self._focus_text, stretched=self.focus))
        layout.addWidget(self._picture(), stretch=1)
        layout.addWidget(self._histogram())
        self.has_rings.toggled.connect(self.rings.setVisible)

    def _picture(self) -> QWidget:
        self.canvas, frame, self._legend = canvas(), plot("x (µm)", "y (µm)"), Legend()
        self.canvas.addItem(frame)
        self.canvas.addItem(self._legend)
        self.box, self.image = frame.getViewBox(), pg.ImageItem(axisOrder="row-major")
        self.box.setAspectLocked()
        self.box.invertY()
        self.box.addItem(self.image)
        self.image.setLookupTable(PALETTE.astype(np.uint8))
        self.rings = Marks(self.box, 16, self._click, hollow=True)
        self.bar = pg.PlotCurveItem(pen=pg.mkPen(INK, width=3), shadowPen=pg.mkPen(PAGE, width=6))
        self.bar_text = pg.TextItem(color=INK, fill=pg.mkBrush(PAGE + "c0"), anchor=(0, 1.2))
        for item in (self.bar, self.bar_text):
            self.box.addItem(item, ignoreBounds=True)
        self.box.sigRangeChanged.connect(self._place_bar)
        return self.canvas

    def _histogram(self) -> QWidget:
        made, self._counts = canvas(), plot("Raw pixel value (counts)", "")
        made.setFixedHeight(76)
        made.addItem(self._counts)
        self._counts.hideAxis("left")
        self._counts.setMouseEnabled(False, False)
        self.histogram = self._counts.plot(stepMode="center", fillLevel=0, brush=ACCENT + "90", pen=None)
        return made

    def draw(self, shown: Shown) -> None:
        """The views that need optics are computed in another thread, one at a time, and always of the newest frame."""
        if self._under_way and self._under_way.done():
            done, self._under_way = self._under_way, None
            self._show(*done.result())
        view, z_um = self.view.currentText(), np.interp(self.focus.value(), (0, DEPTH_STEPS), shown.bounds_um[2])
        if self._under_way or self._asked == (asked := (shown, view, z_um)):
            return
        self._asked = asked
        self._focus_text.setText(f"z = {z_um:.1f} µm")
        if view in ("Residual", "Refocused"):
            self._under_way = self._worker.submit(self._compute, shown, view, float(z_um))
            return
        values = shown.frame.pixels if view in ("Raw", "Camera") else shown.flat()
        greys = _greys(values, *grey_levels(values))
        greys[saturated(shown.frame.pixels)] = WHITE + 1
        self._show(shown, greys)

    def draw_histogram(self, shown: Shown) -> None:
        """On a logarithmic scale, since the few brightest pixels set the exposure."""
        pixels = shown.frame.pixels
        span = min(0.0, float(pixels.min())), full_scale(pixels) or max(float(pixels.max()), 1e-9)
        counts, edges = np.histogram(thinned(pixels), 128, span)
        self.histogram.setData(edges, np.log1p(counts))
        self._counts.setXRange(*span, padding=0.02)

    def fit(self) -> None:
        if self.shown:
            self.box.setRange(xRange=self.shown.bounds_um[0], yRange=self.shown.bounds_um[1], padding=0)

    def _compute(self, shown: Shown, view: str, z_um: float) -> tuple[Shown, np.ndarray]:
        from ..waves import Waves  # slow to import

        flat = shown.flat()
        if not self._waves or self._waves[0] is not shown.rig or self._waves[1] != flat.shape:
            self._waves = shown.rig, flat.shape, Waves(shown.rig, flat.shape)
        if view == "Refocused":
            size = self._waves[2].refocused(flat, z_um)
            return shown, _greys(size, 0, max(8 * float(size.mean()), 1e-6))
        flat /= flat.mean() or 1  # the residual keeps the frame's grey scale, so that a good fit looks blank
        return shown, _greys(self._waves[2].residual(flat, shown.found.particles), *grey_levels(flat))

    def _show(self, shown: Shown, greys: np.ndarray) -> None:
        before, self.shown = self.shown, shown
        (left, right), (top, bottom), depths_um = shown.bounds_um
        self.image.setImage(greys, autoLevels=False, levels=None, rect=QRectF(left, top, right - left, bottom - top))
        xyz_um = vectors(shown.found.particles, POSITION)
        self.rings.place(xyz_um[:, None, :2], shades_of(xyz_um[:, 2], *depths_um), DEPTH_COLOURS)
        self._legend.tell("z (µm)", DEPTH_COLOURS, tuple(depths_um))
        if not before or (before.bounds_um != shown.bounds_um).any():  # only then, so that the user's zoom is kept
            self.fit()

    def _click(self, at: int | None) -> None:
        self._select(int(self.shown.found.particles["particle"][at]) if self.shown and at is not None else None)

    def _place_bar(self) -> None:
        seen = self.box.viewRect().intersected(self.image.mapRectToParent(self.image.boundingRect()))
        if seen.width() > 0:
            length_um = round_length(seen.width() / 4)
            x_um, y_um = seen.left() + 0.04 * seen.width(), seen.bottom() - 0.04 * seen.height()
            self.bar.setData([x_um, x_um + length_um], [y_um, y_um])
            self.bar_text.setText(f"{length_um:g} µm")
            self.bar_text.setPos(x_um, y_um)
