"""How many CPU cores this process may use."""

import os

SHARE = "HOLOFLOW_CORES"  # for a process that shares its machine with other workers

_granted = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_share = os.environ.get(SHARE, "")
CORES = min(_granted, (_share.isdecimal() and int(_share)) or _granted)


def core_limits(cores: int) -> dict[str, str]:
    """Return the environment that holds a new process, and its numerical libraries, to that many cores."""
    names = [SHARE, "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"]
    return dict.fromkeys(names, str(cores))
