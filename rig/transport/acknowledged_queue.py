"""A queue that another process takes its items from. An item stays until that process has acknowledged it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import islice

import numpy as np

from ..records.stream import Gap
from .protocol import End, Next
from .wire import Record

ITEM_BYTES = 1000  # about what an item takes beside its array


class AcknowledgedQueue:
    """Numbers its items, so that a taker that is restarted gets again whatever it had not dealt with."""

    def __init__(self) -> None:
        self.bytes = 0
        self.lost = 0  # frames, in the gaps that are waiting
        self.is_drained = False  # the taker has been told that there is no more
        self.lock = threading.Condition()
        self._items: deque[tuple[int, Record]] = deque()
        self._serial = time.monotonic_ns()  # above any that the taker has had from a queue that died with its process
        self._is_closed = False

    def put(self, record: Record, alone: bool = False) -> None:
        """Add an item. With `alone`, the items before it are dropped."""
        with self.lock:
            self.acknowledge(self._serial if alone else 0)
            self._serial += 1
            self._items.append((self._serial, record))
            self._count(record, 1)
            self.lock.notify_all()

    def close(self) -> None:
        """Say that no more items will come."""
        with self.lock:
            self._is_closed = True
            self.lock.notify_all()

    def acknowledge(self, serial: int) -> None:
        """Drop the items up to this number."""
        with self.lock:
            while self._items and self._items[0][0] <= serial:
                self._count(self._items.popleft()[1], -1)
            self.lock.notify_all()

    def take(self, after: int, wait_s: float = 0, most: int = 1) -> list[Record]:
        """Acknowledge the items up to `after`. Return the request that acknowledges the next ones, and then those."""
        with self.lock:
            self.acknowledge(after)
            self.lock.wait_for(lambda: self._items or self._is_closed, wait_s)
            if self._is_closed and not self._items:
                self.is_drained = True
                return [End()]
            items = list(islice(self._items, most))
            return [Next(items[-1][0] if items else after), *(record for _, record in items)]

    def wait_until(self, is_met: Callable[[], bool], wait_s: float) -> bool:
        """Return whether the queue meets a condition within `wait_s`."""
        with self.lock:
            return self.lock.wait_for(is_met, wait_s)

    def _count(self, record: Record, sign: int) -> None:
        arrays = (value for value in vars(record).values() if isinstance(value, np.ndarray))
        self.bytes += sign * (ITEM_BYTES + sum(array.nbytes for array in arrays))
        if isinstance(record, Gap) and record.is_loss:
            self.lost += sign * record.count
