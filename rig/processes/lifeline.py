"""A child's tie to its parent. It is the child's standard input, which closes however the parent ends."""

import faulthandler
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import BinaryIO, Literal

from ..errors import HoloflowError
from ..logs import log_to_stderr

USER_ERROR = 3  # exit status of a stage whose last line on standard error is a HoloflowError's message
LOG_PREFIX = "log: "  # marks a stage's log entries among whatever else it prints
GRACE_S = 30  # how long an abandoned stage may take to store what it holds
FROZEN_S = 1800  # how long a call may keep Python's lock, and so keep a stage from hearing its lifeline
ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]

Role = Literal["alone", "vital", "expendable"]  # a vital stage holds frames, and an expendable one ends at once


def take_lifeline() -> BinaryIO:
    """Return the pipe from the parent, and empty standard input, since on Windows a read of it blocks imports."""
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pipe


class Lifeline:
    """Tells a stage when to end."""

    def __init__(self) -> None:
        self.stopping = threading.Event()  # a signal has come, or the supervisor has let go
        self.abandoned = threading.Event()  # the supervisor has let go: finish, and wait for no stage that is silent

    def follow_supervisor(self, pipe: BinaryIO, grace_s: float) -> None:
        """Wait for the pipe to close, and end the process `grace_s` later."""
        os.read(pipe.fileno(), 1)
        self.stopping.set()
        self.abandoned.set()
        time.sleep(grace_s)
        os._exit(1)


def _exit_if_frozen() -> None:
    while True:
        faulthandler.dump_traceback_later(FROZEN_S, exit=True)  # its timer runs without Python's lock
        time.sleep(1)


def run_stage(work: Callable[[Lifeline], None], role: Role) -> None:
    """Run `work` as a stage's process. Signals only set `stopping`, so that none lands in the middle of a write."""
    lifeline = Lifeline()
    for number in ENDING_SIGNALS:
        signal.signal(number, lambda *_: lifeline.stopping.set())
    if role != "alone":
        log_to_stderr(logging.Formatter(f"{LOG_PREFIX}%(message)s"))
        faulthandler.enable()
        grace_s = GRACE_S if role == "vital" else 0
        threading.Thread(target=lifeline.follow_supervisor, args=[take_lifeline(), grace_s], daemon=True).start()
    if role == "expendable":
        threading.Thread(target=_exit_if_frozen, daemon=True).start()
    try:
        work(lifeline)
    except HoloflowError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1 if role == "alone" else USER_ERROR)  # HDF5 would crash in closing a file that it cannot write
