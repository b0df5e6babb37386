"""A study's folder. What is in it is never made again, which is how a study resumes."""

from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ...rig import HoloflowError
from ..workspace import replace_file

Watch = Callable[[Iterable[Any], str, int], Iterable[Any]]  # is shown slow steps, their description and their number


def unwatched(steps: Iterable[Any], description: str, total: int) -> Iterable[Any]:
    return steps


def kept_table(path: Path, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    _keep(path, lambda file: make().to_csv(file, index=False))
    return _read(path, pd.read_csv)


def kept_array(path: Path, make: Callable[[], np.ndarray]) -> np.ndarray:
    _keep(path, lambda file: np.save(file, make()))
    return _read(path, np.load)


def keep_figure(path: Path, draw: Callable[[], Figure]) -> None:
    _keep(path, lambda file: draw().savefig(file, dpi=100))


def _keep(path: Path, write: Callable[[BytesIO], object]) -> None:
    if not path.exists():
        write(file := BytesIO())
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, file.getvalue())


def _read(path: Path, read: Callable[[Path], Any]) -> Any:
    try:
        return read(path)
    except (OSError, ValueError, EOFError):
        raise HoloflowError(f"{path} is damaged: delete it, and it will be made again") from None
