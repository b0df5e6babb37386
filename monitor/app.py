"""Runs the window. As a program, it reviews the recording that is its argument."""

import sys
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_config_path
from PySide6.QtWidgets import QApplication

from ..rig.client import Connection
from ..rig.processes import Lifeline, run_stage
from .link import Link
from .review import reviewing
from .viewfinder import Viewfinder
from .window import Window


def show(
    where: str | Path,
    keys: Path | None,
    title: str,
    folder: Path,
    lifeline: Lifeline,
    beat: Callable[[], None] | None = None,
) -> None:
    """Until the window is closed or the process is told to stop."""
    application = QApplication(["holoflow"])
    application.setStyle("Fusion")

    def tend() -> None:
        if beat:
            beat()
        if lifeline.stopping.is_set():
            application.quit()

    with Link(Connection(where, keys)) as link:
        window = Window(
            link, title, folder, user_config_path("holoflow") / "monitor.ini", Viewfinder.of_run(Path(where))
        )
        window.timer.timeout.connect(tend)
        window.show()
        application.exec()


def review(path: Path, lifeline: Lifeline) -> None:
    with reviewing(path) as where:
        show(where, None, path.name, path.absolute().parent, lifeline)


if __name__ == "__main__":
    run_stage(lambda lifeline: review(Path(sys.argv[1]), lifeline), "alone")
