"""`holoflow control`, `holoflow keys` and `holoflow camera`"""

from pathlib import Path
from typing import Annotated

from pydantic_core import to_json
from typer import Argument, Context, Option, Typer

from ..rig import commands
from ..rig.client import Connection
from ..rig.transport import make_keys
from .options import Keys

control = Typer(no_args_is_help=True)


def camera(context: Context) -> None:
    """Serve a camera by itself: in PySpin's own environment, or on another host."""
    from ..acquisition.__main__ import main

    main(context.args)


def keys(path: Annotated[Path, Argument(metavar="FILE", help="The key file to make.")]) -> None:
    """Make the keys that any network address needs."""
    print(f"Wrote {make_keys(path)}. Whoever has a copy can watch and control a run, so keep it like a password.")


@control.callback()
def connect(
    context: Context,
    where: Annotated[str, Argument(metavar="WHERE", help="The folder or address that the run or camera printed.")],
    keys: Keys = None,
) -> None:
    """Give a command to a run or a camera."""
    context.obj = Connection(where, keys)


def _give(context: Context, command: commands.Command) -> None:
    print(to_json(context.obj.ask(command)[0], inf_nan_mode="null").decode())


@control.command("set")
def adjust(
    context: Context,
    exposure_s: float | None = None,
    gain_db: float | None = None,
    frame_rate_hz: float | None = None,
    region: Annotated[tuple[int, int, int, int] | None, Option(metavar="X Y COLUMNS ROWS")] = None,
) -> None:
    """Change the camera's settings, and print them as read back."""
    _give(context, commands.Adjust(exposure_s, gain_db, frame_rate_hz, region))


@control.command()
def depths(context: Context, z_min_um: Annotated[float, Option()], z_max_um: Annotated[float, Option()]) -> None:
    """Have a preview search between other depths than the rig file's."""
    _give(context, commands.SetDepths(z_min_um, z_max_um))


@control.command()
def note(context: Context, text: str) -> None:
    """Add a time-stamped note to the log."""
    _give(context, commands.Note(text))


@control.command()
def background(context: Context, frames: int = commands.TakeBackground.frames) -> None:
    """Average the next frames, and use that as the background."""
    _give(context, commands.TakeBackground(frames))


@control.command()
def play(context: Context, speed: Annotated[float | None, Option(help="By default it goes flat out.")] = None) -> None:
    """Go on with a replay."""
    _give(context, commands.Play(speed))


@control.command()
def step(context: Context, frames: Annotated[int, Option(help="Negative goes back.")] = 1) -> None:
    """Pause a replay, and show the next frame."""
    _give(context, commands.Step(frames))


@control.command()
def seek(context: Context, frame: int) -> None:
    """Move a replay to a frame."""
    _give(context, commands.Seek(frame))


def _add_plain(name: str, command: commands.Command, summary: str) -> None:
    @control.command(name, help=summary)
    def give(context: Context) -> None:
        _give(context, command)


_add_plain("pause", commands.Pause(), "Pause a replay.")
_add_plain("start-recording", commands.StartRecording(), "Record into a new file, beginning with the buffered frames.")
_add_plain("stop-recording", commands.StopRecording(), "Store no more frames, and go on running.")
_add_plain("trigger", commands.Trigger(), "Take one frame, if the camera waits for software triggers.")
_add_plain("status", commands.Report(), "Print the health figures as JSON.")
_add_plain("stop", commands.Stop(), "End the run, as Ctrl-C does.")
