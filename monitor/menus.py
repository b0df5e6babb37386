"""The menus, which also list every keyboard shortcut."""

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenuBar

from .hologram_views import VIEWS
from .panes.controls import ControlsPane
from .panes.hologram import HologramPane
from .panes.timeline import Timeline
from .panes.volume import VolumePane

Entry = tuple[str, str, Callable[[], object]]  # its text, its keys, and what it does


def add_menu(bar: QMenuBar, title: str, entries: Iterable[Entry]) -> None:
    """Add a menu with these entries."""
    menu = bar.addMenu(title)
    for text, keys, act in entries:
        action = menu.addAction(text)
        action.setShortcut(QKeySequence(keys))
        action.triggered.connect(lambda _=False, act=act: act())


def run_entries(controls: ControlsPane, timeline: Timeline) -> list[Entry]:
    """Return the entries that control a run or a replay."""
    return [
        ("Record or stop", "Ctrl+R", controls.record.click),
        ("Take a background", "Ctrl+B", controls.background.click),
        ("Add a note", "Ctrl+N", controls.note.setFocus),
        ("Play or pause", "Space", timeline.play.click),
        ("Step back", "Left", timeline.back.click),
        ("Step on", "Right", timeline.on.click),
    ]


def view_entries(hologram: HologramPane, volume: VolumePane) -> list[Entry]:
    """Return the entries that change what is drawn."""
    return [
        *((view, str(key), partial(hologram.view.setCurrentText, view)) for key, view in enumerate(VIEWS, 1)),
        ("Rings", "D", hologram.has_rings.toggle),
        ("Line profile", "L", hologram.has_profile.toggle),
        ("Hold the grey scale", "H", hologram.holds_levels.toggle),
        ("Trails", "T", volume.has_trails.toggle),
        ("Colour by depth, speed or size", "C", volume.next_colouring),
        ("Fit the views", "F", lambda: (hologram.fit(), volume.fit())),
    ]
