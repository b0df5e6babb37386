"""A study's folder. What is in it is never made again, which is how a study resumes."""

from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...recording import write_atomically
from ...rig import HoloflowError
from ...training import write_figure, write_table

# It is given slow steps, their description and their number, and passes the steps on.
ShowProgress = Callable[[Iterable[Any], str, int], Iterable[Any]]


def unwatched(steps: Iterable[Any], description: str, total: int) -> Iterable[Any]:
    """Show no progress."""
    return steps


def cached_table(path: Path, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """Read a CSV table, after making it if it is not there."""
    if not path.exists():
        write_table(path, make())
    return _read(path, pd.read_csv)


def cached_array(path: Path, make: Callable[[], np.ndarray]) -> np.ndarray:
    """Read a NumPy array, after making it if it is not there."""
    if not path.exists():
        np.save(file := BytesIO(), make())
        write_atomically(path, file.getvalue())
    return _read(path, np.load)


def cached_figure(path: Path, draw: Callable[[], Figure]) -> None:
    """Draw a figure unless its file is there."""
    if not path.exists():
        write_figure(path, draw())


def _read(path: Path, read: Callable[[Path], Any]) -> Any:
    try:
        return read(path)
    except (OSError, ValueError, EOFError):
        raise HoloflowError(f"{path} is damaged: delete it, and it will be made again") from None
