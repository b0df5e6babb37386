"""Opens a camera or a replay. Each is imported only if chosen, so a real camera needs none of the others' libraries."""

import sys
from typing import Any, Protocol

from ...rig import HoloflowError, Record, Rig
from ...rig.commands import Command
from ..cameras import Driver, FlirCamera, GenTLCamera, StreamPosition
from .playlist import Playlist
from .process import CameraChoice, RemoteDriver


class RecordSource(Protocol):
    """A camera's driver, or a player."""

    @property
    def lockstep_frames(self) -> float:
        """How many of the first frames each wait until the localiser has dealt with the one before."""
        ...

    @property
    def state(self) -> Any:
        """One of the states of a `Status`."""
        ...

    @property
    def settings(self) -> dict[str, Any]:
        """The camera's settings as read back, or the replay's."""
        ...

    def take(self) -> list[Record]:
        """Return the frames, gaps and events that come within a tick."""
        ...

    def obey(self, command: Command) -> None:
        """Carry out a command, or raise a `HoloflowError` that says why not."""

    def close(self) -> None:
        """Let go of the camera or the files."""


def open_camera(choice: CameraChoice, rig: Rig) -> Driver | RemoteDriver:
    """Open a camera with the rig's settings, in its own Python if it has one."""
    return RemoteDriver(choice, rig) if choice.python and choice.kind != "simulated" else _open_driver(choice, rig)


def open_source(
    choice: CameraChoice, rig: Rig, replay: Playlist | None = None, resumed: StreamPosition | None = None
) -> RecordSource:
    """Open a replay or a camera in this process. A camera's stream goes on from `resumed`."""
    if sys.version_info < (3, 11) and (replay or choice.kind == "simulated"):
        raise HoloflowError("Only a real camera runs on Python 3.10: the simulated one and replay need 3.11 or newer")
    if replay:
        from .player import Player

        return Player(replay, rig)
    return _open_driver(choice, rig, resumed)


def _open_driver(choice: CameraChoice, rig: Rig, resumed: StreamPosition | None = None) -> Driver:
    if choice.kind == "simulated":
        from ..simulated import SimulatedDevice

        return Driver(SimulatedDevice(rig), rig.camera, resumed, lockstep_frames=1)  # it waits for the localiser
    return Driver(FlirCamera() if choice.kind == "flir" else GenTLCamera(choice.producer), rig.camera, resumed)
