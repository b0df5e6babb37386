"""From a picture as it was saved to one value for each pixel that is proportional to the light."""

import numpy as np

from ...rig import HoloflowError
from .stack import MOST_CHANNELS, Unreadable

MOST_UNDEFINED = 0.05  # of the pixels; dividing by a background leaves NaN at the dead ones
CONTRAST_MEAN = 0.1  # of the contrast's own spread


def grey(picture: np.ndarray, name: str) -> np.ndarray:
    """Return a copy of the picture with one value per pixel, in its own number type where possible."""
    pixels = np.asarray(picture)
    if pixels.dtype.kind not in "uif" or not pixels.size:
        raise HoloflowError(f"Cannot use {name}: it holds {pixels.size} values of type {pixels.dtype}, not intensities")
    if pixels.ndim == 3 and pixels.shape[-1] <= MOST_CHANNELS:
        colours = pixels[..., : 3 if pixels.shape[-1] > 2 else 1]  # without alpha
        pixels = colours[..., 0] if (colours == colours[..., :1]).all() else colours.mean(axis=-1, dtype=np.float32)
    if pixels.ndim != 2:
        raise HoloflowError(f"Cannot use {name}: its shape is {pixels.shape}, not (rows, columns)")
    pixels = np.array(pixels, np.float32 if pixels.dtype == np.float16 else pixels.dtype.newbyteorder("="), order="C")
    if pixels.dtype.kind == "f" and (undefined := ~np.isfinite(pixels)).any():
        if undefined.mean() > MOST_UNDEFINED:
            raise Unreadable(f"Cannot use {name}: {undefined.mean():.0%} of its pixels are NaN or infinite")
        pixels[undefined] = np.median(pixels[~undefined])
    return pixels


def is_contrast(pixels: np.ndarray) -> bool:
    """Tell whether this is a frame over its background, less 1: about 0 on average, and never below -1."""
    return bool(
        pixels.dtype.kind == "f" and -1.01 < pixels.min() < 0 and abs(pixels.mean()) < CONTRAST_MEAN * pixels.std()
    )


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn a stored picture as its TIFF or Exif orientation, from 1 to 8, says that it is displayed."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def orientation_notes(orientation: int) -> tuple[str, ...]:
    """Say so if `upright` changes the picture, since some programs show it as it is stored."""
    note = f"The frames are turned or mirrored as their orientation tag ({orientation}) says, and x and y follow that"
    return (note,) if 2 <= orientation <= 8 else ()
