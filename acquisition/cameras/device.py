"""What the driver needs of a camera."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ...rig import Camera, HoloflowError


@dataclass(frozen=True)
class RawBuffer:
    """One frame as the maker's library delivers it."""

    frame_id: int | None  # the camera's own count, which an incomplete frame may lack
    clock_s: float | None  # on the camera's own clock, if it has one
    pixels: np.ndarray | None  # a copy; None if the frame came incomplete
    lines: int | None = None


class Device(Protocol):
    """One maker's camera. The `Driver` calls it from a single thread, and deals with its failures."""

    errors: tuple[type[Exception], ...]  # what its maker's library raises

    def open(self, serial: int | str | None) -> None:
        """Take hold of the camera with this serial number, or of the first."""
        ...

    def start(self, settings: Camera) -> dict[str, Any]:
        """Stream with these settings, and return all of them as read back, under the rig file's names."""
        ...

    def fetch(self, wait_s: float) -> RawBuffer | None:
        """Return the oldest frame that the library holds, or None if none comes in time."""
        ...

    def trigger(self) -> None:
        """Send one software trigger."""
        ...

    def stop(self) -> None:
        """Stop streaming, so that the settings can be changed."""
        ...

    def close(self) -> None:
        """Let go of the camera, in whatever state it is."""


def pick_serial(serials: list[str], wanted: int | str | None) -> int:
    """Return the position of the wanted camera in the list, or of the first."""
    for position, serial in enumerate(serials):
        if wanted is None or serial.lstrip("0") == str(wanted).lstrip("0"):
            return position
    if not serials:
        raise HoloflowError("No camera was found: check its cable, and that its maker's viewer sees it")
    raise HoloflowError(f"No camera has the serial number {wanted}: found {', '.join(serials)}")


def unpack_mono12p(packed: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Unpack two pixels from every three bytes, to (rows, columns) uint16 with the 12 bits at the top as in Mono16."""
    pairs = -(-rows * columns // 2)
    low, middle, high = np.resize(packed, (pairs, 3)).astype(np.uint16).T
    pixels = np.column_stack([low << 4 | middle << 12, middle & 0xF0 | high << 8])
    return pixels.ravel()[: rows * columns].reshape(rows, columns)
