"""The window: its docked panes, and the timer on which it takes records and draws."""

import sys
import time
from pathlib import Path

from PySide6.QtCore import QProcess, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QFileDialog, QMainWindow, QSizePolicy, QToolBar

from ..recording import new_file
from ..rig import Event, HoloflowError, Record, printable
from ..rig.commands import Done, Refusal, Report, Step
from .docks import Docks
from .health import is_replay
from .link import Link
from .menus import add_menu, run_entries, view_entries
from .panes.controls import ControlsPane
from .panes.flow import FlowPane
from .panes.health import HealthPane
from .panes.hologram import HologramPane
from .panes.sample import SamplePane
from .panes.theme import STYLE, label, set_level
from .panes.timeline import Timeline
from .panes.volume import VolumePane
from .review import review_plan
from .run_state import RunState, Shown
from .view import unused_path
from .viewfinder import Viewfinder

PANES = ("Hologram", "Volume", "Flow", "Sample", "Health", "Controls")
REDRAW_MS = 30
FIGURES_S = 0.5  # between redraws of the numbers and charts, which could not be read any faster
HISTOGRAM_S = 0.1  # between histograms, and so between the camera's frames unless they are shown
MESSAGE_MS = 10_000


class Window(QMainWindow):
    """The monitor's window, on the run at the other end of `link`."""

    def __init__(self, link: Link, title: str, folder: Path, layout_file: Path, viewfinder: Viewfinder) -> None:
        """Pictures are saved to `folder`, and recordings are looked for there."""
        super().__init__()
        self.state, self._link, self._folder, self._figures_s = RunState(), link, folder, 0.0
        self._viewfinder, self._raw, self._histogram_s = viewfinder, None, 0.0
        self.setWindowTitle(f"holoflow: {printable(title)}")
        self.setStyleSheet(STYLE)
        self.volume, self.flow, self.sample, self.health = VolumePane(), FlowPane(), SamplePane(), HealthPane()
        self.hologram, self.controls = HologramPane(self.volume.select), ControlsPane(link.ask)
        self.verdict, self.recording, self.timeline = label(name="verdict"), label(name="verdict"), Timeline(link)
        self.verdict.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.verdict.setMinimumWidth(200)
        banner = QToolBar("Verdict", movable=False)
        banner.setObjectName("Verdict")
        banner.addWidget(self.verdict)
        banner.addWidget(self.recording)
        self.addToolBar(banner)
        self.addToolBar(Qt.ToolBarArea.BottomToolBarArea, self.timeline)
        self.timeline.hide()
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)  # Qt's own would let the verdict be hidden
        self.statusBar().setSizeGripEnabled(False)
        self.resize(self.screen().availableSize().boundedTo(QSize(1600, 900)))
        self.docks = Docks(self, {name: getattr(self, name.lower()) for name in PANES}, layout_file)
        self._add_menus()
        self.setFocus()
        self.timer = QTimer(self, interval=REDRAW_MS, timerType=Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self.refresh)
        self.timer.start()

    def refresh(self) -> None:
        """Take the records that have come, and draw the newest."""
        for record in self._link.records():
            self.take(record)
        state = self.state
        if self.hologram.isVisible():
            self._draw_hologram()
        if state.shown and self.volume.isVisible():
            self.volume.draw(state.shown, state.history)
        if status := state.health.status:
            self.timeline.draw(status, state.health.found)
        if time.monotonic() - self._figures_s > FIGURES_S:
            self._figures_s = time.monotonic()
            self.draw_figures()
            self._catch_up()
            self.docks.remember()

    def take(self, record: Record) -> None:
        """Note one record of the run."""
        self.state.take(record)
        if isinstance(record, Event) and record.is_for_people:
            self.controls.add_to_log(f"Note: {record.text}" if record.kind == "note" else record.text, record.utc_s)
        elif isinstance(record, Refusal):
            self._tell(record.reason)
        if isinstance(record, Done | Refusal):
            self.controls.read_back()

    def draw_figures(self) -> None:
        """Draw the numbers and charts."""
        state, verdict = self.state, self.state.health.verdict()
        self.verdict.setText(printable(verdict.text))
        set_level(self.verdict, verdict.level)
        self.recording.setText(printable(state.health.recording()))
        self.health.draw(state.health)
        if state.health.status and not self._link.is_asking:
            self.controls.draw(state.health.status, state.setup.rig.sample if state.setup else None)
        if state.shown and state.setup and self.sample.isVisible():
            self.sample.draw(state.setup, state.shown, self.volume.selected)
        if state.shown and self.flow.isVisible():
            self.flow.draw(state.shown, state.history)

    def save_picture(self) -> None:
        """Save the window as a picture with an unused name."""
        path = unused_path(self._folder, "holoflow-picture")
        try:
            with new_file(path) as draft:
                if not self.grab().save(str(draft)):
                    raise OSError("the disk did not take it")
            self._tell(f"Saved {path}")
        except HoloflowError as error:
            self._tell(str(error))

    def choose_recording(self) -> None:
        """Ask for a recording, and open it."""
        dialog = QFileDialog(self, "Open a recording", str(self._folder), "Recordings (*.h5 *.hdf5)")
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(lambda name: self.open_recording(Path(name)))
        dialog.open()

    def open_recording(self, path: Path) -> int | None:
        """Review a recording in a new process, and return its number. This window goes on showing its run."""
        try:
            review_plan(path)
        except HoloflowError as error:
            return self._tell(str(error))
        self._tell(f"Opening {path} in a new window…")
        arguments = ["-P", "-m", f"{__package__}.app", str(path.absolute())]
        return QProcess.startDetached(sys.executable, arguments, str(self._folder))[1]

    def closeEvent(self, event: QCloseEvent) -> None:
        """Stop drawing, and keep the layout."""
        self.timer.stop()
        self.docks.remember()
        event.accept()

    def _add_menus(self) -> None:
        bar = self.menuBar()
        files = [
            ("Open a recording…", "Ctrl+O", self.choose_recording),
            ("Save a picture", "Ctrl+S", self.save_picture),
            ("Close", "Ctrl+W", self.close),
        ]
        add_menu(bar, "&File", files)
        add_menu(bar, "&Run", run_entries(self.controls, self.timeline))
        add_menu(
            bar, "&View", [*view_entries(self.hologram, self.volume), ("Reset the layout", "Ctrl+0", self.docks.reset)]
        )
        bar.addMenu("&Panes").addActions([dock.toggleViewAction() for dock in self.docks.values()])

    def _draw_hologram(self) -> None:
        """The raw view and the histogram are the camera's own, and so is the picture until a frame is localised."""
        health, shown, view = self.state.health, self.state.shown, self.hologram.view.currentText()
        is_raw, age_s = view == "Raw" or not shown, health.age_s
        raw = self._camera_frame(0 if is_raw else HISTOGRAM_S)
        if (newest := raw or shown) and time.monotonic() - self._histogram_s > HISTOGRAM_S:
            self._histogram_s = time.monotonic()
            self.hologram.charts.draw_histogram(newest.frame)
        if raw and is_raw:
            shown, view, age_s = raw, "Raw", self._viewfinder.age_s
        if shown:
            self.hologram.draw(shown, view, age_s if health.is_old(age_s) else None)

    def _camera_frame(self, period_s: float) -> Shown | None:
        status, setup = self.state.health.status, self.state.setup
        if not status or is_replay(status) or not (rig := setup.rig if setup else self._viewfinder.rig):
            return None
        self._viewfinder.refresh(period_s)
        if (frame := self._viewfinder.frame) and not (self._raw and self._raw.frame is frame):
            self._raw = Shown.raw(frame, rig)
        return self._raw

    def _catch_up(self) -> None:
        """Ask for what was published before this window listened."""
        state, status = self.state, self.state.health.status
        if not (status and status.localised and state.health.is_heard) or self._link.is_asking:
            return
        if state.needs_setup:
            self._link.ask(Report())
        elif not state.shown and status.state == "paused" and not status.stored:
            self._link.ask(Step(0))

    def _tell(self, text: str) -> None:
        self.statusBar().showMessage(printable(text), MESSAGE_MS)
        self.controls.add_to_log(text)
