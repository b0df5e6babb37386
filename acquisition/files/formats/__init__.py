"""Opens one file by its ending, and turns each decoder's complaints into one line."""

import errno
import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from ....recording import SUFFIXES
from ....rig import HoloflowError, printable
from ..stack import Stack, Unreadable

Reader = Callable[[Path, str, ExitStack], Stack]  # of a path, the user's choice within it, and what closes it


def _reader(name: str, takes_choice: bool = False) -> Reader:
    """Import a reader only when it is used, since the decoders take over a second to load in all."""

    def read(path: Path, choice: str, opened: ExitStack) -> Stack:
        open_file = resolve_name(f"{__name__}.{name}")
        if choice and not takes_choice:
            raise HoloflowError(f"it has no parts to choose from: leave out :{choice}")
        return open_file(path, choice, opened) if takes_choice else open_file(path, opened)

    return read


IMAGES = {
    **dict.fromkeys((".tif", ".tiff"), _reader("tiff:open_tiff", takes_choice=True)),
    **dict.fromkeys((".png", ".bmp", ".jpg", ".jpeg", ".pgm"), _reader("image:open_image")),
    ".npy": _reader("image:open_npy"),
}
CAMERA_FILES = {
    ".cine": _reader("vendors:open_cine"),
    ".mraw": _reader("raw:open_mraw"),
    ".seq": _reader("vendors:open_seq"),
    ".nd2": _reader("vendors:open_nd2", takes_choice=True),
    ".raw": _reader("raw:open_raw", takes_choice=True),
}
VIDEOS = dict.fromkeys((".avi", ".mp4", ".mov", ".mkv"), _reader("video:open_video"))
DATASETS = {
    ".mat": _reader("datasets:open_mat", takes_choice=True),
    **dict.fromkeys((*SUFFIXES, ".hdf", ".nxs"), _reader("datasets:open_hdf5", takes_choice=True)),
}
KINDS = IMAGES, CAMERA_FILES, VIDEOS, DATASETS  # a folder's film is made of one of these
READERS = IMAGES | CAMERA_FILES | VIDEOS | DATASETS | dict.fromkeys((".cih", ".cihx"), CAMERA_FILES[".mraw"])


def open_stack(path: Path, choice: str, opened: ExitStack) -> Stack:
    """Open one file by its ending. It stays open until `opened` closes."""
    if path.suffix.lower() not in READERS:
        raise HoloflowError(
            f"Cannot read {path}: export it as a TIFF stack, with the camera's own program or Fiji's Bio-Formats. "
            f"holoflow reads {', '.join(READERS)} and folders"
        )
    with _reading(str(path)):
        if not path.stat().st_size:
            raise ValueError("it is empty")
        stack = READERS[path.suffix.lower()](path, choice, opened)

    def name(position: int) -> str:
        return f"frame {stack.numbers[position]} of {path}" if len(stack) > 1 else str(path)

    def read(position: int) -> np.ndarray:
        with _reading(name(position)):
            return stack.read(position)

    return replace(stack, read=read, name=name, files=stack.files | {path})


@contextmanager
def _reading(what: str) -> Iterator[None]:
    """tifffile only logs that a stack is cut short, so its log counts too."""
    logged: list[str] = []

    def collect(entry: logging.LogRecord) -> bool:
        if entry.levelno >= logging.ERROR:
            logged.append(f"it is damaged or cut short ({entry.getMessage()})")
        return False

    def line(cause: str) -> str:
        return printable(f"Cannot read {what}: {' '.join(cause.split())}")

    logging.getLogger("tifffile").addFilter(collect)
    try:
        yield
    except HoloflowError as error:
        raise HoloflowError(line(str(error)[:1].lower() + str(error)[1:])) from None
    except Exception as error:  # given damaged bytes, decoders raise every kind
        # A disk that has gone away must end the work, not lose every frame that is left.
        is_damage = not isinstance(error, OSError) or error.errno in (None, errno.EINVAL)
        cause = next(iter(logged), None) or getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise (Unreadable if is_damage else HoloflowError)(line(cause)) from None
    finally:
        logging.getLogger("tifffile").removeFilter(collect)
    if logged:
        raise Unreadable(line(logged[0]))
