"""The menus, which also list every keyboard shortcut."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QKeySequence

from .panes.hologram import VIEWS

if TYPE_CHECKING:
    from .window import Window


def add_menus(window: "Window") -> None:
    hologram, volume, controls, timeline = window.hologram, window.volume, window.controls, window.timeline
    views = [(view, str(key), partial(hologram.view.setCurrentText, view)) for key, view in enumerate(VIEWS, 1)]
    menus: dict[str, list[tuple[str, str, Callable[[], object]]]] = {
        "&File": [
            ("Open a recording…", "Ctrl+O", window.choose_recording),
            ("Save a picture", "Ctrl+S", window.save_picture),
            ("Close", "Ctrl+W", window.close),
        ],
        "&Run": [
            ("Record or stop", "Ctrl+R", controls.record.click),
            ("Take a background", "Ctrl+B", controls.background.click),
            ("Add a note", "Ctrl+N", controls.note.setFocus),
            ("Play or pause", "Space", timeline.play.click),
            ("Step back", "Left", timeline.back.click),
            ("Step on", "Right", timeline.on.click),
        ],
        "&View": [
            *views,
            ("Rings", "D", hologram.has_rings.toggle),
            ("Trails", "T", volume.has_trails.toggle),
            (
                "Colour by depth or speed",
                "C",
                lambda: volume.colouring.setCurrentIndex(1 - volume.colouring.currentIndex()),
            ),
            ("Fit the views", "F", lambda: (hologram.fit(), volume.fit())),
            ("Reset the layout", "Ctrl+0", window.docks.reset),
        ],
    }
    for title, entries in menus.items():
        menu = window.menuBar().addMenu(title)
        for text, keys, act in entries:
            action = menu.addAction(text)
            action.setShortcut(QKeySequence(keys))
            action.triggered.connect(lambda _=False, act=act: act())
    panes = window.menuBar().addMenu("&Panes")
    panes.addActions([dock.toggleViewAction() for dock in window.docks.values()])
