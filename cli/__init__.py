"""The `holoflow` command. `app.py` lists its subcommands."""

import io
import sys

from ..rig import HoloflowError, logger


def main() -> None:
    """`holoflow camera` must run where Typer and the rest are not installed, so it is dealt with first."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows, redirected output is not UTF-8 by itself
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    if sys.argv[1:2] == ["camera"]:
        from ..acquisition.__main__ import main as serve_camera

        return serve_camera(sys.argv[2:])
    if sys.version_info < (3, 11):
        sys.exit("Only holoflow camera runs on Python 3.10: the other commands need Python 3.11 or newer")
    from .app import app

    try:
        return app(sorted(sys.argv[1:], key=lambda word: word != "--verbose"))  # it may stand anywhere
    except HoloflowError as error:
        logger.error("%s", error)
        print(error, file=sys.stderr)
        sys.exit(1)
    except Exception:
        logger.exception("The command has crashed")
        raise
