"""A study's folder. What is in it is never made again, which is how a study resumes."""

from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...rig import HoloflowError
from ...training.workspace import replace_file, write_figure, write_table

ShowProgress = Callable[
    [Iterable[Any], str, int], Iterable[Any]
]  # is shown slow steps, their description and their number


def unwatched(steps: Iterable[Any], description: str, total: int) -> Iterable[Any]:
    return steps


def kept_table(path: Path, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    if not path.exists():
        write_table(path, make())
    return _read(path, pd.read_csv)


def kept_array(path: Path, make: Callable[[], np.ndarray]) -> np.ndarray:
    if not path.exists():
        np.save(file := BytesIO(), make())
        replace_file(path, file.getvalue())
    return _read(path, np.load)


def keep_figure(path: Path, draw: Callable[[], Figure]) -> None:
    if not path.exists():
        write_figure(path, draw())


def _read(path: Path, read: Callable[[Path], Any]) -> Any:
    try:
        return read(path)
    except (OSError, ValueError, EOFError):
        raise HoloflowError(f"{path} is damaged: delete it, and it will be made again") from None
