"""The window's tie to a run. Nothing here waits for the run, so a run that hangs never freezes the window."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from ..rig import HoloflowError, Record
from ..rig.client import Connection
from ..rig.commands import Command, Refusal
from ..rig.transport import Subscriber

RENEWED = ("frame", "particles", "setup", "status")  # the kinds of record of which only the newest is needed
LONGEST_DRAIN_S = 0.1  # a stream that is faster than it can be read must not keep the window from drawing


def drain(subscriber: Subscriber) -> Iterator[Record]:
    """Yield all that has arrived, so that what is drawn next is the newest."""
    until_s = time.monotonic() + LONGEST_DRAIN_S
    while time.monotonic() < until_s and (records := list(subscriber.waiting())):
        yield from records


class Link:
    """Subscribes to a run, and sends it commands from another thread."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # A window that lags misses what overflows a queue. Events have their own, so that frames cannot push them out.
        self._subscribers = [Subscriber(connection.endpoints, kinds) for kinds in (["event"], RENEWED)]
        self._sender = ThreadPoolExecutor(max_workers=1)
        self._replies: deque[Future[list[Record]]] = deque()

    @property
    def is_asking(self) -> bool:
        """Whether a command awaits its reply."""
        return bool(self._replies)

    def ask(self, command: Command) -> None:
        """Send a command. Its reply comes among the records, and a failure as a `Refusal`."""
        self._replies.append(self._sender.submit(self._connection.ask, command))

    def records(self) -> Iterator[Record]:
        """Yield the replies and the published records that have come."""
        while self._replies and self._replies[0].done():
            try:
                yield from self._replies.popleft().result()
            except HoloflowError as error:
                yield Refusal(str(error))
        for subscriber in self._subscribers:
            yield from drain(subscriber)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sender.shutdown(wait=False, cancel_futures=True)
        for subscriber in self._subscribers:
            subscriber.close()
