"""From raw frames to flat ones, by the best background that there is."""

import numpy as np

from ....optics import Array, Backend
from ....rig import Calibration, Frame, HoloflowError
from .calibrated import check_frame, dark_frame
from .flat_field import FlatField, smooth_background
from .lighting import BadPixelFilter, level

SPECKLE_CONTRAST = 0.35  # of a background; a dirty rig has half of this, and a window that scatters 10% has 0.44


class Normaliser:
    def __init__(
        self, first: Frame, background: np.ndarray | None, calibration: Calibration | None, backend: Backend
    ) -> None:
        self.shape, self._calibration, self._backend = first.pixels.shape, calibration, backend
        self.kind, self._dark = "given", dark_frame(calibration)
        if calibration:
            check_frame(calibration, first.pixels)
            if background is None:
                background, self.kind = calibration.image("background"), "calibration"
        if background is None:
            self.kind = "smooth"
        else:
            self._check_shape(background, "The background")
            if not np.nan_to_num(background).mean() > np.mean(self._dark):
                raise HoloflowError("The background is black or negative: it must show the lit, empty cell")
            self.background = background
        self.start_from(first)

    def __call__(self, frame: Frame) -> Array | None:
        """About 1 where the cell is empty; None for a frame that is blank."""
        self._check_shape(frame.pixels, f"Frame {frame.number}")
        return self._flatten(self._mend(frame.pixels))

    def start_from(self, frame: Frame) -> None:
        """Take the beam's level and the stuck pixels from this frame, and a smooth background too."""
        self._check_shape(frame.pixels, f"Frame {frame.number}")
        self.level, self._mend = level(frame.pixels), BadPixelFilter(frame.pixels)
        if self.kind == "smooth":
            self.background = smooth_background(self._mend(frame.pixels) - self._dark) + self._dark
        self.use(self.background, self.kind)

    def use(self, background: np.ndarray, kind: str) -> None:
        self.background, self.kind = background.astype(np.float32), kind
        self._flatten = FlatField(self._mend(self.background), self._backend, self._calibration)
        self.is_speckled = kind != "smooth" and _contrast(self.background - self._dark) > SPECKLE_CONTRAST

    def add_pattern(self, pattern: np.ndarray) -> None:
        """Put into the background what the flat frames have in common."""
        self.use((self.background - self._dark) * pattern + self._dark, "temporal")

    def _check_shape(self, pixels: np.ndarray, what: str) -> None:
        if pixels.shape != self.shape:
            sizes = [" x ".join(map(str, shape[::-1])) for shape in (pixels.shape, self.shape)]
            raise HoloflowError(f"{what} is {sizes[0]} pixels, but the first frame is {sizes[1]}")


def _contrast(light: np.ndarray) -> float:
    """The relative spread around a smooth beam, from the median so that a dark border does not count."""
    return 1.48 * level(abs(light / smooth_background(light) - 1))
