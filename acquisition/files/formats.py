"""Opens one file by its ending, and turns each decoder's complaints into one line."""

import errno
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, UnidentifiedImageError

from ...recording import SUFFIXES
from ...rig import HoloflowError
from ...rig.records.stream import printable
from .datasets import open_hdf5, open_mat
from .stack import MOST_PIXELS, Stack, Unreadable, array_stack, check_picture
from .tiff import open_tiff
from .video import open_video


def _open_npy(path: Path, _: ExitStack) -> Stack:
    def mapped() -> Stack:  # afresh for each frame, since a map holds on to all that has been read through it
        return array_stack(np.lib.format.open_memmap(path, mode="r"))

    return Stack(mapped().numbers, lambda position: mapped().read(position))


def _open_image(path: Path, opened: ExitStack) -> Stack:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our own limit follows
            image = opened.enter_context(Image.open(path, formats=["PNG", "BMP", "JPEG", "PPM", "TIFF"]))
    except UnidentifiedImageError:
        raise ValueError("it is damaged, or not an image") from None
    except Image.DecompressionBombError:
        raise ValueError(f"its frame is past the limit of {MOST_PIXELS // 10**6} million pixels") from None
    check_picture((image.height, image.width))

    def read(_: int) -> np.ndarray:
        if image.format == "PNG" and image.mode in ("RGB", "RGBA"):  # Pillow would keep only 8 of 16 bits
            return imagecodecs.png_decode(path.read_bytes())
        return np.asarray(image.convert("RGBA") if image.mode in ("P", "PA", "CMYK", "YCbCr") else image)

    return Stack(range(1), read)


def _whole(open_file: Callable[[Path, ExitStack], Stack]) -> Callable[[Path, str, ExitStack], Stack]:
    def with_no_choice(path: Path, choice: str, opened: ExitStack) -> Stack:
        if choice:
            raise HoloflowError(f"it has no parts to choose from: leave out :{choice}")
        return open_file(path, opened)

    return with_no_choice


IMAGES = {
    **dict.fromkeys((".tif", ".tiff"), open_tiff),
    **dict.fromkeys((".png", ".bmp", ".jpg", ".jpeg", ".pgm"), _whole(_open_image)),
    ".npy": _whole(_open_npy),
}
VIDEOS = dict.fromkeys((".avi", ".mp4", ".mov", ".mkv"), _whole(open_video))
DATASETS = {".mat": open_mat, **dict.fromkeys((*SUFFIXES, ".hdf", ".nxs"), open_hdf5)}
READERS = IMAGES | VIDEOS | DATASETS


def split_choice(name: str | os.PathLike[str]) -> tuple[Path, str]:
    """`scan.h5:/camera` is the file `scan.h5` and the choice `/camera`, unless a file has that very name."""
    text = os.fspath(name)
    for cut in [len(text), *(at for at in reversed(range(1, len(text))) if text[at] == ":")]:
        if os.path.lexists(text[:cut]):
            return Path(text[:cut]), text[cut + 1 :]
    raise HoloflowError(f"There is no file or folder {text}")


def open_stack(path: Path, choice: str, opened: ExitStack) -> Stack:
    """The file stays open until `opened` closes."""
    if path.suffix.lower() not in READERS:
        raise HoloflowError(f"Cannot read {path}: holoflow reads {', '.join(READERS)} and folders")
    with _reading(str(path)):
        if not path.stat().st_size:
            raise ValueError("it is empty")
        stack = READERS[path.suffix.lower()](path, choice, opened)

    def name(position: int) -> str:
        return f"frame {stack.numbers[position]} of {path}" if len(stack) > 1 else str(path)

    def read(position: int) -> np.ndarray:
        with _reading(name(position)):
            return stack.read(position)

    return replace(stack, read=read, name=name)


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

    tifffile.logger().addFilter(collect)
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
        tifffile.logger().removeFilter(collect)
    if logged:
        raise Unreadable(line(logged[0]))
