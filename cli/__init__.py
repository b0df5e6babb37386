"""The `holoflow` command. `app.py` lists its subcommands."""

import sys

from ..rig import HoloflowError


def main() -> None:
    """`holoflow camera` must run where Typer and the rest are not installed, so it is dealt with first."""
    if sys.argv[1:2] == ["camera"]:
        from ..acquisition.__main__ import main as serve_camera

        return serve_camera(sys.argv[2:])
    if sys.version_info < (3, 11):
        sys.exit("Only holoflow camera runs on Python 3.10: the other commands need Python 3.11 or newer")
    from .app import app

    try:
        return app()
    except HoloflowError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
