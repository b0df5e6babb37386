"""Videos, as grey pictures."""

from collections.abc import Generator
from pathlib import Path

import av
import numpy as np


class Video:
    """Frames are counted off from the start, because seeking by time is not exact in every container."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()  # FFmpeg would take a relative name with a colon in it for an address
        with av.open(self._path) as container:
            if not container.streams.video:
                raise ValueError("it holds no video")
            packets = container.demux(video=0)
            damaged = [packet.is_corrupt for packet in packets if packet.size and not packet.is_discard]
        if any(damaged):
            raise ValueError(f"it is damaged or cut short at frame {damaged.index(True)}")
        self.length = len(damaged)
        self._frames, self._next = self._decode(), 0

    def read(self, position: int) -> np.ndarray:
        if position < self._next:
            self.close()
            self._frames, self._next = self._decode(), 0
        for frame in self._frames:
            self._next += 1
            if self._next > position:
                return frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")
        raise EOFError(f"only {self._next} frames can be decoded")

    def close(self) -> None:
        self._frames.close()

    def _decode(self) -> Generator[av.VideoFrame, None, None]:
        with av.open(self._path) as container:
            yield from container.decode(video=0)
