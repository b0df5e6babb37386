"""Makes `time.time` and `time.monotonic` tick 64 times a second, as they do on Windows before Python 3.13.

Dask there reads the clock until five readings agree. Wine's clock is too fine for that, and Dask would loop for ever.
"""

import time

TICKS_HZ = 64


def _coarse(clock):
    return lambda: int(TICKS_HZ * clock()) / TICKS_HZ


time.time, time.monotonic = _coarse(time.time), _coarse(time.monotonic)
