"""The window: its docked panes, and the beat on which it takes records and draws."""

import sys
import time
from pathlib import Path

from PySide6.QtCore import QProcess, QSettings, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QDockWidget, QFileDialog, QMainWindow, QSizePolicy, QToolBar

from ..recording import new_file
from ..rig import Event, HoloflowError, Record
from ..rig.commands import Done, Refusal, Report, Step
from ..rig.shots import printable
from .controls import ControlsPane
from .flow import FlowPane
from .gauges import HealthPane
from .hologram import HologramPane
from .link import Link
from .menus import add_menus
from .review import review_plan
from .theme import STYLE, label, set_level
from .timeline import Timeline
from .view import unused_path
from .volume import VolumePane
from .watch import Watch

REDRAW_MS = 30
FIGURES_S = 0.5  # between redraws of the numbers and charts, which could not be read any faster
MESSAGE_MS = 10_000
ACROSS, DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class Window(QMainWindow):
    def __init__(self, link: Link, title: str, folder: Path, layout_file: Path) -> None:
        """Pictures are saved to `folder`, and recordings are looked for there."""
        super().__init__()
        self.watch, self._link, self._folder, self._figures_s = Watch(), link, folder, 0.0
        self._settings = QSettings(str(layout_file), QSettings.Format.IniFormat)
        self.setWindowTitle(f"holoflow: {printable(title)}")
        self.setStyleSheet(STYLE)
        self.volume, self.flow, self.health = VolumePane(), FlowPane(), HealthPane()
        self.hologram, self.controls = HologramPane(self.volume.select), ControlsPane(link.ask)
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
        self.setDockNestingEnabled(True)
        self.docks = {name: QDockWidget(name) for name in ("Hologram", "Volume", "Flow", "Health", "Controls")}
        for name, dock in self.docks.items():
            dock.setObjectName(name)
            dock.setWidget(getattr(self, name.lower()))
        add_menus(self)
        self.resize(self.screen().availableSize().boundedTo(QSize(1600, 900)))
        self.reset_layout()
        if self._settings.contains("docks"):
            self.restoreGeometry(self._settings.value("geometry"))
            self.restoreState(self._settings.value("docks"))
        self.setFocus()
        self.timer = QTimer(self, interval=REDRAW_MS, timerType=Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self.refresh)
        self.timer.start()

    def reset_layout(self) -> None:
        hologram, volume, flow, health, controls = self.docks.values()
        for dock in self.docks.values():
            self.removeDockWidget(dock)
            dock.setFloating(False)
        self.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, hologram)
        self.splitDockWidget(hologram, flow, DOWN)
        self.splitDockWidget(hologram, health, ACROSS)
        self.splitDockWidget(hologram, volume, ACROSS)
        self.splitDockWidget(health, controls, DOWN)
        for dock in self.docks.values():
            dock.show()
        width, height = self.width() - 320, self.height()
        self.resizeDocks([hologram, volume, health], [round(0.43 * width), round(0.57 * width), 320], ACROSS)
        self.resizeDocks([hologram, flow], [round(0.73 * height), round(0.27 * height)], DOWN)
        self.resizeDocks([health, controls], [220, round(0.73 * height) - 270], DOWN)

    def refresh(self) -> None:
        for record in self._link.records():
            self.take(record)
        watch = self.watch
        if watch.shown and self.hologram.isVisible():
            self.hologram.draw(watch.shown)
        if watch.shown and self.volume.isVisible():
            self.volume.draw(watch.shown, watch.history)
        if status := watch.health.status:
            self.timeline.draw(status, watch.health.found)
        if time.monotonic() - self._figures_s > FIGURES_S:
            self._figures_s = time.monotonic()
            self.draw_figures()
            self._catch_up()
            self._remember_layout()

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
        self.hologram.image.setOpacity(0.35 if verdict.level == "alarm" else 1)  # an old picture must not look live
        self.health.draw(watch.health)
        if watch.health.status and not self._link.is_asking:
            self.controls.draw(watch.health.status)
        if watch.shown and self.hologram.isVisible():
            self.hologram.draw_histogram(watch.shown)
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
        self._remember_layout()
        event.accept()

    def _catch_up(self) -> None:
        """Ask for what was published before this window listened."""
        watch, status = self.watch, self.watch.health.status
        if not (status and status.localised and watch.health.is_heard) or self._link.is_asking:
            return
        if watch.needs_setup:
            self._link.ask(Report())
        elif not watch.shown and status.state == "paused" and not status.stored:
            self._link.ask(Step(0))

    def _remember_layout(self) -> None:
        """As it changes, since a run that ends takes its window with it."""
        for name, state in (("docks", self.saveState()), ("geometry", self.saveGeometry())):
            if self._settings.value(name) != state:
                self._settings.setValue(name, state)
                self._settings.sync()

    def _tell(self, text: str) -> None:
        self.statusBar().showMessage(printable(text), MESSAGE_MS)
        self.controls.log.appendPlainText(printable(text))
