"""The window: its docked panes, and the beat on which it takes records and draws."""

import sys
import time
from pathlib import Path

from PySide6.QtCore import QProcess, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QFileDialog, QMainWindow, QSizePolicy, QToolBar

from ..recording import new_file
from ..rig import Event, HoloflowError, Record
from ..rig.commands import Done, Refusal, Report, Step
from ..rig.records.stream import printable
from .docks import Docks
from .link import Link
from .menus import add_menus
from .panes.controls import ControlsPane
from .panes.flow import FlowPane
from .panes.health import HealthPane
from .panes.hologram import HologramPane
from .panes.theme import STYLE, label, set_level
from .panes.timeline import Timeline
from .panes.volume import VolumePane
from .review import review_plan
from .run_state import RunState, Shown
from .view import unused_path
from .viewfinder import Viewfinder

REDRAW_MS = 30
FIGURES_S = 0.5  # between redraws of the numbers and charts, which could not be read any faster
MESSAGE_MS = 10_000


class Window(QMainWindow):
    def __init__(
        self, link: Link, title: str, folder: Path, layout_file: Path, viewfinder: Viewfinder | None = None
    ) -> None:
        """Pictures are saved to `folder`, and recordings are looked for there."""
        super().__init__()
        self.watch, self._link, self._folder, self._figures_s = RunState(), link, folder, 0.0
        self._viewfinder = viewfinder
        self.setWindowTitle(f"holoflow: {printable(title)}")
        self.setStyleSheet(STYLE)
        self.volume, self.flow, self.health = VolumePane(), FlowPane(), HealthPane()
        self.hologram, self.controls = HologramPane(self.volume.select, bool(viewfinder)), ControlsPane(link.ask)
        self.verdict, self.timeline = label(name="verdict"), Timeline(link)
        self.verdict.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.verdict.setMinimumWidth(200)
        banner = QToolBar("Verdict", movable=False)
        banner.setObjectName("Verdict")
        banner.addWidget(self.verdict)
        self.addToolBar(banner)
        self.addToolBar(Qt.ToolBarArea.BottomToolBarArea, self.timeline)
        self.timeline.hide()
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)  # Qt's own would let the verdict be hidden
        self.statusBar().setSizeGripEnabled(False)
        self.resize(self.screen().availableSize().boundedTo(QSize(1600, 900)))
        panes = {name: getattr(self, name.lower()) for name in ("Hologram", "Volume", "Flow", "Health", "Controls")}
        self.docks = Docks(self, panes, layout_file)
        add_menus(self)
        self.setFocus()
        self.timer = QTimer(self, interval=REDRAW_MS, timerType=Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self.refresh)
        self.timer.start()

    def refresh(self) -> None:
        for record in self._link.records():
            self.take(record)
        watch = self.watch
        if (shown := self._hologram_source()) and self.hologram.isVisible():
            self.hologram.draw(shown)
        if watch.shown and self.volume.isVisible():
            self.volume.draw(watch.shown, watch.history)
        if status := watch.health.status:
            self.timeline.draw(status, watch.health.found)
        if time.monotonic() - self._figures_s > FIGURES_S:
            self._figures_s = time.monotonic()
            self.draw_figures()
            self._catch_up()
            self.docks.remember()

    def take(self, record: Record) -> None:
        self.watch.take(record)
        if isinstance(record, Event):
            self.controls.log.appendPlainText(f"{time.strftime('%H:%M:%S', time.localtime(record.utc_s))}  {record}")
        elif isinstance(record, Refusal):
            self._tell(record.reason)
        if isinstance(record, Done | Refusal):
            self.controls.read_back()

    def draw_figures(self) -> None:
        watch, verdict = self.watch, self.watch.health.verdict()
        self.verdict.setText(printable(verdict.text))
        set_level(self.verdict, verdict.level)
        is_old = verdict.level == "alarm" and not (self._viewfinder and self._viewfinder.is_live)
        self.hologram.image.setOpacity(0.35 if is_old else 1)  # an old picture must not look live
        self.health.draw(watch.health)
        if watch.health.status and not self._link.is_asking:
            self.controls.draw(watch.health.status)
        if self.hologram.shown and self.hologram.isVisible():
            self.hologram.draw_histogram(self.hologram.shown)
        if watch.shown and self.flow.isVisible():
            self.flow.draw(watch.shown, watch.history)

    def save_picture(self) -> None:
        path = unused_path(self._folder, "holoflow-picture")
        try:
            with new_file(path) as draft:
                if not self.grab().save(str(draft)):
                    raise OSError("the disk did not take it")
            self._tell(f"Saved {path}")
        except HoloflowError as error:
            self._tell(str(error))

    def choose_recording(self) -> None:
        dialog = QFileDialog(self, "Open a recording", str(self._folder), "Recordings (*.h5 *.hdf5)")
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(lambda name: self.open_recording(Path(name)))
        dialog.open()

    def open_recording(self, path: Path) -> int | None:
        """In a process of its own, whose number is returned, so that this window goes on showing its run."""
        try:
            review_plan(path)
        except HoloflowError as error:
            return self._tell(str(error))
        self._tell(f"Opening {path} in a new window…")
        arguments = ["-P", "-m", f"{__package__}.app", str(path.absolute())]
        return QProcess.startDetached(sys.executable, arguments, str(self._folder))[1]

    def closeEvent(self, event: QCloseEvent) -> None:
        self.timer.stop()
        if self._viewfinder:
            self._viewfinder.close()
        self.docks.remember()
        event.accept()

    def _hologram_source(self) -> Shown | None:
        if self._viewfinder and self.hologram.isVisible() and self.hologram.view.currentText() == "Camera":
            return self._viewfinder.newest()
        if self._viewfinder:
            self._viewfinder.close()
        return self.watch.shown

    def _catch_up(self) -> None:
        """Ask for what was published before this window listened."""
        watch, status = self.watch, self.watch.health.status
        if not (status and status.localised and watch.health.is_heard) or self._link.is_asking:
            return
        if watch.needs_setup:
            self._link.ask(Report())
        elif not watch.shown and status.state == "paused" and not status.stored:
            self._link.ask(Step(0))

    def _tell(self, text: str) -> None:
        self.statusBar().showMessage(printable(text), MESSAGE_MS)
        self.controls.log.appendPlainText(printable(text))
