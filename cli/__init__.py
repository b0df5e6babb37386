"""The `holoflow` command. Each command imports what it needs when it runs, which keeps `--help` quick."""

import sys

import typer

from ..rig import HoloflowError
from .analyze import analyze
from .compile import compile_engine
from .demo import demo
from .export import export
from .live import live, replay
from .locate import locate
from .train import train

app = typer.Typer(
    help="Live 3D particle tracking from inline holograms.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(live)
app.command()(replay)
app.command()(locate)
app.command()(analyze)
app.command()(export)
app.command()(train)
app.command("compile")(compile_engine)


def main() -> None:
    try:
        app()
    except HoloflowError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
