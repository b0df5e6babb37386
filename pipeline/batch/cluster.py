"""The workers of a Dask cluster that is already running. Dask itself gives a lost worker's task to another."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any

from ...rig import HoloflowError
from ...rig.extras import needs_extra
from .workers import REFUSAL, Workers, reply

CONNECT_S = 5


class _Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    @property
    def count(self) -> int:
        """Asked each time, since workers come and go. With none, a few waiting tasks make an adaptive cluster grow."""
        try:
            return max(1, sum(self._client.nthreads().values()))
        except (OSError, RuntimeError, AttributeError) as error:  # a client that has closed has no scheduler
            raise self._lost(error) from None

    def submit(self, task: str, request: bytes) -> Future[bytes]:
        name, refusal = f"{reply.__module__}:{reply.__name__}", REFUSAL

        def holoflow(task: str, request: bytes) -> bytes:
            """It travels by value, so the scheduler needs no holoflow, and a worker that lacks it can say so."""
            try:
                return resolve_name(name)(task, request)
            except ImportError as error:
                return refusal + f"A worker cannot import holoflow ({error}): install it on every worker".encode()

        def settle(done: Any) -> None:
            try:
                answer.set_result(done.result())
            except BaseException as error:  # Dask cancels a task whose scheduler has gone
                answer.set_exception(self._lost(error))

        answer = Future[bytes]()
        try:
            self._client.submit(holoflow, task, request, pure=False).add_done_callback(settle)
        except Exception as error:  # Dask gives a closed client's refusal no kind of its own
            raise self._lost(error) from None
        return answer

    def _lost(self, error: BaseException) -> HoloflowError:
        if type(error).__name__ == "KilledWorker":
            return HoloflowError("One chunk has ended several of the cluster's workers, perhaps for want of memory")
        return HoloflowError(f"The scheduler at {self._address} has stopped answering, or has cancelled the job")


@contextmanager
def join_cluster(address: str, tell: Callable[[str], None]) -> Iterator[Workers]:
    """Connect to the Dask scheduler at `address`."""
    with needs_extra("cluster", "--scheduler"):
        import dask.config
        from distributed import Client, Security, rpc

    async def greet() -> None:
        """A client would wait for ever on a port that accepts the connection and then says nothing."""
        async with rpc(address, connection_args=Security().get_connection_args("client")) as scheduler:
            await scheduler.ncores()

    for name in ("distributed", "distributed.client"):  # they log a traceback for each error that is also raised
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with ExitStack() as opened:
        # Each request carries a background, which on a large sensor Dask would warn of.
        opened.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}))
        try:
            if not address.strip():  # Dask would start a cluster of its own
                raise ValueError("no address")
            asyncio.run(asyncio.wait_for(greet(), CONNECT_S))
            client = opened.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = "it does not answer" if isinstance(error, OSError) else str(error).partition("\n")[0]
            raise HoloflowError(f"Cannot use the Dask scheduler at {address!r}: {cause}") from None
        if not client.nthreads():
            tell("The cluster has no workers yet. Waiting for one.")
        yield _Cluster(client, address)
