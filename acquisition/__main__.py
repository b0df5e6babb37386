"""Serve a camera's frames by themselves: in PySpin's own environment, or on another host."""

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from ..rig import HoloflowError, Rig
from ..rig.transport.endpoints import CAMERA_SOCKETS, Endpoints
from ..rig.transport.lifeline import Lifeline, run_stage
from .cameras.choice import CameraKind, open_camera
from .server.camera_server import CameraServer, RecordSource
from .server.playlist import Playlist


def main(arguments: list[str]) -> None:
    parser = ArgumentParser(prog="holoflow camera", description=__doc__)
    parser.add_argument("--rig", required=True, help="the rig file")
    parser.add_argument("--camera", choices=get_args(CameraKind), default="flir")
    parser.add_argument("--producer", type=Path, metavar="FILE.cti", help="the GenTL producer, for --camera gentl")
    parser.add_argument(
        "--listen", metavar="tcp://HOST:PORT", help="serve other hosts, on this port and the next three"
    )
    parser.add_argument("--keys", type=Path, metavar="FILE", help="from holoflow keys; --listen needs it")
    parser.add_argument("--replay", type=Playlist.model_validate_json, help=SUPPRESS)
    parser.add_argument("--supervised", metavar="FOLDER", help=SUPPRESS)
    given = parser.parse_args(arguments)
    run_stage(partial(_serve, given), "vital" if given.supervised else "alone")


def _serve(given: Namespace, lifeline: Lifeline) -> None:
    with ExitStack() as opened:
        if given.supervised:
            where, site = given.supervised, Endpoints.find(given.supervised, names=CAMERA_SOCKETS)
        else:
            folder = Path(opened.enter_context(TemporaryDirectory(prefix="holoflow-")))
            where, site = given.listen or folder, Endpoints.offer(folder, CAMERA_SOCKETS, given.listen, given.keys)
        station = CameraServer(opened.enter_context(closing(_open_source(given))), site, opened)
        if not given.supervised:
            print(f"The camera is at {where}. Ctrl-C stops.", flush=True)
        station.serve(lifeline, bool(given.supervised))


def _open_source(given: Namespace) -> RecordSource:
    rig = Rig.load(given.rig)
    if sys.version_info < (3, 11) and (given.replay or given.camera == "simulated"):
        raise HoloflowError("Only a real camera runs on Python 3.10: the simulated one and replay need 3.11 or newer")
    if given.replay:
        from .server.player import Player

        return Player(given.replay, rig)
    return open_camera(given.camera, rig, given.producer)


if __name__ == "__main__":
    main(sys.argv[1:])
