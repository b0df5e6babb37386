"""A calibration with its evidence, as lines of text and as a page."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..pipeline.measures import with_error
from ..recording import new_file
from ..rig import Calibration, HoloflowError, Measured
from .step_result import StepResult

PANEL_INCHES = (4.3, 3.5)


@dataclass
class CalibrationReport:
    """Holds a calibration, the figures that support it, and notes on what could not be determined."""

    calibration: Calibration
    notes: list[str] = field(default_factory=list)  # chiefly what could not be determined, and why
    panels: dict[str, Callable[[Axes], object]] = field(default_factory=dict)

    def add(self, result: StepResult) -> None:
        """Take in the result of one step."""
        self.calibration = Calibration.model_validate(dict(self.calibration) | result.values)
        self.notes += result.notes
        self.panels |= result.panels

    def lines(self) -> list[tuple[str, str]]:
        """Return each measured value's name, and the value with its error as text."""
        lines = [(name, with_error(*value)) for name, value in self.calibration if isinstance(value, Measured)]
        bad = self.calibration.image("bad_pixels")
        return lines if bad is None else [*lines, ("bad_pixels", f"{bad.sum():.0f}")]

    def write(self, path: Path) -> None:
        """Write the calibration to the new file `path`, and the page beside it as a PNG."""
        if not self.lines():
            raise HoloflowError("Nothing could be determined, so no calibration was written")
        with new_file(path) as calibration, new_file(path.with_suffix(".png")) as page:
            calibration.write_text(self.calibration.to_json(), encoding="utf-8")
            self.draw().savefig(page, dpi=100)

    def draw(self) -> Figure:
        """Return the page, with the values, the notes and each step's figures."""
        rows = 3 if len(self.panels) > 6 else 2
        columns = 1 + math.ceil(len(self.panels) / rows)
        figure = Figure(figsize=(PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows), layout="constrained")
        cells = figure.add_gridspec(rows, columns)
        self._summarise(figure.add_subplot(cells[:, 0]))
        for place, (title, draw) in enumerate(self.panels.items()):
            row, column = divmod(place, columns - 1)
            draw(figure.add_subplot(cells[row, 1 + column], title=title))
        return figure

    def _summarise(self, axes: Axes) -> None:
        axes.set_axis_off()
        axes.set_title("Calibration, ± one standard error", loc="left", fontweight="bold")
        table = [f"{name:25}{value}" for name, value in self.lines()]
        text = "\n\n".join(["\n".join(table), *(fill(note, 46) for note in self.notes)])
        axes.text(0, 0.99, text, va="top", family="monospace", fontsize=9, linespacing=1.5)
