"""Compiling the tracker's loops. With a thousand particles, an array operation costs more to call than to compute."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a function with Numba, once for each machine. Unlike those of the optics, it may be given NaN."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
