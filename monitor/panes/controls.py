"""The controls of the camera and the recorder, and the log of what has happened."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QLineEdit, QPlainTextEdit, QVBoxLayout, QWidget

from ...rig import Status
from ...rig.commands import Adjust, Command, Note, StartRecording, StopRecording, TakeBackground
from ..health import is_replay
from .theme import button, label, row, set_level

LOG_LINES = 500


class Number(QDoubleSpinBox):
    """It changes only on Enter or on leaving it, since each change of the camera ends the tracks."""

    def __init__(self, least: float, most: float, decimals: int = 0, unit: str = "") -> None:
        super().__init__(decimals=decimals, minimum=least, maximum=most, suffix=unit and f" {unit}")
        self.setKeyboardTracking(False)
        self.setButtonSymbols(self.ButtonSymbols.NoButtons)
        self.setMinimumWidth(44)
        self.editingFinished.connect(self.clearFocus)  # or the next shortcut would be typed into it

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def tell(self, value: float | None) -> None:
        self.setEnabled(value is not None)
        with QSignalBlocker(self):
            self.setValue(value or 0)


class ControlsPane(QWidget):
    def __init__(self, ask: Callable[[Command], None]) -> None:
        super().__init__()
        self._ask, self._is_recording = ask, False
        self._settings: dict[str, Any] | None = None
        self.record = button("● Record", lambda: ask(StopRecording() if self._is_recording else StartRecording()))
        self.background = button("Take background", lambda: ask(TakeBackground()))
        self.exposure, self.gain = Number(0.001, 10_000, 3, "ms"), Number(-50, 100, 1, "dB")
        self.rate = Number(0.01, 100_000, 2, "/s")
        self.exposure.valueChanged.connect(lambda ms: ask(Adjust(exposure_s=ms / 1000)))
        self.gain.valueChanged.connect(lambda db: ask(Adjust(gain_db=db)))
        self.rate.valueChanged.connect(lambda hz: ask(Adjust(frame_rate_hz=hz)))
        self.region = [Number(least, 99_999) for least in (0, 0, 1, 1)]
        for number, name in zip(self.region, ("x", "y", "Columns", "Rows"), strict=True):
            number.setToolTip(f"{name}, in pixels")
        self.set_region = button("Set", self._send_region)
        self.note = QLineEdit(placeholderText="Add a note to the log", maxLength=10_000)
        self.note.returnPressed.connect(self._send_note)
        self.log = QPlainTextEdit(
            readOnly=True, maximumBlockCount=LOG_LINES, placeholderText="Events and notes appear here."
        )
        self.log.setMinimumHeight(40)

        self._camera = QWidget()
        form = QFormLayout(self._camera)
        form.setContentsMargins(0, 0, 0, 0)
        for name, number in (("Exposure", self.exposure), ("Gain", self.gain), ("Rate", self.rate)):
            form.addRow(label(name, "name"), number)
        form.addRow(label("Region", "name"), row(*self.region, self.set_region))
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.record, self.background))
        for widget in (self._camera, self.note, self.log):
            layout.addWidget(widget)

    def draw(self, status: Status) -> None:
        self._is_recording = bool(status.stored and status.stored.recording)
        idle = "● Record" if status.stored else "Recording needs -o"
        self.record.setText("■ Stop recording" if self._is_recording else idle)
        set_level(self.record, "alarm" if self._is_recording else "good")
        self.record.setEnabled(bool(status.stored))
        self.record.setToolTip("" if status.stored else "Start the run with -o run.h5, and --standby to wait")
        for widget in (self._camera, self.background):
            widget.setVisible(not is_replay(status))
        self.record.setVisible(bool(status.stored) or not is_replay(status))
        self.note.setVisible(bool(status.stored))
        if self._settings != (settings := status.settings):  # only then, so that what is being typed stays
            self._settings = settings
            self.exposure.tell(settings.get("exposure_s") and 1000 * settings["exposure_s"])
            self.gain.tell(settings.get("gain_db"))
            self.rate.tell(settings.get("frame_rate_hz"))
            for number, value in zip(self.region, settings.get("region") or [None] * 4, strict=True):
                number.tell(value)

    def read_back(self) -> None:
        """Show the camera's own values again, which may not be those that were asked for."""
        self._settings = None

    def _send_region(self) -> None:
        x, y, columns, rows = (round(number.value()) for number in self.region)
        self._ask(Adjust(region=(x, y, columns, rows)))

    def _send_note(self) -> None:
        if text := self.note.text().strip():
            self._ask(Note(text))
        self.note.clear()
        self.note.clearFocus()
