"""Reading and writing in a second thread, beside the work that uses or makes the data."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(
    thread: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Work as `map` does, but in `thread`, which may run up to `ahead` items ahead of the results that are taken."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(thread.submit(function, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
