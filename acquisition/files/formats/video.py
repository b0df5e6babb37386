"""Videos, as grey pictures."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import dropwhile
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.error import FFmpegError

from ..clock import frame_grid
from ..stack import Stack, check_picture

PACKET = np.dtype([("offset", "i8"), ("seek", "i8"), ("shown", "f8"), ("is_key", "?"), ("is_cut", "?")])


def open_video(path: Path, opened: ExitStack) -> Stack:
    """Open a video's luminance. Its clock gives a frame interval if it is steady, and stamps if it is not."""
    # FFmpeg would take a relative name with a colon in it for an address, and would follow a playlist to other files.
    try:
        container = opened.enter_context(av.open(path.resolve(), options={"format_whitelist": "avi,mov,matroska"}))
    except (ValueError, EOFError):
        raise ValueError("it is damaged or cut short, or not a video") from None
    if not container.streams.video:
        raise ValueError("it holds no video")
    video = Video(container)
    stream = container.streams.video[0]
    tick_s, rate_hz = float(stream.time_base or 0), stream.guessed_rate
    grid = frame_grid(video.ticks, 1, 1 / (float(rate_hz) * tick_s) if rate_hz and tick_s else 0)
    times_s = None if grid.is_exact or len(video.ticks) == 1 else (video.ticks - video.ticks[0]) * tick_s
    return Stack(grid.numbers, video.read, times_s=times_s, interval_s=grid.period * tick_s, is_video=True)


class Video:
    """Frames are counted off from the nearest key frame, because seeking by time is not exact in every container."""

    def __init__(self, container: Any) -> None:
        self._container, self._stream = container, container.streams.video[0]
        check_picture((self._stream.codec_context.height, self._stream.codec_context.width))
        self._start = 0
        packets = np.fromiter(self._index(), PACKET)
        if not len(packets) or packets["is_cut"][-1] or self._ends_early(packets["shown"]):
            raise ValueError(f"it is damaged or cut short after {len(packets)} frames")
        decoder, shown = self._stream.codec_context, packets["shown"]
        # A frame that others lean on is stored before them, though it is shown after. AVI does not always say when.
        if container.format.name == "avi" and decoder.has_b_frames and not (np.diff(shown) < 0).any():
            packets["is_key"] = False
        is_timed = np.isfinite(shown).all()
        positions = np.argsort(np.argsort(shown, kind="stable")) if is_timed else np.arange(len(packets))
        (keys,) = np.nonzero(packets["is_key"])
        self._keys, self._key_positions = packets[keys], positions[keys].tolist()
        self.ticks = np.sort(shown) if is_timed else packets["seek"]  # when each frame is shown
        # Or damage is painted over. H.264 takes a start from a key frame that earlier ones lean on for damage too.
        if decoder.name != "h264" or (positions[keys] == keys).all():
            decoder.options = {"err_detect": "crccheck+explode"}
        self._frames: Iterator[tuple[int, Any]] = iter(())
        self._next = -1
        self._damaged_from: dict[int, int] = {}  # by key frame

    def read(self, position: int) -> np.ndarray:
        """Decode one frame. Reading in order is quickest."""
        key = bisect_right(self._key_positions, position) - 1
        if position < self._damaged_from.get(key, math.inf):
            if not (self._key_positions[key] if key >= 0 else 0) <= self._next <= position:
                self._frames = self._decode(key)
            with suppress(FFmpegError):
                at, frame = next(dropwhile(lambda each: each[0] < position, self._frames), (-1, None))
                if frame and at == position:
                    self._next = position + 1
                    pixels = frame.to_ndarray(format="gray16le" if frame.format.components[0].bits > 8 else "gray")
                    return np.rot90(pixels, round(frame.rotation / 90))  # as it is displayed
            self._next, self._damaged_from[key] = -1, position
        raise ValueError("it is damaged, or is stored as a change to a frame that is")

    def _index(self) -> Iterator[tuple[int, int, float, bool, bool]]:
        for count, packet in enumerate(each for each in self._container.demux(self._stream) if each.size):
            seek = min((time for time in (packet.dts, packet.pts) if time is not None), default=0)
            self._start = self._start if count else seek
            if not packet.is_discard:  # as those are that lead up to the start of a trimmed video
                shown = math.nan if packet.pts is None else packet.pts
                yield packet.pos, seek, shown, packet.is_keyframe, packet.is_corrupt

    def _ends_early(self, shown: np.ndarray) -> bool:
        """Matroska drops a cut packet in silence, but its header has the whole length."""
        container, rate = self._container, self._stream.guessed_rate
        if not ("matroska" in container.format.name and len(container.streams) == 1 and container.duration and rate):
            return False
        return (container.duration / av.time_base - shown.max() * float(self._stream.time_base)) * rate > 2.5

    def _decode(self, key: int) -> Iterator[tuple[int, Any]]:
        """Each frame and its position, from a key frame on, or from the start if `key` is negative."""
        self._container.seek(int(self._keys["seek"][key - 1]) if key > 0 else self._start, stream=self._stream)
        offsets = self._keys["offset"]
        offset, position = (offsets[key], None) if key >= 0 else (0, 0)
        for packet in dropwhile(lambda each: each.size and each.pos < offset, self._container.demux(self._stream)):
            if not packet.size and packet.dts is not None:  # a dropped frame, which the decoder would take for the end
                continue
            packet.pts = packet.pos  # its frame carries this out of the decoder
            for frame in packet.decode():
                at = bisect_right(offsets, frame.pts or 0) - 1
                if at >= 0 and offsets[at] == frame.pts:
                    position = self._key_positions[at]
                if position is None:
                    continue
                if frame.is_corrupt:
                    return
                yield position, frame
                position += 1
