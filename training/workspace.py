"""The folder of a long job, which the same job can open again to resume."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from ..recording.output import writing
from ..rig import HoloflowError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SETTINGS, LOCK = "settings.json", ".lock"
VERSION = 1


@contextmanager
def workspace(folder: Path, settings: dict[str, Any]) -> Iterator[Path]:
    """Hold `folder`, which must be new, empty, or that of a job with the same `settings`."""
    wanted = json.dumps({"version": VERSION, **settings}, indent=1, default=str)
    record = folder / SETTINGS
    try:
        folder.mkdir(exist_ok=True)
        if not record.exists() and any(path.name not in (LOCK, f".{SETTINGS}") for path in folder.iterdir()):
            raise HoloflowError(f"{folder} holds other files, and holoflow overwrites nothing: choose another name")
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise HoloflowError(f"Another holoflow is at work in {folder}") from None
    except OSError as error:
        raise HoloflowError(f"Cannot write to the folder {folder}: {error.strerror}") from None
    with lock:
        if not record.exists():
            replace_file(record, wanted.encode())
        elif record.read_bytes() != wanted.encode():
            raise HoloflowError(f"{folder} holds a job with other settings (see {record}): choose another name")
        yield folder


def write_table(path: Path, table: "pd.DataFrame") -> None:
    replace_file(path, table.to_csv(index=False).encode())


def write_figure(path: Path, figure: "Figure") -> None:
    figure.savefig(picture := BytesIO(), format="png", dpi=100)
    replace_file(path, picture.getvalue())


def replace_file(path: Path, content: bytes) -> None:
    """In one step, so that a kill leaves either the old content or the new."""
    draft = path.with_name(f".{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
