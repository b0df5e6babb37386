"""The two ways in which records travel over ZeroMQ.

A `Client` asks a `Server` and gets a reply, so nothing is lost unseen.
A `Publisher` serves any number of `Subscriber`s and waits for none, so a slow one misses records.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import zmq
from typing_extensions import Self

from ..commands import Refusal
from ..errors import HoloflowError
from .endpoints import Endpoints
from .keys import secure
from .protocol import End, Next
from .wire import MalformedError, Record, decode, encode

TICK_S = 0.05  # the longest that any wait goes without looking up
QUEUED_MESSAGES = 16  # for each peer
REQUEST_BYTES = 2**16
MESSAGE_BYTES = 2**29  # a float32 background of the largest sensors fits
RESEND_S = 10  # a network that breaks loses the request or the reply
PATIENCE_S = 2  # once a stage is abandoned, a peer that is quiet for this long is taken to be gone


class _Endpoint:
    def __init__(self, socket_type: int, site: Endpoints, name: str, most_bytes: int = MESSAGE_BYTES) -> None:
        self.malformed = 0  # messages that were dropped
        self._most_bytes, is_server = most_bytes, socket_type in (zmq.REP, zmq.PUB)
        self._socket = socket = zmq.Context.instance().socket(socket_type)
        socket.linger, socket.hwm = 200 if socket_type == zmq.REP else 0, QUEUED_MESSAGES  # for the last reply
        socket.maxmsgsize = 256 * most_bytes if most_bytes < MESSAGE_BYTES else most_bytes  # this cuts the peer off
        try:
            if site.keys:
                secure(socket, site.keys, is_server)
            if is_server:
                socket.bind(site.urls[name])
            else:
                socket.connect(site.urls[name].replace("//0.0.0.0:", "//127.0.0.1:"))
        except (zmq.ZMQError, HoloflowError) as error:
            socket.close()
            raise HoloflowError(f"Cannot open the socket {site.urls[name]}: {error}") from None

    def _has_message(self, wait_s: float) -> bool:
        return bool(self._socket.poll(round(1000 * wait_s)))

    def _receive(self) -> list[Record]:
        parts = self._socket.recv_multipart()
        try:
            if sum(map(len, parts)) > self._most_bytes:
                raise MalformedError(f"A message here may have {self._most_bytes} bytes at most")
            return decode(parts)
        except MalformedError:
            self.malformed += 1
            raise

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Server(_Endpoint):
    """Replies with what `handle` returns. A `HoloflowError`, or a malformed request, becomes a `Refusal`."""

    def __init__(
        self, site: Endpoints, name: str, handle: Callable[..., Sequence[Record]], most_bytes: int = REQUEST_BYTES
    ) -> None:
        super().__init__(zmq.REP, site, name, most_bytes)
        self._handle = handle

    def serve(self, wait_s: float = TICK_S) -> None:
        """Answer one request, if it comes in time."""
        if self._has_message(wait_s):
            try:
                reply = self._handle(*self._receive())
            except HoloflowError as error:
                reply = [Refusal(str(error))]
            self._socket.send_multipart(encode(reply), copy=False)  # the parts are bytes of our own

    @contextmanager
    def in_background(self) -> Iterator[Self]:
        done = threading.Event()

        def serve() -> None:
            while not done.is_set():
                self.serve()

        with self:
            thread = threading.Thread(target=serve)
            thread.start()
            try:
                yield self
            finally:
                done.set()
                thread.join()


class Client(_Endpoint):
    def __init__(self, site: Endpoints, name: str) -> None:
        super().__init__(zmq.REQ, site, name)
        self._socket.req_relaxed = self._socket.req_correlate = True  # it may give one request up and make another

    def ask(self, *records: Record, give_up: Callable[[float], bool]) -> list[Record] | None:
        """The reply, or None once `give_up` is true of the seconds waited. A refusal raises `HoloflowError`."""
        start_s = time.monotonic()
        for event in (zmq.POLLOUT, zmq.POLLIN):
            while not self._socket.poll(round(1000 * TICK_S), event):
                if give_up(time.monotonic() - start_s):
                    return None
            if event == zmq.POLLOUT:
                self._socket.send_multipart(encode(records), copy=False)
        reply = self._receive()
        if isinstance(reply[0], Refusal):
            raise HoloflowError(reply[0].reason)
        return reply

    def follow(self, request: Callable[[int], Next], abandoned: threading.Event) -> Iterator[list[Record]]:
        """A feed's items until it ends, and an empty list whenever it is idle. Taking one acknowledges the last."""
        after = 0
        while True:
            reply = self.ask(request(after), give_up=lambda s: s > (PATIENCE_S if abandoned.is_set() else RESEND_S))
            match reply:
                case [Next(after=after), *records]:
                    yield records
                case None if not abandoned.is_set():
                    yield []
                case None | [End()]:
                    return


class Publisher(_Endpoint):
    """Any thread may send."""

    def __init__(self, site: Endpoints) -> None:
        super().__init__(zmq.PUB, site, "stream", REQUEST_BYTES)
        self._lock = threading.Lock()

    def send(self, *records: Record) -> None:
        with self._lock:
            for record in records:
                self._socket.send_multipart(encode([record]), copy=False)


class Subscriber(_Endpoint):
    def __init__(self, site: Endpoints, kinds: Sequence[str] = ("",)) -> None:
        super().__init__(zmq.SUB, site, "stream")
        for kind in kinds:
            self._socket.subscribe(kind)

    def waiting(self, wait_s: float = 0) -> Iterator[Record]:
        """The records that have arrived, up to a queue's worth, so that a fast stream cannot hold the caller."""
        for count in range(QUEUED_MESSAGES):
            if not self._has_message(0 if count else wait_s):
                return
            try:
                yield from self._receive()
            except MalformedError:
                continue
