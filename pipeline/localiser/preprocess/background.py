"""The one owner of what the camera would see of an empty cell."""

import numpy as np

from ....optics import Array, Backend
from ....rig import Calibration, Frame, HoloflowError
from .calibrated import check_frame, dark_frame
from .flat_field import FlatField, smooth_background
from .lighting import BadPixelFilter, is_dim, is_noise, is_saturated, is_unlit, level

SPECKLE_CONTRAST = 0.35  # of a background; a dirty rig has half of this, and a window that scatters 10% has 0.44
MEMORY_FRAMES = 100
LASTING_FRAMES = 3  # for which the light must stay low before that counts as its level


class Background:
    """Flat-fields frames by the best background that there is, and keeps that up to date.

    `image` is the background as the camera would give it, and `kind` where it came from: "given", "calibration",
    "temporal" or "smooth". `renewals` counts its changes. `is_saturated` and `is_unlit` are of the latest frame.
    All but a given one are also corrected, on the model's own grid, by what the fits leave unexplained. Fitted
    particles never enter that correction, however slow they are.
    """

    def __init__(
        self, first: Frame, given: np.ndarray | None, calibration: Calibration | None, backend: Backend
    ) -> None:
        self.shape, self._calibration, self._backend = first.pixels.shape, calibration, backend
        self.kind, self._dark, self.renewals = "given", dark_frame(calibration), 0
        if calibration:
            check_frame(calibration, first.pixels)
            if given is None:
                given, self.kind = calibration.image("background"), "calibration"
        if given is None:
            self.kind = "smooth"
        else:
            self._check_shape(given, "The background")
            if not np.nan_to_num(given).mean() > np.mean(self._dark):
                raise HoloflowError("The background is black or negative: it must show the lit, empty cell")
            self.image = given
        self._start_from(first.pixels)

    def flatten(self, frame: Frame) -> Array | None:
        """Return the frame over the background, which is about 1 where the cell is empty, or None if it is blank."""
        self._check_shape(frame.pixels, f"Frame {frame.number}")
        return self._flat_field(self._filter(frame.pixels))

    def follow_light(self, frame: Frame) -> bool:
        """Take note of a frame's brightness. Returns whether the beam has come on, so that all starts afresh."""
        self._check_shape(frame.pixels, f"Frame {frame.number}")
        self._frame_level, was_spoilt = level(frame.pixels), self._from_saturated
        self.is_saturated = is_saturated(frame.pixels)
        self.is_unlit = is_unlit(self._frame_level, self.level) and is_noise(frame.pixels)
        is_lower = is_dim(self._frame_level, self.level) and not self.is_unlit
        self._low_frames = self._low_frames + 1 if is_lower else 0
        if self._low_frames >= LASTING_FRAMES:
            self.level = self._frame_level
        if self.is_saturated or not (is_dim(self.level, self._frame_level) or was_spoilt):
            return False
        if self.kind == "given" and not is_unlit(self.level, self._frame_level) and not was_spoilt:
            self.level = self._frame_level  # only the exposure has changed
            return False
        self._start_from(frame.pixels)
        return True

    def use(self, image: np.ndarray, kind: str) -> None:
        """Replace the background, and forget its correction."""
        self.image, self.kind, self.renewals = image.astype(np.float32), kind, self.renewals + 1
        self._flat_field = FlatField(self._filter(self.image), self._backend, self._calibration)
        self.is_speckled = kind != "smooth" and _contrast(self.image - self._dark) > SPECKLE_CONTRAST
        self._corrections: dict[tuple[int, ...], tuple[Array, int]] = {}

    def add_pattern(self, pattern: np.ndarray) -> None:
        """Put into the background what the flat-fielded frames have in common."""
        self.use((self.image - self._dark) * pattern + self._dark, "temporal")

    def corrected(self, hologram: Array) -> Array:
        """Return a hologram over the correction that has been learnt on its grid."""
        return hologram / self._corrections[hologram.shape][0] if hologram.shape in self._corrections else hologram

    @property
    def can_learn(self) -> bool:
        """Whether the latest frame may correct the background. Even a calibration's may have aged."""
        return self.kind != "given" and not self.is_saturated and not is_dim(self._frame_level, self.level)

    def learn(self, unexplained: Array) -> None:
        """Move the correction towards what a fit has left of a corrected hologram."""
        gain, frames = self._corrections.get(unexplained.shape, (1.0, 0))
        frames = min(frames + 1, MEMORY_FRAMES)
        # The first estimate counts as a few frames, so that one poor fit cannot spoil it.
        self._corrections[unexplained.shape] = gain * (1 + unexplained.clip(-1, 1) / (frames + 3)), frames

    def _start_from(self, pixels: np.ndarray) -> None:
        """Take the beam's level and the stuck pixels from this frame, and a smooth background too."""
        self.level = self._frame_level = level(pixels)
        self._filter, self._low_frames = BadPixelFilter(pixels), 0
        self.is_unlit = False
        self.is_saturated = self._from_saturated = is_saturated(pixels)
        if self.kind == "smooth":
            self.image = smooth_background(self._filter(pixels) - self._dark) + self._dark
        self.use(self.image, self.kind)

    def _check_shape(self, pixels: np.ndarray, what: str) -> None:
        if pixels.shape != self.shape:
            sizes = [" x ".join(map(str, shape[::-1])) for shape in (pixels.shape, self.shape)]
            raise HoloflowError(f"{what} is {sizes[0]} pixels, but the first frame is {sizes[1]}")


def _contrast(light: np.ndarray) -> float:
    """The relative spread around a smooth beam, from the median so that a dark border does not count."""
    return 1.48 * level(abs(light / smooth_background(light) - 1))
