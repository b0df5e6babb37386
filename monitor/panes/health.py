"""The health pane."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from ..health import Health
from .theme import label, set_level

MEANINGS = {
    "Lost": "Frames that never reached the computer or the disk",
    "Skipped": "Frames that came while the localiser was busy. They are still recorded.",
    "Delay": "From a frame's arrival to its particles",
    "Found": "An estimate of the share of the particles in view that are reported",
    "Explained": "The share of the fringes that the fit explains",
    "Ballistic": "The share of the light that was never scattered",
    "Saturated": "The share of the pixels in the camera's newest frame",
    "Restarts": "How often a stage has died or frozen. The log says why.",
}


class HealthPane(QWidget):
    """Shows the health figures, and the localiser's doubts."""

    def __init__(self) -> None:
        super().__init__()
        self.values, self.note = {name: label() for name in Health().figures()}, label(wraps=True)
        grid = QGridLayout(self)
        grid.setVerticalSpacing(4)
        for at, (name, value) in enumerate(self.values.items()):
            line, column = divmod(at, 2)
            for offset, widget in enumerate((label(name, "name"), value)):
                widget.setToolTip(MEANINGS.get(name, ""))
                grid.addWidget(widget, line, 2 * column + offset)
        grid.setColumnMinimumWidth(1, 60)
        grid.setColumnMinimumWidth(3, 92)
        self.note.setMinimumHeight(48)
        self.note.setContentsMargins(0, 6, 0, 0)
        self.note.setAlignment(Qt.AlignmentFlag.AlignTop)
        grid.addWidget(self.note, grid.rowCount(), 0, 1, 4)
        grid.setRowStretch(grid.rowCount() - 1, 1)

    def draw(self, health: Health) -> None:
        """Show the present figures."""
        for name, figure in health.figures().items():
            self.values[name].setText(figure.text)
            set_level(self.values[name], figure.level)
        note = health.note()
        self.note.setText(note.text)
        set_level(self.note, note.level)
