"""Single pictures, and NumPy's arrays."""

from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from PIL import BmpImagePlugin, ExifTags, ImageFile, JpegImagePlugin, PngImagePlugin, PpmImagePlugin, TiffImagePlugin

from ..pixels import orientation_notes, upright
from ..stack import Stack, array_stack, check_picture

# Not `Image.open`, which warns of large frames. Our own limit follows.
DECODERS = (
    PngImagePlugin.PngImageFile,
    BmpImagePlugin.BmpImageFile,
    JpegImagePlugin.JpegImageFile,
    PpmImagePlugin.PpmImageFile,
    TiffImagePlugin.TiffImageFile,
)


def open_npy(path: Path, _: ExitStack) -> Stack:
    """Open a (rows, columns) or (frames, rows, columns) array."""

    def mapped() -> Stack:  # afresh for each frame, since a map holds on to all that has been read through it
        return array_stack(np.lib.format.open_memmap(path, mode="r"))

    return Stack(mapped().numbers, lambda position: mapped().read(position))


def open_image(path: Path, opened: ExitStack) -> Stack:
    """Open a picture by its contents, whatever its ending says."""
    image = opened.enter_context(_identify(path))
    check_picture((image.height, image.width))
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1

    def read(_: int) -> np.ndarray:
        if image.format == "PNG" and image.mode in ("RGB", "RGBA"):  # Pillow would keep only 8 of 16 bits
            from imagecodecs import png_decode

            return upright(png_decode(path.read_bytes()), orientation)
        is_coded = image.mode in ("P", "PA", "CMYK", "YCbCr")
        return upright(np.asarray(image.convert("RGBA") if is_coded else image), orientation)

    return Stack(range(1), read, notes=orientation_notes(orientation))


def _identify(path: Path) -> ImageFile.ImageFile:
    for decoder in DECODERS:
        with suppress(SyntaxError):
            return decoder(str(path))
    raise ValueError("it is damaged, or not an image")
