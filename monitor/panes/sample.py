"""The sample pane: what the localiser has fitted, the sizes of the particles, and the picked one in focus."""

import math

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QHBoxLayout, QWidget

from ...rig import Setup
from ..hologram_views import HologramView, ViewMaker, ViewRequest
from ..run_state import Shown
from ..view import grey_bytes, round_length
from .theme import ACCENT, INK, canvas, label, pg, plot

SIZE_BINS = 24
LEAST_SPAN = 0.2  # of the median size, to each side, so that identical beads look identical
CLOSE_UP_SIZES = 1.5  # the close-up reaches this many of the object's sizes from its centre
CLOSE_UP_RESOLUTIONS = 4
BACKGROUNDS = {"given": "given or taken", "calibration": "calibrated", "temporal": "learnt", "smooth": "smooth"}


def describe_fit(setup: Setup, shown: Shown) -> str:
    """Return lines on the model particle, the depths, the background and the network's gate."""
    rig, found, lines = setup.rig, shown.found, []
    if setup.model == "spheres":
        lines.append("Each particle has its own size")
    elif rig.particle:
        lines.append(f"Particle {rig.particle.diameter_um:.3g} µm, index {rig.particle.index:.3g}")
    if rig.optics.spherical_aberration_rad:
        lines.append(f"Aberration {rig.optics.spherical_aberration_rad:.2g} rad")
    lines.append(f"Searching z = {rig.sample.z_min_um:g} to {rig.sample.z_max_um:g} µm")
    if len(z_um := found.particles["z_um"]):
        lines.append(f"Found at z = {z_um.min():.0f} to {z_um.max():.0f} µm")
    lines.append(f"Background: {BACKGROUNDS.get(setup.background_kind, setup.background_kind)}")
    if not math.isnan(found.gate_1):
        lines.append(f"Network gate {found.gate_1:.2f}, {found.gate_2:.2f}, {found.gate_3:.2f}")
    return "\n".join(lines)


class SamplePane(QWidget):
    """The close-up is the amplitude of the scattered field at the picked object's own depth."""

    def __init__(self) -> None:
        super().__init__()
        self._maker, self._shown = ViewMaker(), None
        self._picked: int | None = None
        self.text = label(name="name")
        self.text.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.text.setContentsMargins(0, 8, 0, 0)
        self.text.setFixedWidth(180)
        self._sizes, self.focus_chart, charts = plot("Diameter (µm)", ""), plot("", ""), canvas()
        self.histogram = self._sizes.plot(stepMode="center", fillLevel=0, brush=ACCENT + "90", pen=None)
        self.close_up = pg.ImageItem(axisOrder="row-major")
        self.focus_chart.addItem(self.close_up)
        self.focus_chart.setAspectLocked()
        self.focus_chart.invertY()
        self.focus_chart.hideAxis("bottom")
        for column, chart in enumerate((self._sizes, self.focus_chart)):
            chart.hideAxis("left")
            chart.setMouseEnabled(False, False)
            charts.addItem(chart)
            charts.ci.layout.setColumnPreferredWidth(column, 0)
            charts.ci.layout.setColumnStretchFactor(column, 1)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(8, 0, 0, 0)
        layout.addWidget(self.text)
        layout.addWidget(charts, stretch=1)

    def draw(self, setup: Setup, shown: Shown, picked: int | None) -> None:
        """Show the figures of a localised frame, and its particle with the track number `picked`."""
        self.text.setText(describe_fit(setup, shown))
        if shown is not self._shown:
            self._shown = shown
            self._draw_sizes(shown.found.particles["diameter_um"])
        rows = shown.found.particles[shown.found.particles["particle"] == picked]
        if picked != self._picked or not len(rows):
            self._picked, self._maker = picked, self._maker if picked == self._picked else ViewMaker()
            self.close_up.clear()
            self._title("Click a particle" if picked is None else "Refocusing…" if len(rows) else "Out of sight")
        if len(rows) and (view := self._maker.poll(ViewRequest(shown, "Refocused", float(rows["z_um"][0])))):
            self._draw_close_up(view)

    def _draw_sizes(self, diameters_um: np.ndarray) -> None:
        known_um = diameters_um[np.isfinite(diameters_um)]
        if not len(known_um):
            self.histogram.clear()
            self._sizes.setTitle("No sizes", color=INK, size="9pt")
            return
        median_um = float(np.median(known_um))
        least_um, most_um = (
            min(known_um.min(), (1 - LEAST_SPAN) * median_um),
            max(known_um.max(), (1 + LEAST_SPAN) * median_um),
        )
        step_um = round_length(2 * (most_um - least_um) / SIZE_BINS or 1)  # round bins stand still from frame to frame
        edges_um = step_um * np.arange(least_um // step_um - 1, most_um // step_um + 3)
        self.histogram.setData(edges_um, np.histogram(known_um, edges_um)[0])
        self._sizes.setTitle(f"Median {median_um:.3g} µm", color=INK, size="9pt")

    def _draw_close_up(self, view: HologramView) -> None:
        shown = view.request.shown
        row, optics = shown.found.particles[shown.found.particles["particle"] == self._picked][0], shown.rig.optics
        resolution_um = max(optics.wavelength_um / optics.numerical_aperture, 2 * shown.rig.pixel_um)
        zoom = 1 / (1 - row["z_um"] / (optics.source_distance_um or math.inf))
        size_um = zoom * np.nanmax([row["diameter_um"], row["length_um"], 0])
        reach_um = max(CLOSE_UP_SIZES * size_um, CLOSE_UP_RESOLUTIONS * resolution_um)
        corner_um, pitch_um = shown.bounds_um[:2, 0], np.ptp(shown.bounds_um[:2], axis=1) / view.values.shape[::-1]
        centre_um = shown.apparent_um()[shown.found.particles["particle"] == self._picked][0, :2]
        low, high = (
            ((centre_um + side * reach_um - corner_um) / pitch_um).round().astype(int).clip(0) for side in (-1, 1)
        )
        if (values := view.values[low[1] : high[1], low[0] : high[0]]).size:
            place = QRectF(*(corner_um + low * pitch_um - centre_um), *(values.shape[::-1] * pitch_um))
            self.close_up.setImage(grey_bytes(values, 0, float(values.max()) or 1), levels=(0, 255), rect=place)
            self.focus_chart.setRange(xRange=(-reach_um, reach_um), yRange=(-reach_um, reach_um), padding=0)
            self._title(f"Track {self._picked}, {2 * reach_um / zoom:.3g} µm wide")

    def _title(self, text: str) -> None:
        self.focus_chart.setTitle(text, color=INK, size="9pt")
