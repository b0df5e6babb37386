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
IDLE_S = 0.1  # how long a request for a queue's next item is held before it gets an empty reply
RESEND_S = 10  # a network that breaks loses the request or the reply
PATIENCE_S = 2  # once a stage is abandoned, a peer that is quiet for this long is taken to be gone


class _Endpoint:
    def __init__(self, socket_type: int, endpoints: Endpoints, name: str, most_bytes: int = MESSAGE_BYTES) -> None:
        self.malformed = 0  # messages that were dropped
        self._most_bytes, is_server = most_bytes, socket_type in (zmq.REP, zmq.PUB)
        self._socket = socket = zmq.Context.instance().socket(socket_type)
        socket.linger, socket.hwm = 200 if socket_type == zmq.REP else 0, QUEUED_MESSAGES  # for the last reply
        socket.maxmsgsize = 256 * most_bytes if most_bytes < MESSAGE_BYTES else most_bytes  # this cuts the peer off
        socket.immediate = socket_type == zmq.REQ  # or a request that was given up would reach a restarted peer
        try:
            if endpoints.keys:
                secure(socket, endpoints.keys, is_server)
            if is_server:
                socket.bind(endpoints.urls[name])
            else:
                socket.connect(endpoints.urls[name].replace("//0.0.0.0:", "//127.0.0.1:"))
        except (zmq.ZMQError, HoloflowError) as error:
            socket.close()
            raise HoloflowError(f"Cannot open the socket {endpoints.urls[name]}: {error}") from None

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
        self, endpoints: Endpoints, name: str, handle: Callable[..., Sequence[Record]], most_bytes: int = REQUEST_BYTES
    ) -> None:
        super().__init__(zmq.REP, endpoints, name, most_bytes)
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
        """Serve from a thread of its own, and close the socket afterwards."""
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
    """Sends requests to the `Server` of this name, and outlasts that server's restarts."""

    def __init__(self, endpoints: Endpoints, name: str) -> None:
        super().__init__(zmq.REQ, endpoints, name)
        self._socket.req_relaxed = self._socket.req_correlate = True  # it may give one request up and make another

    def ask(self, *records: Record, give_up: Callable[[float], bool]) -> list[Record] | None:
        """Return the reply, or None if the peer dies or `give_up` is true of the seconds waited.

        A refusal raises `HoloflowError`.
        """
        start_s = time.monotonic()
        while not self._is_connected(TICK_S):
            if give_up(time.monotonic() - start_s):
                return None
        try:
            self._socket.send_multipart(encode(records), zmq.NOBLOCK, copy=False)
        except zmq.Again:
            return None
        while not self._has_message(TICK_S):
            if give_up(time.monotonic() - start_s) or not (self._is_connected(0) or self._has_message(0)):
                return None
        reply = self._receive()
        if isinstance(reply[0], Refusal):
            raise HoloflowError(reply[0].reason)
        return reply

    def follow(
        self, request: Callable[[int], Next], abandoned: threading.Event, on_wait: Callable[[], None] = lambda: None
    ) -> Iterator[list[Record]]:
        """Yield the items of a peer's `AcknowledgedQueue` until it ends, and an empty list whenever it is idle.

        Taking one list acknowledges the last. `on_wait` is called at each tick for which the peer is silent.
        """

        def give_up(waited_s: float) -> bool:
            on_wait()
            return waited_s > (PATIENCE_S if abandoned.is_set() else RESEND_S)

        after = 0
        while True:
            match self.ask(request(after), give_up=give_up):
                case [Next(after=after), *records]:
                    yield records
                case None if not abandoned.is_set():
                    yield []
                case None | [End()]:
                    return

    def _is_connected(self, wait_s: float) -> bool:
        return bool(self._socket.poll(round(1000 * wait_s), zmq.POLLOUT))


class Publisher(_Endpoint):
    """Sends records to all subscribers. Any thread may use it."""

    def __init__(self, endpoints: Endpoints) -> None:
        super().__init__(zmq.PUB, endpoints, "stream", REQUEST_BYTES)
        self._lock = threading.Lock()

    def send(self, *records: Record) -> None:
        """Send each record as a message of its own."""
        with self._lock:
            for record in records:
                self._socket.send_multipart(encode([record]), copy=False)


class Subscriber(_Endpoint):
    """Receives the published records whose kinds begin with one of `kinds`."""

    def __init__(self, endpoints: Endpoints, kinds: Sequence[str] = ("",)) -> None:
        super().__init__(zmq.SUB, endpoints, "stream")
        for kind in kinds:
            self._socket.subscribe(kind)

    def waiting(self, wait_s: float = 0) -> Iterator[Record]:
        """Yield the records that have arrived, up to a queue's worth, so that a fast stream cannot hold the caller."""
        for count in range(QUEUED_MESSAGES):
            if not self._has_message(0 if count else wait_s):
                return
            try:
                yield from self._receive()
            except MalformedError:
                continue
