"""Serve a camera's frames by themselves: in PySpin's own environment, or on another host."""

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from ..rig import Rig
from ..rig.processes import Heartbeat, Lifeline, run_stage
from ..rig.transport import CAMERA_SOCKETS, Endpoints
from .server import CameraChoice, CameraFolder, CameraKind, CameraServer, Playlist, open_source


def main(arguments: list[str]) -> None:
    """Run `holoflow camera` with these arguments."""
    parser = ArgumentParser(prog="holoflow camera", description=__doc__)
    parser.add_argument("--rig", required=True, help="the rig file")
    parser.add_argument("--camera", choices=get_args(CameraKind), default="flir")
    parser.add_argument("--producer", type=Path, metavar="FILE.cti", help="the GenTL producer, for --camera gentl")
    parser.add_argument(
        "--listen", metavar="tcp://HOST:PORT", help="serve other hosts, on this port and the next three"
    )
    parser.add_argument("--keys", type=Path, metavar="FILE", help="from holoflow keys; --listen needs it")
    parser.add_argument("--replay", type=Playlist.model_validate_json, help=SUPPRESS)
    parser.add_argument("--supervised", type=Path, help=SUPPRESS)
    given = parser.parse_args(arguments)
    if given.supervised:
        run_stage(partial(_serve_a_run, given), "vital")
    else:
        run_stage(partial(_serve_alone, given), "alone")


def _serve_a_run(given: Namespace, lifeline: Lifeline) -> None:
    folder = CameraFolder(given.supervised)
    heartbeat, checkpoint = Heartbeat(folder.heartbeat), folder.checkpoint.read()
    choice, resumed = CameraChoice(given.camera, given.producer), checkpoint and checkpoint.position
    with closing(open_source(choice, Rig.load(given.rig), given.replay, resumed)) as source, ExitStack() as opened:
        server = CameraServer(source, Endpoints.find(folder.path, names=CAMERA_SOCKETS), opened, folder)
        server.serve(lifeline, heartbeat.progress)


def _serve_alone(given: Namespace, lifeline: Lifeline) -> None:
    with ExitStack() as opened:
        folder = Path(opened.enter_context(TemporaryDirectory(prefix="holoflow-")))
        endpoints = Endpoints.offer(folder, CAMERA_SOCKETS, given.listen, given.keys)
        source = open_source(CameraChoice(given.camera, given.producer), Rig.load(given.rig))
        server = CameraServer(opened.enter_context(closing(source)), endpoints, opened, None)
        print(f"The camera is at {given.listen or folder}. Ctrl-C stops.", flush=True)
        server.serve(lifeline)


if __name__ == "__main__":
    main(sys.argv[1:])
