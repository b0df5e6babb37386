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

from ....rig import HoloflowError
from ..pixels import orientation_notes, upright
from ..stack import Stack, array_stack, check_picture
from .axes import POSITION, Choice

SECONDS = {"h": 3600, "hr": 3600, "min": 60, "s": 1, "sec": 1, "ms": 1e-3, "msec": 1e-3, "µs": 1e-6, "ns": 1e-9}
JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def open_tiff(path: Path, choice: str, opened: ExitStack) -> Stack:
    """Open a TIFF file, or the OME set that it belongs to. `choice` picks a channel, slice and position."""
    file: Any = opened.enter_context(TiffFile(path))
    if not len(file.pages):
        raise ValueError("it is damaged or cut short")
    orientation, stored = int(file.pages.first.tags.valueof("Orientation", 1)), _stored(file, path, choice)
    return replace(stored, read=lambda at: upright(stored.read(at), orientation), notes=orientation_notes(orientation))


def _stored(file: Any, path: Path, choice: str) -> Stack:
    first, count = file.pages.first, len(file.pages)
    check_picture((first.imagelength, first.imagewidth, first.samplesperpixel * first.imagedepth))
    if _is_split(file):
        return _split_stack(file, choice)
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


def _is_split(file: Any) -> bool:
    """Tell whether it is a whole part of an ImageJ stack, whose header still counts the frames of all the parts."""
    return file.is_imagej and 1 < len(file.pages) < file.imagej_metadata.get("images", 0)


def _imagej_interval_s(file: Any) -> float:
    stated = file.imagej_metadata or {}
    return stated.get("finterval", 0) * SECONDS.get(stated.get("tunit", "sec"), 0)


def _split_stack(file: Any, choice: str) -> Stack:
    stated = file.imagej_metadata
    inner = [("Z", stated.get("slices", 1) if stated.get("frames", 1) > 1 else 1), ("C", stated.get("channels", 1))]
    frames, rest = divmod(len(file.pages), math.prod(size for _, size in inner))
    if rest:
        raise ValueError("it is cut short, or was split in the middle of a frame's channels or slices")
    planes = Choice(choice).planes([("T", frames), *inner]).indices
    return Stack(range(len(planes)), lambda at: _page(file.pages[int(planes[at])]), interval_s=_imagej_interval_s(file))


def _hyperstack(file: Any, choice: str) -> Stack:
    chosen = Choice(choice)
    index = chosen.take(POSITION, len(file.series) if file.is_ome else 1)  # OME keeps a series for each position
    series = file.series[index]
    read = _plane_reader(file, series)
    planes = chosen.planes(list(zip(series.axes, series.shape, strict=True))[: series.ndim - series.keyframe.ndim])
    stack = Stack(range(len(planes.indices)), lambda at: read(int(planes.indices[at])))
    if not file.is_ome:
        return replace(stack, interval_s=_imagej_interval_s(file))
    times_s, interval_s = _ome_times(file.ome_metadata, index, planes.along, planes.fixed, len(stack))
    files = frozenset(Path(page.parent.filehandle.path) for each in file.series for page in each if page)
    return replace(stack, times_s=times_s, interval_s=interval_s, files=files)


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
