"""Where the panes are docked, at first and as the user leaves them."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QWidget

ACROSS, DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
SIDEBAR_PX, HEALTH_PX = 320, 200
LAYOUT_VERSION = 1  # a layout that was saved with other panes is ignored


class Docks(dict[str, QDockWidget]):
    """The docks by their panes' names. Their layout is kept in `file`."""

    def __init__(self, window: QMainWindow, panes: dict[str, QWidget], file: Path) -> None:
        super().__init__({name: QDockWidget(name) for name in panes})
        self._window, self._settings = window, QSettings(str(file), QSettings.Format.IniFormat)
        for name, dock in self.items():
            dock.setObjectName(name)
            dock.setWidget(panes[name])
        window.setDockNestingEnabled(True)
        self.reset()
        for name, restore in (
            ("geometry", window.restoreGeometry),
            ("docks", lambda state: window.restoreState(state, LAYOUT_VERSION)),
        ):
            if isinstance(state := self._settings.value(name), QByteArray):  # a damaged file may hold anything
                restore(state)

    def reset(self) -> None:
        """Put every pane in its first place."""
        window, (hologram, volume, flow, sample, health, controls) = self._window, self.values()
        for dock in self.values():
            window.removeDockWidget(dock)
            dock.setFloating(False)
        window.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, hologram)
        window.splitDockWidget(hologram, flow, DOWN)
        window.splitDockWidget(flow, sample, ACROSS)
        window.splitDockWidget(hologram, health, ACROSS)
        window.splitDockWidget(hologram, volume, ACROSS)
        window.splitDockWidget(health, controls, DOWN)
        for dock in self.values():
            dock.show()
        width, upper = window.width() - SIDEBAR_PX, round(0.73 * window.height())
        window.resizeDocks([hologram, volume, health], [round(0.48 * width), round(0.52 * width), SIDEBAR_PX], ACROSS)
        window.resizeDocks([flow, sample], [round(share * window.width()) for share in (0.68, 0.32)], ACROSS)
        window.resizeDocks([hologram, flow], [upper, window.height() - upper], DOWN)
        window.resizeDocks([health, controls], [HEALTH_PX, upper - HEALTH_PX - 50], DOWN)  # less the bars' share

    def remember(self) -> None:
        """Save the layout. This is called now and then, since a run that ends takes its window with it."""
        for name, state in (
            ("docks", self._window.saveState(LAYOUT_VERSION)),
            ("geometry", self._window.saveGeometry()),
        ):
            if self._settings.value(name) != state:
                self._settings.setValue(name, state)
                self._settings.sync()
