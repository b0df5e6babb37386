"""The controls of the camera and the recorder, and the log of what has happened."""

import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QLineEdit, QPlainTextEdit, QVBoxLayout, QWidget

from ...rig import Sample, Status, printable
from ...rig.commands import Adjust, Command, Note, SetDepths, StartRecording, StopRecording, TakeBackground
from ..health import is_replay
from .theme import button, label, row, set_level

LOG_LINES = 500


class Number(QDoubleSpinBox):
    """A field that changes only on Enter or on leaving it, since the camera stops for each change."""

    def __init__(self, least: float, most: float, decimals: int = 0, unit: str = "") -> None:
        super().__init__(decimals=decimals, minimum=least, maximum=most, suffix=unit and f" {unit}")
        self.setKeyboardTracking(False)
        self.setButtonSymbols(self.ButtonSymbols.NoButtons)
        self.setMinimumWidth(44)
        self.editingFinished.connect(self.clearFocus)  # or the next shortcut would be typed into it

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Ignore the wheel, so that scrolling past the field changes no setting."""
        event.ignore()

    def tell(self, value: float | None) -> None:
        """Show a value without sending it. None disables the field."""
        self.setEnabled(value is not None)
        with QSignalBlocker(self):
            self.setValue(value or 0)


class ControlsPane(QWidget):
    """Sends each command through `ask`, and shows the settings as the camera has read them back."""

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
        self.depths, self._sample = [Number(-1e6, 1e6, 1, "µm") for _ in range(2)], None
        self.set_depths = button("Set", lambda: ask(SetDepths(*(number.value() for number in self.depths))))
        self._depth_row = QWidget()
        self._depth_row.setLayout(line := row(label("Search z", "name"), *self.depths, self.set_depths))
        line.setContentsMargins(0, 0, 0, 0)
        self.note = QLineEdit(placeholderText="Add a note to the log", maxLength=10_000)
        self.note.returnPressed.connect(self._send_note)
        self.log = QPlainTextEdit(
            readOnly=True, maximumBlockCount=LOG_LINES, placeholderText="Events and notes appear here."
        )
        self.log.setMinimumHeight(40)
        self.log.verticalScrollBar().rangeChanged.connect(lambda _, most: self.log.verticalScrollBar().setValue(most))

        self._camera = QWidget()
        form = QFormLayout(self._camera)
        form.setContentsMargins(0, 0, 0, 0)
        for name, number in (("Exposure", self.exposure), ("Gain", self.gain), ("Rate", self.rate)):
            form.addRow(label(name, "name"), number)
        form.addRow(label("Region", "name"), row(*self.region, self.set_region))
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.record, self.background))
        for widget in (self._camera, self._depth_row, self.note, self.log):
            layout.addWidget(widget)

    def draw(self, status: Status, sample: Sample | None) -> None:
        """Show the run's settings, and the depths that the localiser searches."""
        self._is_recording = bool(status.stored and status.stored.recording)
        self.record.setText("■ Stop recording" if self._is_recording else "● Record")
        set_level(self.record, "alarm" if self._is_recording else "good")
        self._depth_row.setVisible(bool(sample) and not status.stored)
        if sample and sample != self._sample:
            self._sample = sample
            for number, z_um in zip(self.depths, (sample.z_min_um, sample.z_max_um), strict=True):
                number.tell(z_um)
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

    def add_to_log(self, text: str, utc_s: float | None = None) -> None:
        """Add a line with its time of day, which by default is the present."""
        self.log.appendPlainText(f"{time.strftime('%H:%M:%S', time.localtime(utc_s))}  {printable(text)}")

    def _send_region(self) -> None:
        x, y, columns, rows = (round(number.value()) for number in self.region)
        self._ask(Adjust(region=(x, y, columns, rows)))

    def _send_note(self) -> None:
        if text := self.note.text().strip():
            self._ask(Note(text))
        self.note.clear()
        self.note.clearFocus()
