"""The pictures in one file or array, each read only when it is asked for."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import tifffile

from ..rig import HoloflowError
from .video import Video

MOST_CHANNELS = 4  # grey or colour, with or without alpha


@dataclass(frozen=True)
class Stack:
    length: int
    read: Callable[[int], np.ndarray]


def array_stack(array: np.ndarray) -> Stack:
    """One picture or several, grey or colour."""
    is_colour = array.ndim > 2 and array.shape[-1] <= MOST_CHANNELS
    pictures = array[None] if array.ndim - is_colour == 2 else array
    if pictures.ndim - is_colour != 3:
        raise HoloflowError(f"An array of shape {array.shape} is neither (rows, columns) nor (frames, rows, columns)")
    return Stack(len(pictures), pictures.__getitem__)


def _npy(path: Path, _: ExitStack) -> Stack:
    return array_stack(np.lib.format.open_memmap(path, mode="r"))


def _image(path: Path, _: ExitStack) -> Stack:
    try:
        return array_stack(imageio.imread(path.read_bytes(), plugin="pillow"))
    except OSError as error:
        raise error if error.errno else OSError("it is damaged, or not an image") from None


def _tiff(path: Path, opened: ExitStack) -> Stack:
    file = opened.enter_context(tifffile.TiffFile(path))
    if file.is_imagej and file.series[0].is_truncated:  # past 4 GB, ImageJ lists only the first page
        return array_stack(tifffile.memmap(path, mode="r"))
    if len(file.pages) == 1 and file.is_shaped:  # tifffile saves three or four frames as the colours of one page
        return array_stack(file.asarray())

    def read(position: int) -> np.ndarray:
        page = file.pages[position]
        return np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()

    return Stack(len(file.pages), read)


def _video(path: Path, opened: ExitStack) -> Stack:
    video = Video(path)
    opened.callback(video.close)
    return Stack(video.length, video.read)


IMAGES = dict.fromkeys((".tif", ".tiff"), _tiff) | dict.fromkeys((".png", ".bmp", ".jpg", ".jpeg", ".pgm"), _image)
IMAGES |= {".npy": _npy}
READERS = IMAGES | dict.fromkeys((".avi", ".mp4", ".mov", ".mkv"), _video)


def open_stack(path: Path, opened: ExitStack) -> Stack:
    """The file stays open until `opened` closes."""
    if path.suffix.lower() not in READERS:
        raise HoloflowError(f"Cannot read {path}: holoflow reads its own .h5 files, {', '.join(READERS)} and folders")
    with _reading(str(path)):
        stack = READERS[path.suffix.lower()](path, opened)

    def read(position: int) -> np.ndarray:
        with _reading(f"frame {position} of {path}" if stack.length > 1 else str(path)):
            return stack.read(position)

    return Stack(stack.length, read)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    """Turn a decoder's complaint into one line. tifffile only logs that a stack is cut short, so its log counts too."""
    problems: list[str] = []

    def collect(entry: logging.LogRecord) -> bool:
        if entry.levelno >= logging.ERROR:
            problems.append(f"it is damaged or cut short ({entry.getMessage()})")
        return False

    tifffile.logger().addFilter(collect)
    try:
        yield
    except Exception as error:  # given damaged bytes, decoders raise every kind
        problems.append(getattr(error, "strerror", None) or str(error) or type(error).__name__)
    finally:
        tifffile.logger().removeFilter(collect)
    if problems:
        raise HoloflowError(f"Cannot read {what}: {' '.join(problems[0].split())}")
