"""`holoflow render`"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from ..rig import HoloflowError
from .options import RecordingPath
from .progress import watch


def render(
    recording: RecordingPath,
    output: Annotated[Path, Option("--output", "-o", help="The .mp4, .gif or .png file to write.")],
    first: Annotated[int | None, Option(metavar="FRAME", help="The first frame to draw.")] = None,
    last: Annotated[int | None, Option(metavar="FRAME", help="The last frame to draw, which a .png shows.")] = None,
    fps: Annotated[float, Option(help="The movie's frames a second.")] = 20,
) -> None:
    """Draw a recording's holograms and particles as a movie or a picture."""
    from ..monitor import movie

    if not 0.1 <= fps <= 100:
        raise HoloflowError("--fps must be between 0.1 and 100")
    count = movie.render(recording, output, first, last, fps, partial(watch, description="Drawing"))
    print(f"Wrote {count} frame{'s' * (count != 1)} to {output}")
