"""Output files: none is ever overwritten, and none is left half written."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from ..rig import HoloflowError
from .schema import SUFFIXES, later_parts


def require_new(path: Path, suffixes: Collection[str] = ()) -> None:
    """Refuse an output that exists, cannot be written or has none of these endings, before work is spent on it."""
    if os.path.lexists(path):
        raise HoloflowError(f"{path} exists, and holoflow overwrites nothing: choose another name")
    if suffixes and path.suffix.lower() not in suffixes:
        raise HoloflowError(f"Cannot write {path}: the name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise HoloflowError(f"Cannot write {path}: there is no folder {path.parent}")
    with writing(path), _temporary_folder(path.parent):
        pass
    if path.suffix.lower() in suffixes and path.suffix.lower() in SUFFIXES:
        for later in later_parts(path):
            require_new(later)


@contextmanager
def new_file(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path to write a file or make a folder at. It is renamed to `path` once it is on the disk.

    `scratch` is where it lies meanwhile, and must be on the same disk.
    """
    require_new(path)
    with writing(path), _temporary_folder(scratch or path.parent) as folder:
        yield folder / path.name
        for each in folder.rglob("*"):
            _sync(each)
        for each in list(folder.iterdir()):  # a recording may have rolled on to further files
            if each.is_file():
                path.with_name(each.name).touch(exist_ok=False)  # the name may have been taken meanwhile
            each.replace(path.with_name(each.name))


def write_atomically(path: Path, content: bytes, scratch: Path | None = None) -> None:
    """Write or replace one of holoflow's own working files. After a kill or a power cut it is whole or as before."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _temporary_folder(scratch or path.parent) as folder:
            (temporary := folder / path.name).write_bytes(content)
            _sync(temporary)
            temporary.replace(path)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write into an error that names `path`."""
    try:
        yield
    except OSError as error:
        raise HoloflowError(f"Cannot write {path}: {error.strerror or error}") from None


@contextmanager
def _temporary_folder(parent: Path) -> Iterator[Path]:
    """Not `tempfile`'s: on Windows, files that are moved out of that stay closed to other users."""
    (folder := parent / f".holoflow-{uuid4().hex[:12]}").mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _sync(path: Path) -> None:
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
