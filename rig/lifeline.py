"""A stage's tie to its supervisor. It is the stage's standard input, which closes however the supervisor ends."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable

from .errors import HoloflowError

USER_ERROR = 3  # exit status of a stage whose last line on standard error is a HoloflowError's message
GRACE_S = 10  # how long an abandoned stage may take to store what it holds


class Lifeline:
    def __init__(self) -> None:
        self.stopping = threading.Event()  # take no more frames, and finish those under way
        self.abandoned = threading.Event()  # also, wait for no stage that has gone quiet

    def follow_supervisor(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        while os.read(sys.stdin.fileno(), 1):
            self.stopping.set()
        self.stopping.set()
        self.abandoned.set()
        time.sleep(GRACE_S)
        os._exit(1)


def run_stage(work: Callable[[Lifeline], None], supervised: bool = True) -> None:
    """Be a stage's process. Signals ask it to stop, so that none lands in the middle of a write."""
    lifeline = Lifeline()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: lifeline.stopping.set())
    if supervised:
        lifeline.follow_supervisor()
    try:
        work(lifeline)
    except HoloflowError as error:
        print(error, file=sys.stderr)
        sys.exit(USER_ERROR)
