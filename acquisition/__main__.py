"""Serve a camera's frames by themselves: in PySpin's own environment, or on another host."""

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import get_args

from ..rig import Rig
from ..rig.processes import Heartbeat, Lifeline, run_stage
from .server import CameraChoice, CameraFolder, CameraKind, CameraServer, Playlist, open_source, serve_standalone


def main(arguments: list[str]) -> None:
    """Run `holoflow camera` with these arguments."""
    parser = ArgumentParser(prog="holoflow camera", description=__doc__)
    parser.add_argument("--rig", type=Path, required=True, help="the rig file")
    parser.add_argument("--camera", choices=get_args(CameraKind), default="flir")
    parser.add_argument("--producer", type=Path, metavar="FILE.cti", help="the GenTL producer, for --camera gentl")
    parser.add_argument(
        "--listen", metavar="tcp://HOST:PORT", help="serve other hosts, on this port and the next three"
    )
    parser.add_argument("--keys", type=Path, metavar="FILE", help="from holoflow keys; --listen needs it")
    parser.add_argument("--replay", type=Playlist.model_validate_json, help=SUPPRESS)
    parser.add_argument("--supervised", type=Path, help=SUPPRESS)
    parser.add_argument("--standalone", type=bool, default=False, help=SUPPRESS)
    given = parser.parse_args(arguments)
    choice = CameraChoice(given.camera, given.producer)
    if given.supervised:
        run_stage(partial(_serve, choice, given), "vital")
    else:
        run_stage(partial(serve_standalone, choice, given.rig, given.listen, given.keys), "alone")


def _serve(choice: CameraChoice, given: Namespace, lifeline: Lifeline) -> None:
    folder = CameraFolder(given.supervised)
    heartbeat, checkpoint = Heartbeat(folder.heartbeat), folder.checkpoint.read()
    resumed = checkpoint and checkpoint.position
    with closing(open_source(choice, Rig.load(given.rig), given.replay, resumed)) as source, ExitStack() as opened:
        CameraServer(source, folder, opened, given.standalone).serve(lifeline, heartbeat.progress)


if __name__ == "__main__":
    main(sys.argv[1:])
