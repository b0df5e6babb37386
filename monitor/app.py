"""Runs the window. As a program, it reviews the recording that is its argument."""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from platformdirs import user_config_path
from PySide6.QtWidgets import QApplication

from ..rig.client import Connection
from ..rig.processes import Lifeline, Role, run_stage
from .link import Link
from .review import reviewing
from .viewfinder import Viewfinder
from .window import Window


def run_window(work: Callable[[Lifeline], None], role: Role) -> NoReturn:
    """Run a window's process, and end it without Python's clean-up, in which pyqtgraph's items can crash."""
    run_stage(work, role)
    os._exit(0)


def show(
    where: str | Path,
    keys: Path | None,
    title: str,
    folder: Path,
    lifeline: Lifeline,
    beat: Callable[[], None] | None = None,
) -> None:
    """Show the run at `where` until the window is closed or the process is told to stop. `beat` marks each redraw."""
    application = QApplication(["holoflow"])
    application.setStyle("Fusion")

    def tend() -> None:
        if beat:
            beat()
        if lifeline.stopping.is_set():
            application.quit()

    connection, layout_file = Connection(where, keys), user_config_path("holoflow", appauthor=False) / "monitor.ini"
    with Link(connection) as link, closing(Viewfinder.of_run(where, connection.endpoints)) as viewfinder:
        window = Window(link, title, folder, layout_file, viewfinder)
        window.timer.timeout.connect(tend)
        window.show()
        application.exec()


def review(path: Path, lifeline: Lifeline) -> None:
    """Show a recording as a paused replay."""
    with reviewing(path) as where:
        show(where, None, path.name, path.absolute().parent, lifeline)


if __name__ == "__main__":
    run_window(lambda lifeline: review(Path(sys.argv[1]), lifeline), "alone")
