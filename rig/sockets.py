"""The two ways in which records travel over ZeroMQ. The sender always binds.

A `Delivery` goes to one `Inbox`, which acknowledges each record once it is dealt with, so none is lost unseen.
A `Publisher` serves any number of `Subscriber`s and waits for none, so a slow one misses records.
"""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import zmq

from .errors import HoloflowError
from .reports import End
from .wire import Record, decode, encode

PATIENCE_MS = 1000  # once abandoned, a peer that is quiet for this long is taken to be gone
PUBLISHED_BACKLOG = 32  # messages held for a slow subscriber


class _Endpoint:
    def __init__(self, socket_type: int) -> None:
        self._socket = zmq.Context.instance().socket(socket_type)
        self._socket.linger = 0
        self._socket.hwm = PUBLISHED_BACKLOG

    def _bind(self, address: str) -> None:
        try:
            self._socket.bind(address)
        except zmq.ZMQError as error:
            self._socket.close()
            raise HoloflowError(f"Cannot open the socket {address}: {error}") from None

    def _ready(self, event: int, abandoned: threading.Event) -> bool:
        """Wait until the socket can send or receive. False if its peer is given up."""
        while True:
            last_try = abandoned.is_set()
            if self._socket.poll(PATIENCE_MS, event):
                return True
            if last_try:
                return False

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Delivery(_Endpoint):
    """Sends from a thread of its own, and holds up to `backlog` sends that are not yet acknowledged."""

    def __init__(self, address: str, abandoned: threading.Event, backlog: int = 64) -> None:
        super().__init__(zmq.REQ)
        self._bind(address)
        self._abandoned, self._backlog = abandoned, backlog
        self._courier = ThreadPoolExecutor(max_workers=1)
        self._unacknowledged: deque[Future[None]] = deque()
        self._peer_is_there = True

    def wait_for_inbox(self) -> None:
        self._courier.submit(self._ready, zmq.POLLOUT, self._abandoned).result()

    def send(self, *records: Record) -> None:
        """Queue the records, and wait while the backlog is full."""
        self._unacknowledged.append(self._courier.submit(self._deliver, records))
        while self._unacknowledged and (len(self._unacknowledged) > self._backlog or self._unacknowledged[0].done()):
            self._unacknowledged.popleft().result()

    def replace(self, *records: Record) -> None:
        """Queue the records in place of any that have not left yet."""
        self._unacknowledged = deque(sending for sending in self._unacknowledged if not sending.cancel())
        self.send(*records)

    def flush(self) -> None:
        while self._unacknowledged:
            self._unacknowledged.popleft().result()

    def __exit__(self, error_type: object = None, *_: object) -> None:
        if error_type:  # the supervisor learns of a failure from this stage's exit, so that must not wait for ever
            self._abandoned.set()
        self.close()

    def close(self) -> None:
        self.send(End())
        self.flush()
        self._courier.shutdown()
        super().close()

    def _deliver(self, records: tuple[Record, ...]) -> None:
        for record in records:
            self._peer_is_there = self._peer_is_there and self._exchange(record)

    def _exchange(self, record: Record) -> bool:
        if not self._ready(zmq.POLLOUT, self._abandoned):
            return False
        self._socket.send_multipart(encode(record))
        if not self._ready(zmq.POLLIN, self._abandoned):
            return False
        self._socket.recv()
        return True


class Inbox(_Endpoint):
    """Iterates over what is delivered from `addresses`, until every sender has ended."""

    def __init__(self, addresses: list[str], abandoned: threading.Event) -> None:
        super().__init__(zmq.REP)
        self._socket.linger = PATIENCE_MS  # for the last acknowledgement
        self._abandoned, self._senders = abandoned, len(addresses)
        for address in addresses:
            self._socket.connect(address)

    def __iter__(self) -> Iterator[Record]:
        while self._senders and self._ready(zmq.POLLIN, self._abandoned):
            record = decode(self._socket.recv_multipart())
            if isinstance(record, End):
                self._senders -= 1
            else:
                yield record
            self._socket.send(b"")


class Publisher(_Endpoint):
    def __init__(self, address: str) -> None:
        super().__init__(zmq.PUB)
        self._bind(address)

    def send(self, *records: Record) -> None:
        for record in records:
            self._socket.send_multipart(encode(record))


class Subscriber(_Endpoint):
    def __init__(self, address: str) -> None:
        super().__init__(zmq.SUB)
        self._socket.subscribe(b"")
        self._socket.connect(address)

    def waiting(self) -> Iterator[Record]:
        """The records that have arrived, up to a backlog's worth, so that a fast stream cannot hold the caller."""
        for _ in range(PUBLISHED_BACKLOG):
            if not self._socket.poll(0):
                return
            yield decode(self._socket.recv_multipart())
