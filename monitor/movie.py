"""A recording as a movie or a still picture."""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from PIL import Image

from ..recording import Recording, new_file, require_new
from ..rig import Frame, HoloflowError
from .history import TRAIL_FRAMES
from .picture import PrintFigure
from .run_state import RunState
from .view import DEPTH_COLOURS

SUFFIXES = (".mp4", ".gif", ".png")
ENCODING = {"crf": "20", "preset": "veryfast"}
GIF_FRAMES = 500  # a GIF is put together in memory


def render(
    source: Path,
    path: Path,
    first: int | None = None,
    last: int | None = None,
    rate_hz: float = 20,
    follow: Callable[[range], Iterable[int]] = iter,
) -> int:
    """Draw each localised frame in the range, or for a still its last. Returns how many were drawn."""
    require_new(path, SUFFIXES)
    with Recording(source) as run, new_file(path) as draft:
        numbers, suffix = run.detections.numbers, path.suffix.lower()
        (chosen,) = np.nonzero((numbers >= (first or 0)) & (numbers <= (math.inf if last is None else last)))
        if not (len(chosen) and run.setups):
            held = f"frames {numbers[0]} to {numbers[-1]}" if len(numbers) and run.setups else "none"
            raise HoloflowError(f"No localised frame is in that range: {source} has {held}")
        positions = range(chosen[-1] if suffix == ".png" else chosen[0], chosen[-1] + 1)
        if suffix == ".gif" and len(positions) > GIF_FRAMES:
            raise HoloflowError(f"A GIF takes {GIF_FRAMES} frames at most: use --first and --last, or write an .mp4")
        pictures = _pictures(run, positions.start, follow(positions))
        if suffix == ".mp4":
            _write_mp4(draft, pictures, rate_hz)
        elif suffix == ".gif":
            images = _with_one_palette(pictures)
            next(images).save(draft, save_all=True, append_images=images, duration=1000 / rate_hz, loop=0)
        else:
            [still] = pictures
            Image.fromarray(still).save(draft)
    return len(positions)


def _pictures(run: Recording, start: int, positions: Iterable[int]) -> Iterator[np.ndarray]:
    state, picture, told = RunState(), PrintFigure(), None
    for found in run.detections[max(0, start - TRAIL_FRAMES) : start]:
        state.history.add(found)
    for position in positions:
        found = run.detections[position]
        if told != (at := run.setups.in_force(found.frame)):
            state.take(run.setups[told := at])
        assert state.setup
        left_out = Frame(found.frame, found.time_s, np.empty((0, *state.setup.background.shape)))
        state.take(next(run.frames.span(found.frame, found.frame), left_out))
        state.take(found)
        yield picture.draw(state)


def _with_one_palette(pictures: Iterable[np.ndarray]) -> Iterator[Image.Image]:
    """Choosing a palette for each picture would take most of the time. This one has greys and the depths' colours."""
    colours = LinearSegmentedColormap.from_list("depth", DEPTH_COLOURS)(np.linspace(0, 1, 48))[:, :3]
    greys = np.linspace(0, 1, 112)[:, None].repeat(3, axis=1)
    shades = np.concatenate([greys, colours, (colours + 1) / 2, (colours + 0.5) / 2])  # edges blend into the page
    palette = Image.new("P", (1, 1))
    palette.putpalette((255 * shades).round().astype(np.uint8).tobytes())
    return (Image.fromarray(each).quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)


def _write_mp4(path: Path, pictures: Iterable[np.ndarray], rate_hz: float) -> None:
    with av.open(path.absolute(), "w") as container:
        stream: Any = container.add_stream("libx264", Fraction(rate_hz).limit_denominator(1000), ENCODING)
        for picture in pictures:
            if not stream.codec_context.is_open:
                stream.height, stream.width, stream.pix_fmt = *picture.shape[:2], "yuv420p"  # which every player takes
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
