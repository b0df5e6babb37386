"""The controls of a replay."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider, QToolBar

from ...rig import Detections, Status
from ...rig.commands import Pause, Play, Seek, Step
from ..health import is_replay
from ..link import Link
from ..view import stamp
from .theme import button, choice, label

SPEEDS = {"0.1 ×": 0.1, "0.25 ×": 0.25, "0.5 ×": 0.5, "1 ×": 1.0, "2 ×": 2.0, "5 ×": 5.0, "Flat out": None}


class Timeline(QToolBar):
    """Plays, pauses, steps and moves a replay. It is hidden for a camera."""

    def __init__(self, link: Link) -> None:
        super().__init__("Timeline", movable=False)
        self.setObjectName("Timeline")
        self.setStyleSheet("QToolBar { spacing: 6px; padding: 4px; }")
        self._link, self._is_paused, self._has_times = link, True, True
        self._wanted: int | None = None
        self._speed: float | None = -1  # the replay's, as last shown
        self.back, self.on = button("◀ Step", lambda: link.ask(Step(-1))), button("Step ▶", lambda: link.ask(Step()))
        self.play = button("Play", lambda: link.ask(self._play() if self._is_paused else Pause()))
        self.play.setMinimumWidth(64)
        self.speed, self.slider, self.place = choice(*SPEEDS), QSlider(Qt.Orientation.Horizontal), label()
        self.speed.setCurrentText("1 ×")
        self.speed.activated.connect(lambda: self._is_paused or link.ask(self._play()))
        self.slider.valueChanged.connect(self._want)
        self.place.setMinimumWidth(170)
        for widget in (self.back, self.play, self.on, self.speed, self.slider, self.place):
            self.addWidget(widget)

    def draw(self, status: Status, found: Detections | None) -> None:
        """Show where the replay is, and send any move that is due."""
        self.setVisible(is_replay(status))
        if not is_replay(status):
            return
        self._is_paused, settings = status.state == "paused", status.settings
        self._has_times = not found or found.time_s is not None
        self.play.setText("Play" if self._is_paused else "Pause")
        self.speed.setEnabled(self._has_times)
        if not self._is_paused and self._speed != settings["speed"]:
            self._speed = settings["speed"]
            self.speed.setCurrentText("Flat out" if self._speed is None else f"{self._speed:g} ×")
        for widget in (self.back, self.on, self.slider):
            widget.setEnabled(not status.stored)  # a replay that is being recorded cannot jump
        if self._link.is_asking:
            return
        if self._wanted is not None:  # one at a time, so that a drag leaves no queue of seeks behind
            self._link.ask(Seek(self._wanted))
            self._wanted = None
        elif found:
            self.place.setText(f"Frame {found.frame} of {settings['last']}{stamp(found)}")
            with QSignalBlocker(self.slider):
                self.slider.setRange(settings["first"], settings["last"])
                if not self.slider.isSliderDown():
                    self.slider.setValue(status.frame)

    def _play(self) -> Play:
        return Play(SPEEDS[self.speed.currentText()] if self._has_times else None)

    def _want(self, frame: int) -> None:
        self._wanted = frame
