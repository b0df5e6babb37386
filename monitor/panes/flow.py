"""The flow pane: arrows, the profile across depth, and the count and mean speed over time."""

from typing import Any

import numpy as np
from PySide6.QtWidgets import QVBoxLayout, QWidget

from ..history import History
from ..run_state import Shown
from .theme import ACCENT, DOUBT, INK, canvas, name_axis, pg, plot

CELLS = 7  # along x and along y
LAYERS = 16
ARROW = np.array([-0.5, 0.5, 0.5, 0.2 + 0.17j, 0.5, 0.2 - 0.17j])  # three strokes, pointing along the real axis


def cell_means(xyz_um: np.ndarray, values: np.ndarray, bounds_um: np.ndarray, cells: int) -> tuple[np.ndarray, ...]:
    """Return the centre and the mean of `values` in each cell that holds any, on a grid over the given axes."""
    least_um, size_um = bounds_um[:, 0], np.ptp(bounds_um, axis=1) / cells
    shape = (cells,) * len(bounds_um)
    flat = np.ravel_multi_index(tuple(((xyz_um - least_um) // size_um).astype(int).T), shape, mode="clip")
    held = np.flatnonzero(counts := np.bincount(flat))
    means = np.column_stack([np.bincount(flat, column)[held] / counts[held] for column in values.T])
    return least_um + (np.column_stack(np.unravel_index(held, shape)) + 0.5) * size_um, means


def _title(chart: Any, text: str) -> None:
    chart.setTitle(text, color=INK, size="9pt")


class FlowPane(QWidget):
    """Four charts of the free particles in the latest frames."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: Shown | None = None
        self._per_ul = np.nan
        self._field, self._layers = plot("x (µm)", "y (µm)"), plot("Velocity (µm/s)", "z (µm)")
        self._counts, self._speeds = plot("Time (s)", "Particles"), plot("Time (s)", "µm/s")
        self._field.invertY()
        self.arrows = self._field.plot(pen=pg.mkPen(ACCENT), connect="pairs", antialias=True)
        self.profiles = [self._layers.plot(pen=pg.mkPen(colour, width=2), antialias=True) for colour in (ACCENT, DOUBT)]
        _title(self._layers, f"Profile of <font color={ACCENT}>vx</font> and <font color={DOUBT}>vy</font>")
        self.count, self.speed = (each.plot(pen=ACCENT) for each in (self._counts, self._speeds))
        self._counts.showAxis("right")
        self.concentration = self._counts.getAxis("right")
        name_axis(self.concentration, "1000 per µL")

        layout, plots = QVBoxLayout(self), canvas()
        layout.setContentsMargins(6, 0, 6, 0)
        layout.addWidget(plots)
        plots.ci.setSpacing(14)
        for column, each in enumerate((self._field, self._layers, self._counts, self._speeds)):
            each.setMouseEnabled(False, False)
            plots.addItem(each)
            plots.ci.layout.setColumnPreferredWidth(column, 0)
            plots.ci.layout.setColumnStretchFactor(column, (2, 3, 4, 3)[column])

    def draw(self, shown: Shown, history: History) -> None:
        """Bring the charts up to date, unless they show this frame already."""
        per_ul = 1 / history.volume_ul(shown.bounds_um)
        if shown is self._shown and np.array_equal(per_ul, self._per_ul, equal_nan=True):
            return
        self._shown, bounds_um, unit = shown, shown.bounds_um, shown.time_unit
        self._per_ul = per_ul
        xyz_um, velocity = history.motion()
        centres_um, means = cell_means(xyz_um[:, :2], velocity[:, :2], bounds_um[:2], CELLS)
        fastest = np.hypot(*means.T).max(initial=0)
        scale = 0.9 * np.ptp(bounds_um[:2], axis=1).min() / CELLS / (fastest or 1)
        strokes = ((centres_um @ [1, 1j])[:, None] + scale * (means @ [1, 1j])[:, None] * ARROW).ravel()
        self.arrows.setData(strokes.real, strokes.imag)
        self._field.setRange(xRange=bounds_um[0], yRange=bounds_um[1], padding=0)
        _title(self._field, f"Longest arrow {fastest:.3g} µm/{unit}" if fastest else "No tracks yet")

        depths_um, means = cell_means(xyz_um[:, 2:], velocity[:, :2], bounds_um[2:], LAYERS)
        for profile, mean in zip(self.profiles, means.T, strict=True):
            profile.setData(mean, depths_um[:, 0])
        self._layers.setYRange(*bounds_um[2], padding=0)

        time, count, speed = history.trend().T
        self.concentration.setScale(np.nan_to_num(per_ul, nan=1000) / 1000)
        self.concentration.setOpacity(float(np.isfinite(per_ul)))  # its scale waits for the fluid's volume
        for chart, curve, values in ((self._counts, self.count, count), (self._speeds, self.speed, speed)):
            is_known = np.isfinite(values)
            curve.setData(time[is_known] - time[-1], values[is_known])
            chart.setYRange(0, 1.15 * values[is_known].max(initial=0) or 5, padding=0)
            chart.setXRange(time[0] - time[-1] or -1, 0, padding=0.02)
            chart.setLabel("bottom", f"Time from now ({unit})")
        counted = f"{count[-1]:,.0f} particles" + (f", {count[-1] * per_ul:,.0f} per µL" if np.isfinite(per_ul) else "")
        _title(self._counts, counted if np.isfinite(count[-1]) else "Particles")
        _title(self._speeds, f"Mean speed {speed[-1]:.3g} µm/{unit}" if np.isfinite(speed[-1]) else "Mean speed")
        self._layers.setLabel("bottom", f"Velocity (µm/{unit})")
        self._speeds.setLabel("left", f"µm/{unit}")
