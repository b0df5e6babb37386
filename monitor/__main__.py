"""The monitor process. It only subscribes, so closing or freezing it costs no frame."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from ..pipeline.stages.plan import Run
from ..rig.client import Connection
from ..rig.commands import Report
from ..rig.lifeline import Lifeline, run_stage
from ..rig.sockets import Subscriber
from .window import Window

REDRAW_MS = 33


def show(lifeline: Lifeline) -> None:
    run = Run.of_this_stage()
    application = QApplication(["holoflow"])
    destination = run.plan.output.name if run.plan.output else "not recording"
    window = Window(run.plan.rig, f"holoflow: {destination}")
    with Subscriber(run.public) as subscriber:
        for record in Connection(run.folder).ask(Report()):  # the setup is published only when it changes
            window.take(record)

        def refresh() -> None:
            for record in subscriber.waiting():
                window.take(record)
            window.draw()
            run.pulse("monitor").touch()
            if lifeline.stopping.is_set():
                application.quit()

        timer = QTimer(interval=REDRAW_MS)
        timer.timeout.connect(refresh)
        timer.start()
        window.show()
        application.exec()


if __name__ == "__main__":
    run_stage(show, "expendable")
