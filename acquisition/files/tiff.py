"""TIFF files: plain pages, ImageJ and OME hyperstacks, and OME sets of several files."""

import html
import math
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

from ...rig import HoloflowError
from .stack import Stack, array_stack, check_picture

SECONDS = {"h": 3600, "hr": 3600, "min": 60, "s": 1, "sec": 1, "ms": 1e-3, "msec": 1e-3, "µs": 1e-6, "ns": 1e-9}
JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
SERIES = "P"  # OME keeps each stage position as a series of its own


def open_tiff(path: Path, choice: str, opened: ExitStack) -> Stack:
    file: Any = opened.enter_context(TiffFile(path))
    if not (count := len(file.pages)):
        raise ValueError("it is damaged or cut short")
    first = file.pages.first
    check_picture((first.imagelength, first.imagewidth, first.samplesperpixel * first.imagedepth))
    has_axes = file.is_ome or file.is_imagej or (file.is_shaped and _has_own_axes(file.series[0]))
    # A series is generic when the metadata do not fit the pages.
    if has_axes and not _is_renamed_part(file, path) and file.series[0].kind != "generic":
        return _hyperstack(file, choice)
    if choice:
        raise HoloflowError(f"it has no channels, slices or positions to choose from: leave out :{choice}")
    if count == 1 and file.is_shaped and first.axes != "YXS" and first.ndim > 2:
        return array_stack(file.asarray())  # tifffile saves three or four frames as the colours of one page
    pages: Any = range(count)
    if file.pages[-1].is_reduced or first.is_reduced:  # thumbnails
        pages = [at for at in pages if not file.pages[at].is_reduced] or pages
    return Stack(range(len(pages)), lambda at: _page(file.pages[pages[at]]))


def _has_own_axes(series: Any) -> bool:
    return series.ndim - series.keyframe.ndim > 1 or series.is_truncated


def _is_renamed_part(file: Any, path: Path) -> bool:
    """It can no longer find the rest of its OME set, whose frames would all count as lost in each of the files."""
    named = set(map(html.unescape, re.findall(r'<UUID FileName="([^"]*)"', file.ome_metadata or "")))
    return len(named) > 1 and path.name not in named


def _hyperstack(file: Any, choice: str) -> Stack:
    if not re.fullmatch(r"([a-z]\d+)*", choice.lower()):
        raise HoloflowError(f"{choice} is not a choice of channel, slice or position, such as c1 or z2c1")
    chosen = {axis: int(number) - 1 for axis, number in re.findall(r"([A-Z])(\d+)", choice.upper())}
    index = _choose(SERIES, len(file.series) if file.is_ome else 1, chosen, choice)
    series = file.series[index]
    read = _plane_reader(file, series)
    sizes = list(zip(series.axes, series.shape, strict=True))[: series.ndim - series.keyframe.ndim]
    axes = "".join(axis for axis, _ in sizes)
    along = next((axes.index(axis) for axis in "TZ" if axis in axes and axis not in chosen), 0)
    place = [np.arange(n) if at == along else _choose(axis, n, chosen, choice) for at, (axis, n) in enumerate(sizes)]
    if chosen:
        raise HoloflowError(f"it has no axis {next(iter(chosen)).lower()} to choose from")
    planes = np.atleast_1d(np.ravel_multi_index(place, [n for _, n in sizes]) if sizes else 0)
    stack = Stack(range(len(planes)), lambda at: read(int(planes[at])))
    if not file.is_ome:
        stated = file.imagej_metadata or {}
        return replace(stack, interval_s=stated.get("finterval", 0) * SECONDS.get(stated.get("tunit", "sec"), 0))
    fixed = {axis: int(at) for axis, at in zip(axes, place, strict=True) if np.ndim(at) == 0}
    times_s, interval_s = _ome_times(file.ome_metadata, index, axes[along : along + 1], fixed, len(planes))
    files = frozenset(Path(page.parent.filehandle.path) for each in file.series for page in each if page)
    return replace(stack, times_s=times_s, interval_s=interval_s, files=files)


def _choose(axis: str, size: int, chosen: dict[str, int], choice: str) -> int:
    """Takes the axis out of `chosen`."""
    if 0 <= (index := chosen.pop(axis, 0 if size == 1 else -1)) < size:
        return index
    what = {"C": "channels", "Z": "slices", SERIES: "positions"}.get(axis, "planes")
    lead = re.sub(rf"{axis}\d+", "", choice, flags=re.IGNORECASE) + axis.lower()
    raise HoloflowError(
        f"it has {size} {what} for each frame: choose one by ending its name in :{lead}1 to :{lead}{size}"
    )


def _plane_reader(file: Any, series: Any) -> Callable[[int], np.ndarray]:
    if not series.is_truncated:
        return lambda plane: _page(series[plane])
    page = series.keyframe  # past 4 GB, ImageJ lists only the first page, and the others follow its pixels
    if series.dataoffset + series.nbytes > file.filehandle.size:
        raise ValueError("it is cut short")

    def read(plane: int) -> np.ndarray:
        file.filehandle.seek(series.dataoffset + plane * page.nbytes)
        return _light(file.filehandle.read_array(file.byteorder + page.dtype.char, page.size).reshape(page.shape), page)

    return read


def _ome_times(xml: str, image: int, along: str, at: dict[str, int], count: int) -> tuple[np.ndarray | None, float]:
    """The stamps of the planes that lie `along` one axis and `at` one place on the others, and the stated interval."""
    pixels = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[image : image + 1]
    if not pixels:  # the metadata are in a companion file
        return None, 0

    def seconds(element: ElementTree.Element, name: str) -> float:
        return float(element.get(name, "nan")) * SECONDS.get(element.get(f"{name}Unit", "s"), math.nan)

    interval_s = float(np.nan_to_num(seconds(pixels[0], "TimeIncrement")))
    stamps_s = {
        int(plane.get(f"The{along}", 0)): seconds(plane, "DeltaT")
        for plane in pixels[0].iterfind("{*}Plane")
        if all(int(plane.get(f"The{axis}", 0)) == index for axis, index in at.items())
    }
    return np.array([stamps_s.get(frame, math.nan) for frame in range(count)]), interval_s


def _page(page: Any) -> np.ndarray:
    if page is None:
        raise ValueError("the file of its OME set that holds it is missing or unfinished")
    layout, handle = page.keyframe, page.parent.filehandle
    check_picture((layout.imagelength, layout.imagewidth, layout.samplesperpixel * layout.imagedepth))
    with ExitStack() as reopened:
        if handle.closed:  # as the other files of an OME set are
            handle.open()
            reopened.callback(handle.close)
        return _light(page.asarray(), layout)


def _light(stored: np.ndarray, page: Any) -> np.ndarray:
    """Values that rise with the light, with any colours last."""
    pixels = np.moveaxis(stored, 0, -1) if page.axes == "SYX" else stored
    white = 2**page.bitspersample - 1
    match page.photometric:
        case PHOTOMETRIC.MINISWHITE if pixels.dtype.kind == "u":
            return white - pixels
        case PHOTOMETRIC.PALETTE:
            return _through_palette(pixels, page)
        case PHOTOMETRIC.SEPARATED if pixels.dtype.kind == "u" and page.samplesperpixel >= 4:
            return (white - pixels[..., :3]) * (1 - pixels[..., 3:4] / np.float32(white))
        case PHOTOMETRIC.YCBCR:
            return pixels if page.compression in JPEG else pixels[..., 0]  # the JPEG decoder gives red, green and blue
        case PHOTOMETRIC.MINISBLACK | PHOTOMETRIC.RGB | PHOTOMETRIC.CFA | PHOTOMETRIC.LINEAR_RAW:
            return pixels
    raise HoloflowError(
        f"its {pixels.dtype} pixels are stored as {PHOTOMETRIC(page.photometric).name}: save it as grey"
    )


def _through_palette(pixels: np.ndarray, page: Any) -> np.ndarray:
    colours = page.colormap.T
    if page.parent.is_imagej and np.ptp(colours, axis=1).any():  # false colour, which only displays the values
        return pixels
    return (colours >> 8).astype(np.uint8)[pixels] if pixels.itemsize == 1 and colours.max() > 255 else colours[pixels]
