"""The hologram pane: the frame in one of several views, with its detections, a pixel readout and a line profile."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtWidgets import QCheckBox, QSlider, QVBoxLayout, QWidget

from ..health import duration
from ..hologram_views import VIEWS, HologramView, ViewMaker, ViewRequest, along_line
from ..run_state import Shown
from ..view import DEPTH_COLOURS, grey_bytes, round_length
from .levels import LevelCharts
from .marks import Legend, Marks, shades_of
from .theme import ACCENT, DOUBT, INK, PAGE, SATURATED, canvas, choice, label, pg, plot, row, set_level

DEPTH_STEPS = 1000
CONTRAST_STEPS = 10  # of the slider, for each doubling
WHITE = 254  # the one value above it marks saturation
PALETTE = np.array(
    [*([round(255 * grey / WHITE)] * 3 for grey in range(WHITE + 1)), pg.mkColor(SATURATED).getRgb()[:3]]
)
OLD_OPACITY = 0.35  # an old picture must not look live


def _slider(least: int, most: int, value: int, tip: str) -> QSlider:
    made = QSlider(Qt.Orientation.Horizontal)
    made.setRange(least, most)
    made.setValue(value)
    made.setToolTip(tip)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return made


class HologramPane(QWidget):
    """Its caption always names the picture that is there, and any that is being waited for."""

    def __init__(self, select: Callable[[int | None], None]) -> None:
        super().__init__()
        self.picture: HologramView | None = None
        self._select, self._maker, self._bounds_um = select, ViewMaker(), np.zeros((3, 2))
        self._levels: tuple[float, float] | None = None
        self._pointer: QPointF | None = None

        self.view, self.has_rings, self.has_profile = choice(*VIEWS), QCheckBox("Rings"), QCheckBox("Profile")
        self.view.setCurrentText("Normalised")
        self.focus = _slider(0, DEPTH_STEPS, DEPTH_STEPS // 2, "Refocus the frame to this depth")
        self.contrast = _slider(-2 * CONTRAST_STEPS, 4 * CONTRAST_STEPS, 0, "From a quarter to 16 times")
        self.holds_levels = QCheckBox("Hold")
        self.holds_levels.setToolTip("Keep the grey scale as it is, so that changes of brightness show")
        self.caption, self.readout, self.charts = label(), label("", "name"), LevelCharts()
        for each in (self.caption, self.readout):
            each.setMinimumWidth(1)
        self.readout.setAlignment(Qt.AlignmentFlag.AlignRight)
        layout, choices = QVBoxLayout(self), row(self.view, self.has_rings, self.has_profile)
        for widget in (label("Focus", "name"), self.focus, label("Contrast", "name"), self.contrast, self.holds_levels):
            choices.addWidget(widget)
        layout.setContentsMargins(6, 6, 6, 0)
        layout.setSpacing(3)
        layout.addLayout(choices)
        layout.addLayout(row(self.caption, self.readout, stretched=self.caption))
        layout.addWidget(self._make_canvas(), stretch=1)
        layout.addWidget(self.charts)

        self.focus.valueChanged.connect(lambda: self.view.setCurrentText("Refocused"))
        self.contrast.valueChanged.connect(self._paint)
        self.holds_levels.toggled.connect(self._paint)
        self.has_rings.setChecked(True)
        self.has_rings.toggled.connect(self.rings.setVisible)
        self.has_profile.toggled.connect(self._toggle_profile)

    @property
    def shown(self) -> Shown | None:
        """The frame that the picture is of, which a computed view holds back."""
        return self.picture.request.shown if self.picture else None

    def draw(self, shown: Shown, view: str, old_s: float | None = None) -> None:
        """Show a frame in this view. `old_s` is its age, if it should have been replaced by now."""
        z_um = float(np.interp(self.focus.value(), (0, DEPTH_STEPS), shown.bounds_um[2]))
        request = ViewRequest(shown, view, z_um if view == "Refocused" else None)
        if self.picture and self.picture.request.view != view:
            self.picture = self._levels = None
            self.image.clear()
            self.rings.place(np.empty((0, 1, 2)), np.empty(0, int), DEPTH_COLOURS)
            self._draw_readings()
        if picture := self._maker.poll(request):
            self._show(picture)
        self.image.setOpacity(1 if old_s is None else OLD_OPACITY)
        waiting = self._waiting_for(request)
        self.caption.setText(" ".join(filter(None, [self._describe(old_s), waiting])))
        set_level(self.caption, "doubt" if waiting or old_s is not None else "good")

    def fit(self) -> None:
        """Zoom to the whole frame."""
        if self.picture:
            self.box.setRange(xRange=self._bounds_um[0], yRange=self._bounds_um[1], padding=0)

    def _make_canvas(self) -> QWidget:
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
        pens = {"pen": pg.mkPen(DOUBT, width=2), "hoverPen": pg.mkPen(ACCENT, width=2), "handlePen": pg.mkPen(DOUBT)}
        self.line = pg.LineSegmentROI([(0, 0), (1, 0)], **pens)
        self.line.hide()
        for item in (self.bar, self.bar_text, self.line):
            self.box.addItem(item, ignoreBounds=True)
        self.box.sigRangeChanged.connect(self._place_bar)
        self.line.sigRegionChanged.connect(self._draw_readings)
        self.canvas.scene().sigMouseMoved.connect(self._point)
        return self.canvas

    def _describe(self, old_s: float | None) -> str:
        if not self.picture:
            return ""
        shown, view, z_um = self.picture.request
        depth, age = (
            "" if z_um is None else f" at z = {z_um:.1f} µm",
            "" if old_s is None else f", {duration(old_s)} old",
        )
        return f"{view}{depth}, frame {shown.frame.number}{age}."

    def _waiting_for(self, request: ViewRequest) -> str:
        if request.view != self.view.currentText():
            return "No frame has been localised yet."
        if request.z_um is not None and not (self.picture and self.picture.request.z_um == request.z_um):
            return f"Refocusing to {request.z_um:.1f} µm…"
        return "" if self.picture else "Computing the residual…"

    def _show(self, picture: HologramView) -> None:
        shown, self.picture = picture.request.shown, picture
        is_reshaped, self._bounds_um = (shown.bounds_um[:2] != self._bounds_um[:2]).any(), shown.bounds_um
        self._paint()
        particles, depths_um = shown.found.particles, shown.bounds_um[2]
        places_um = shown.apparent_um()[:, None, :2]
        self.rings.place(places_um, shades_of(particles["z_um"], *depths_um), DEPTH_COLOURS)
        self._legend.tell("z (µm)", DEPTH_COLOURS, tuple(depths_um))
        if is_reshaped:  # only then, so that the user's zoom is kept
            self.fit()
        self._draw_readings()

    def _paint(self, *_: object) -> None:
        if not (picture := self.picture):
            return
        black, white = self._levels = (self.holds_levels.isChecked() and self._levels) or picture.levels
        pivot = black if picture.request.view == "Refocused" else (black + white) / 2
        shrink = 2 ** (-self.contrast.value() / CONTRAST_STEPS)
        greys = grey_bytes(picture.values, pivot + shrink * (black - pivot), pivot + shrink * (white - pivot), WHITE)
        if picture.saturated is not None:
            greys[picture.saturated] = WHITE + 1
        (left, right), (top, bottom), _depths = self._bounds_um
        self.image.setImage(greys, autoLevels=False, levels=None, rect=QRectF(left, top, right - left, bottom - top))

    def _toggle_profile(self, is_on: bool) -> None:
        seen = self._seen()
        self.line.setPos(0, 0)
        for handle, share in zip(self.line.getHandles(), (0.1, 0.9), strict=True):
            self.line.movePoint(handle, QPointF(seen.left() + share * seen.width(), seen.center().y()))
        self.line.setVisible(is_on)
        self.charts.show_profile(is_on)
        self._draw_readings()

    def _point(self, place: QPointF) -> None:
        self._pointer = self.box.mapSceneToView(place) if self.box.sceneBoundingRect().contains(place) else None
        self._draw_readings()

    def _draw_readings(self, *_: object) -> None:
        self.readout.setText(self._read_pixel())
        if self.has_profile.isChecked() and self.picture:
            ends_um = np.array([self.line.mapToParent(end).toTuple() for end in self.line.listPoints()])
            self.charts.profile.setData(*along_line(self.picture.values, self._bounds_um, ends_um))
        elif self.has_profile.isChecked():
            self.charts.profile.clear()

    def _read_pixel(self) -> str:
        if not (self.shown and self._pointer is not None):
            return ""
        place_um, pixels = np.array([self._pointer.x(), self._pointer.y()]), self.shown.frame.pixels
        column, line = (round(each) for each in place_um / self.shown.rig.pixel_um)
        if not (0 <= line < pixels.shape[0] and 0 <= column < pixels.shape[1]):
            return ""
        return f"Pixel ({column}, {line}) at ({place_um[0]:.1f}, {place_um[1]:.1f}) µm: {pixels[line, column]:,.6g}"

    def _click(self, at: int | None) -> None:
        self._select(int(self.shown.found.particles["particle"][at]) if self.shown and at is not None else None)

    def _seen(self) -> QRectF:
        (left, right), (top, bottom), _ = self._bounds_um
        return self.box.viewRect().intersected(QRectF(left, top, right - left, bottom - top))

    def _place_bar(self) -> None:
        if (seen := self._seen()).width() > 0:
            length_um = round_length(seen.width() / 4)
            x_um, y_um = seen.left() + 0.04 * seen.width(), seen.bottom() - 0.04 * seen.height()
            self.bar.setData([x_um, x_um + length_um], [y_um, y_um])
            self.bar_text.setText(f"{length_um:g} µm")
            self.bar_text.setPos(x_um, y_um)
