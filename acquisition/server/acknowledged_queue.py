"""A queue that another process takes its items from. An item stays until that process has acknowledged it."""

import threading
from collections import deque
from collections.abc import Callable
from itertools import islice

from ...rig import Frame, Record
from ...rig.transport.protocol import End, Next

ITEM_BYTES = 1000  # about what an item takes beside its pixels


class AcknowledgedQueue:
    def __init__(self) -> None:
        self.bytes = 0
        self.is_drained = False  # the taker has been told that there is no more
        self._items: deque[tuple[int, Record]] = deque()
        self._serial, self._is_closed = 0, False
        self._changed = threading.Condition()

    def put(self, record: Record, alone: bool = False) -> None:
        """`alone` drops the items before it."""
        with self._changed:
            self._drop(self._serial if alone else 0)
            self._serial += 1
            self._items.append((self._serial, record))
            self.bytes += _size(record)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def take(self, after: int, wait_s: float = 0, most: int = 1) -> list[Record]:
        """The request that acknowledges this reply, and then the items."""
        with self._changed:
            self._drop(after)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._items or self._is_closed, wait_s)
            if self._is_closed and not self._items:
                self.is_drained = True
                return [End()]
            items = list(islice(self._items, most))
            return [Next(items[-1][0] if items else after), *(record for _, record in items)]

    def wait_until(self, is_met: Callable[[], bool], wait_s: float) -> bool:
        with self._changed:
            return self._changed.wait_for(is_met, wait_s)

    def _drop(self, upto: int) -> None:
        while self._items and self._items[0][0] <= upto:
            self.bytes -= _size(self._items.popleft()[1])


def _size(record: Record) -> int:
    return ITEM_BYTES + (record.pixels.nbytes if isinstance(record, Frame) else 0)
