"""A stage's tie to its supervisor. It is the stage's standard input, which closes however the supervisor ends."""

import faulthandler
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Literal

from ..errors import HoloflowError

USER_ERROR = 3  # exit status of a stage whose last line on standard error is a HoloflowError's message
GRACE_S = 30  # how long an abandoned stage may take to store what it holds
FROZEN_S = 300  # how long a call may keep Python's lock, and so keep a stage from hearing its lifeline
ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]

Role = Literal["alone", "vital", "expendable"]  # a vital stage holds frames, and an expendable one ends at once


class Lifeline:
    def __init__(self) -> None:
        self.stopping = threading.Event()  # take no more frames, and finish those under way
        self.abandoned = threading.Event()  # also, wait for no stage that has gone quiet

    def follow_supervisor(self, pipe: int, grace_s: float) -> None:
        os.read(pipe, 1)
        self.stopping.set()
        self.abandoned.set()
        time.sleep(grace_s)
        os._exit(1)


def _exit_if_frozen() -> None:
    while True:
        faulthandler.dump_traceback_later(FROZEN_S, exit=True)  # its timer runs without Python's lock
        time.sleep(1)


def run_stage(work: Callable[[Lifeline], None], role: Role) -> None:
    """Be a stage's process. Signals ask it to stop, so that none lands in the middle of a write."""
    lifeline = Lifeline()
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda *_: lifeline.stopping.set())
    if role != "alone":
        pipe, grace_s = os.dup(0), GRACE_S if role == "vital" else 0
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows, a pending read of it would block imports
        threading.Thread(target=lifeline.follow_supervisor, args=[pipe, grace_s], daemon=True).start()
    if role == "expendable":
        threading.Thread(target=_exit_if_frozen, daemon=True).start()
    try:
        work(lifeline)
    except HoloflowError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1 if role == "alone" else USER_ERROR)  # HDF5 would crash in closing a file that it cannot write
