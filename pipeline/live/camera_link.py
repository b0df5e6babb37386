"""The supervisor's line to the camera process. It has a thread of its own, so a frozen camera holds nothing up."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

from ...rig import Event, Record, Status
from ...rig.commands import Stop
from ...rig.transport import PATIENCE_S, RESEND_S, Client, Next

POLL_PERIOD_S = 0.1


class CameraLink:
    """Keeps the camera's latest status, and passes its events on."""

    def __init__(self, client: Client, over: threading.Event, on_event: Callable[[Event], None]) -> None:
        self._client, self._over, self._on_event = client, over, on_event
        self._status, self._heard_s = Status(), time.monotonic()
        self.must_stop = False

    @property
    def silent_s(self) -> float:
        """The time since the camera last answered."""
        return time.monotonic() - self._heard_s

    @property
    def has_stopped(self) -> bool:
        """Whether the camera has said that it takes no more frames."""
        return self._status.state in ("draining", "ended")

    @property
    def status(self) -> Status:
        """The camera's last word, with the state "silent" if that is old."""
        is_old = self.silent_s > PATIENCE_S and self._status.state != "ended"
        return replace(self._status, state="silent") if is_old else self._status

    def follow(self) -> None:
        """Ask the camera again and again, until the run is over."""
        after = 0
        while not self._over.is_set():
            if self.must_stop and not self.has_stopped:
                self._ask(Stop())
            match self._ask(Next(after)):
                case [Next(after=after), *events, Status() as status]:
                    for event in events:
                        assert isinstance(event, Event)
                        self._on_event(event)
                    self._status, self._heard_s = status, time.monotonic()
            self._over.wait(POLL_PERIOD_S)

    def _ask(self, request: Record) -> list[Record] | None:
        return self._client.ask(request, give_up=lambda waited_s: waited_s > RESEND_S or self._over.is_set())
