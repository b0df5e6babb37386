"""The charts below the hologram: the raw frame's histogram, and the profile along a line."""

import numpy as np
from PySide6.QtWidgets import QHBoxLayout, QWidget

from ...rig import Frame, full_scale, thinned
from .theme import ACCENT, DOUBT, canvas, plot

HEIGHT_PX, WITH_PROFILE_PX = 76, 120


class LevelCharts(QWidget):
    """The histogram is on a logarithmic scale, since the few brightest pixels set the exposure."""

    def __init__(self) -> None:
        super().__init__()
        self._frame: Frame | None = None
        self._counts, along = plot("Raw pixel value (counts)", ""), plot("Along the line (µm)", "")
        self._counts.hideAxis("left")
        self.histogram = self._counts.plot(stepMode="center", fillLevel=0, brush=ACCENT + "90", pen=None)
        self.profile = along.plot(pen=DOUBT)
        layout, self._canvases = QHBoxLayout(self), [canvas(), canvas()]
        layout.setContentsMargins(0, 0, 0, 0)
        for made, chart in zip(self._canvases, (self._counts, along), strict=True):
            chart.setMouseEnabled(False, False)
            made.setMinimumHeight(HEIGHT_PX)
            made.addItem(chart)
            layout.addWidget(made, stretch=1)
        self.show_profile(False)

    def show_profile(self, is_shown: bool) -> None:
        """Show or hide the profile's chart."""
        self._canvases[1].setVisible(is_shown)
        self.setFixedHeight(WITH_PROFILE_PX if is_shown else HEIGHT_PX)

    def draw_histogram(self, frame: Frame) -> None:
        """Draw the histogram of a frame, unless it is there already."""
        if frame is self._frame:
            return
        self._frame, pixels = frame, thinned(frame.pixels)
        span = min(0.0, float(pixels.min())), full_scale(pixels) or max(float(pixels.max()), 1e-9)
        counts, edges = np.histogram(pixels, 128, span)
        self.histogram.setData(edges, np.log1p(counts))
        self._counts.setXRange(*span, padding=0.02)
