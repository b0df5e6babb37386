"""How a frame is shown, in the window and in a picture alike."""

import numpy as np

from ..rig import Frame, Rig


def extent_um(frame: Frame, rig: Rig) -> tuple[float, float, float, float]:
    """Left, right, top and bottom. Positions count from the centre of the first pixel."""
    rows, columns = frame.pixels.shape
    edge_um = rig.pixel_um / 2
    return -edge_um, columns * rig.pixel_um - edge_um, -edge_um, rows * rig.pixel_um - edge_um


def grey_levels(pixels: np.ndarray) -> tuple[float, float]:
    """The values to show as black and as white. A few hot or dead pixels do not move them."""
    stride = max(1, min(pixels.shape) // 128)
    black, white = np.percentile(pixels[::stride, ::stride], [0.1, 99.9])
    return float(black), float(white if white > black else black + 1)
