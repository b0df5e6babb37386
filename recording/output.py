"""Output files: none is ever overwritten, and none is left half written."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..rig import HoloflowError


def require_new(path: Path, suffixes: Collection[str] = ()) -> None:
    """Refuse an output that cannot be written, before any work is spent on it."""
    if os.path.lexists(path):
        raise HoloflowError(f"{path} exists, and holoflow overwrites nothing: choose another name")
    if suffixes and path.suffix.lower() not in suffixes:
        raise HoloflowError(f"Cannot write {path}: the name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise HoloflowError(f"Cannot write {path}: there is no folder {path.parent}")


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the name `path` only once it is whole."""
    require_new(path)
    try:
        with TemporaryDirectory(prefix=".holoflow-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            path.touch(exist_ok=False)  # the name may have been taken meanwhile
            draft.replace(path)
    except OSError as error:
        raise HoloflowError(f"Cannot write {path}: {error.strerror or error}") from None
