"""A run or a camera, as another program sees it."""

from collections.abc import Iterator
from pathlib import Path

from .commands import Command, Report
from .errors import HoloflowError
from .records.reports import Status
from .transport.endpoints import Endpoints
from .transport.sockets import RESEND_S, Client, Subscriber
from .transport.wire import Record, decode, encode

QUIET_S = 2  # with no message for this long, a subscriber asks whether anybody is still there


class Connection:
    """Watches and controls a run or a camera.

    `where` is the folder or the network address that the run printed. A network address needs `keys`.
    """

    def __init__(self, where: str | Path, keys: str | Path | None = None, timeout_s: float = RESEND_S) -> None:
        self.endpoints = Endpoints.find(where, Path(keys) if keys else None)
        self._where, self._timeout_s = where, timeout_s

    def ask(self, command: Command) -> list[Record]:
        """Return the reply, once the command is carried out. A refusal or a silence raises `HoloflowError`."""
        decode(encode([command]))  # a bad value is the caller's error, and need not travel
        if reply := self._try(command):
            return reply
        raise HoloflowError(f"No answer from {self._where}: check that it is running, and with the same keys")

    def status(self) -> Status:
        """Return the run's present health figures."""
        return next(record for record in self.ask(Report()) if isinstance(record, Status))

    def records(self, *kinds: str) -> Iterator[Record]:
        """Yield what is published of these kinds, or of all, until the run ends."""
        with Subscriber(self.endpoints, kinds or [""]) as subscriber:
            self.ask(Report())
            while (records := list(subscriber.waiting(QUIET_S))) or self._try(Report()):
                yield from records

    def _try(self, command: Command) -> list[Record] | None:
        with Client(self.endpoints, "control") as client:
            return client.ask(command, give_up=lambda waited_s: waited_s > self._timeout_s)
