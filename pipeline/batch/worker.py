"""A local worker's process. Its standard input brings the tasks, and closes however the command ends."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from ...rig.processes import take_lifeline
from .pipes import receive, send
from .workers import reply


def serve() -> None:
    """Answer tasks until the command closes the pipe."""
    tasks, answers = take_lifeline(), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    working = ThreadPoolExecutor(max_workers=1)  # this thread stays free to notice that the command has gone
    working.submit(import_module, "holoflow.pipeline.localiser")  # while another worker makes the first estimates
    try:
        while True:
            task, request = receive(tasks).decode(), receive(tasks)
            working.submit(lambda task, request: send(answers, reply(task, request)), task, request)
    finally:
        os._exit(0)


if __name__ == "__main__":
    serve()
