"""The files of Phantom, NorPix and Nikon cameras, each with its frames' own time stamps."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from ....rig import HoloflowError
from ..clock import frame_grid
from ..stack import Stack, check_picture
from .axes import Choice

PACKED_10_BITS = 256  # a .cine file's code for it
P10_BLACK, P10_WHITE, P10_COUNTS = 64, 1014, 4000  # the codes of black and white, and the 12-bit counts between them


def open_cine(path: Path, opened: ExitStack) -> Stack:
    """Open a Phantom film. Its stamps hold where the set frame rate does not, as when it was saved decimated."""
    from pims import Cine

    file: Any = opened.enter_context(closing(Cine(str(path))))
    bitmap = file.bitmapinfo_dict
    check_picture((bitmap["bi_height"], bitmap["bi_width"]))
    if file.compression:
        raise HoloflowError("it is compressed, or raw colour: save it from PCC as an uncompressed .cine or as TIFF")
    if len(file) and file.image_locations[-1] + bitmap["bi_image_size"] > path.stat().st_size:
        raise ValueError("it is cut short")
    start = file.frame_time_stamps[0]
    times_s = np.array([(date - start[0]).total_seconds() + part - start[1] for date, part in file.frame_time_stamps])

    def read(position: int) -> np.ndarray:
        pixels = np.asarray(file.get_frame(position))
        return _linear(pixels) if bitmap["bi_compression"] == PACKED_10_BITS else pixels

    return Stack(range(len(file)), read, times_s=times_s[: len(file)])


def _linear(codes: np.ndarray) -> np.ndarray:
    """Undo the Rec. 709 curve by which a Phantom packs 12 bits into 10."""
    signal = (np.arange(1024, dtype=np.float32) - P10_BLACK) / (P10_WHITE - P10_BLACK)
    light = np.where(signal < 0.081, signal / 4.5, ((signal.clip(0) + 0.099) / 1.099) ** (1 / 0.45))
    return np.rint(P10_COUNTS * light.clip(0, 1)).astype(np.uint16)[codes]


def open_seq(path: Path, opened: ExitStack) -> Stack:
    """Open an uncompressed, monochrome StreamPix sequence."""
    from pims import NorpixSeq

    file: Any = opened.enter_context(closing(NorpixSeq(str(path))))
    check_picture(file.frame_shape)
    if not len(file) or len(file) < file.header_dict["allocated_frames"]:
        raise ValueError(f"it is cut short after {max(len(file), 0)} frames")
    times_s = file.dump_times_float()
    numbers = frame_grid(times_s, 0).numbers
    return Stack(numbers, lambda position: np.asarray(file.get_frame(position)), times_s=times_s - times_s[0])


def open_nd2(path: Path, choice: str, opened: ExitStack) -> Stack:
    """Open one channel, slice and position of a NIS-Elements file."""
    from nd2 import ND2File

    file: Any = opened.enter_context(ND2File(path))
    check_picture((file.sizes["Y"], file.sizes["X"]))
    channels = file.sizes.get("C", 1)
    planes = Choice(choice).planes([(axis, size) for axis, size in file.sizes.items() if axis not in "YXS"])
    exposures, channel = np.divmod(planes.indices, channels)  # one exposure holds all of its channels

    def read(position: int) -> np.ndarray:
        pixels = file.read_frame(int(exposures[position]))
        return np.array(pixels[channel[position]] if channels > 1 else pixels)  # a view would outlive the file's map

    if file.is_legacy:
        return Stack(range(len(exposures)), read)
    times_ms = [file.frame_metadata(int(each)).channels[0].time.relativeTimeMs for each in exposures]
    return Stack(range(len(exposures)), read, times_s=np.array(times_ms) / 1000)
