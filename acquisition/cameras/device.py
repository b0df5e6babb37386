"""What the driver needs of a camera."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ...rig import Camera, HoloflowError


@dataclass(frozen=True)
class RawBuffer:
    frame_id: int  # the camera's own count
    clock_s: float | None  # on the camera's own clock, if it has one
    pixels: np.ndarray | None  # a copy; None if the frame came incomplete
    lines: int | None = None


class Device(Protocol):
    errors: tuple[type[Exception], ...]  # what its maker's library raises

    def open(self, serial: int | str | None) -> None: ...

    def start(self, settings: Camera) -> dict[str, Any]:
        """Stream with these settings, and return all of them as read back, under the rig file's names."""
        ...

    def fetch(self, wait_s: float) -> RawBuffer | None:
        """The oldest picture that it holds, or None if none comes in time."""
        ...

    def trigger(self) -> None: ...

    def stop(self) -> None: ...

    def close(self) -> None:
        """Let go of the camera, in whatever state it is."""


def pick_serial(serials: list[str], wanted: int | str | None) -> int:
    """The position of the wanted camera, or of the first."""
    for position, serial in enumerate(serials):
        if wanted is None or serial.lstrip("0") == str(wanted).lstrip("0"):
            return position
    if not serials:
        raise HoloflowError("No camera was found: check its cable, and that its maker's viewer sees it")
    raise HoloflowError(f"No camera has the serial number {wanted}: found {', '.join(serials)}")


def unpack_mono12p(packed: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Three bytes hold two pixels, lowest bit first. The result has its 12 bits at the top, as Mono16 has."""
    pairs = -(-rows * columns // 2)
    low, middle, high = np.resize(packed, (pairs, 3)).astype(np.uint16).T
    pixels = np.column_stack([low << 4 | middle << 12, middle & 0xF0 | high << 8])
    return pixels.ravel()[: rows * columns].reshape(rows, columns)
