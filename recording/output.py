"""Output files: none is ever overwritten, and none is left half written."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from ..rig import HoloflowError
from .schema import SUFFIXES, later_parts


def require_new(path: Path, suffixes: Collection[str] = ()) -> None:
    """Refuse an output that cannot be written, before any work is spent on it."""
    if os.path.lexists(path):
        raise HoloflowError(f"{path} exists, and holoflow overwrites nothing: choose another name")
    if suffixes and path.suffix.lower() not in suffixes:
        raise HoloflowError(f"Cannot write {path}: the name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise HoloflowError(f"Cannot write {path}: there is no folder {path.parent}")
    with writing(path):
        TemporaryFile(dir=path.parent).close()
    if path.suffix.lower() in suffixes and path.suffix.lower() in SUFFIXES:
        for later in later_parts(path):
            require_new(later)


@contextmanager
def new_file(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """A draft to write to, which takes the name `path` only once it is whole. `scratch` must be on the same disk."""
    require_new(path)
    with writing(path), TemporaryDirectory(prefix=".holoflow-", dir=scratch or path.parent) as folder:
        yield Path(folder, path.name)
        for draft in list(Path(folder).iterdir()):  # a recording may have rolled on to further files
            path.with_name(draft.name).touch(exist_ok=False)  # the name may have been taken meanwhile
            draft.replace(path.with_name(draft.name))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HoloflowError(f"Cannot write {path}: {error.strerror or error}") from None
