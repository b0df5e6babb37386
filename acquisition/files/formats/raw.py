"""Bare pixels, frame after frame: a .raw file whose layout the user gives, or Photron's .mraw with its header file."""

import math
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ....rig import HoloflowError
from ..stack import Stack, check_length, check_picture

LAYOUT = re.compile(r"(\d+)x(\d+)[:,](u?int(?:8|16|32)|float(?:32|64))(be)?", re.IGNORECASE)
PHOTRON_KEYS = {  # the name in a .cih file, and the place in a .cihx file
    "Image Width": "imageDataInfo/resolution/width",
    "Image Height": "imageDataInfo/resolution/height",
    "Color Bit": "imageDataInfo/colorInfo/bit",
    "Total Frame": "frameInfo/totalFrame",
    "Save Step": "frameInfo/skipFrame",
    "Record Rate(fps)": "recordInfo/recordRate",
}


def open_raw(path: Path, choice: str, _: ExitStack) -> Stack:
    """Open a file with no header, whose `choice` is its width, height and type, such as `1024x768:uint16`."""
    if not (layout := LAYOUT.fullmatch(choice)) or not int(layout[1]) * int(layout[2]):
        raise HoloflowError(
            "it has no header, so end its name in its width, height and type, such as :1024x768:uint8, "
            ":1024x768:uint16, or :1024x768:uint16be if the high byte comes first"
        )
    shape, dtype = (int(layout[2]), int(layout[1])), np.dtype(layout[3].lower()).newbyteorder(">" if layout[4] else "<")
    count, rest = divmod(size := path.stat().st_size, math.prod(shape) * dtype.itemsize)
    if rest:
        raise HoloflowError(f"its {size} bytes are not a whole number of {choice} frames: check the size and type")
    return _frames(path, count, shape, dtype)


def open_mraw(path: Path, _: ExitStack) -> Stack:
    """Open a Photron film by its .mraw file, or by the .cihx or .cih header beside it."""
    beside = {each.suffix.lower(): each for each in path.parent.iterdir() if each.stem == path.stem}
    if not (header_path := beside.get(".cihx") or beside.get(".cih")):
        raise HoloflowError(f"its header, {path.stem}.cihx or {path.stem}.cih, is not beside it")
    if not (pixels_path := beside.get(".mraw")):
        raise HoloflowError(f"{path.stem}.mraw is not beside it: if it was saved as pictures, give their folder")
    header = _photron_header(header_path)
    count, bits, step = int(header["Total Frame"]), int(header["Color Bit"]), int(header.get("Save Step") or 1)
    colours = (3,) if bits > 16 else ()
    shape, bits = (int(header["Image Height"]), int(header["Image Width"]), *colours), bits // math.prod(colours)
    if pixels_path.stat().st_size < count * math.prod(shape) * bits // 8:
        raise ValueError(f"it is cut short of the {count} frames that its header gives")
    stack = _frames(pixels_path, count, shape, np.dtype("u1" if bits == 8 else "<u2"), packed_bits=bits % 8 and bits)
    rate_hz = float(header["Record Rate(fps)"])
    notes = (f"One frame in {step} of the {rate_hz:g} a second was saved, and the times allow for that",)
    times_s, files = np.arange(count) * step / rate_hz, frozenset({header_path, pixels_path})
    return replace(stack, times_s=times_s, files=files, notes=notes if step > 1 else ())


def _photron_header(path: Path) -> dict[str, str]:
    text = path.read_text(encoding="utf-8", errors="replace")
    if xml := re.search(r"<cih>.*</cih>", text, re.DOTALL):  # binary blocks lie around it
        root = ElementTree.fromstring(xml[0])
        header = {key: value for key, place in PHOTRON_KEYS.items() if (value := root.findtext(place))}
    else:
        header = dict(re.findall(r"^(.+?) : (.*)$", text, re.MULTILINE))
    if missing := PHOTRON_KEYS.keys() - header.keys() - {"Save Step"}:
        raise ValueError(f"its header {path.name} lacks the {min(missing)}")
    return header


def _frames(path: Path, count: int, shape: tuple[int, ...], dtype: np.dtype, packed_bits: int = 0) -> Stack:
    check_picture(shape)
    check_length(count)
    frame_bytes = math.prod(shape) * (packed_bits or 8 * dtype.itemsize) // 8

    def read(position: int) -> np.ndarray:
        stored = np.fromfile(path, "u1", frame_bytes, offset=position * frame_bytes)
        if not packed_bits:
            return stored.view(dtype).reshape(shape)
        from imagecodecs import packints_decode

        return packints_decode(stored.tobytes(), dtype, packed_bits).reshape(shape)

    return Stack(range(count), read)
