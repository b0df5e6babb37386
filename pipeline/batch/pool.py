"""The choice among no workers, local processes and a Dask cluster."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from ...rig import HoloflowError
from .cluster import join_cluster
from .local import LocalWorkers, visible_gpus
from .workers import Workers

SHARED_GPU = (
    "{} workers share {} GPU{}. Processes take turns on a GPU, so only the work on the host runs side by side, and "
    "each chunk repeats the set-up and 16 frames. Expect a gain only where decoding or a long job sets the pace."
)


def open_workers(
    count: int | None, scheduler: str | None, device: str, tell: Callable[[str], None]
) -> AbstractContextManager[Workers | None]:
    """Start `count` local processes or join the cluster at `scheduler`. With neither, the context gives None."""
    if count and scheduler is not None:
        raise HoloflowError("Give --workers or --scheduler, not both: a cluster has workers of its own")
    if scheduler is not None:
        return join_cluster(scheduler, tell)
    if not count:
        return nullcontext()
    gpus = visible_gpus(device)
    if 0 < len(gpus) < count:
        tell(SHARED_GPU.format(count, len(gpus), "s" if len(gpus) > 1 else ""))
    return LocalWorkers(count, gpus)
