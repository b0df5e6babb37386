"""Starts the camera process, which may have a Python of its own, and takes frames from it."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

from ...rig import HoloflowError, Record, Rig, Status
from ...rig.commands import Report
from ...rig.cores import core_limits
from ...rig.processes import LONG_STEPS, ChildProcess
from ...rig.transport import CAMERA_SOCKETS, Attach, Client, Detach, Endpoints, Next
from .playlist import Playlist

CameraKind = Literal["flir", "gentl", "simulated"]

OPENING_S = 60
CLOSING_S = 4  # for a camera to stop streaming and be let go of


class CameraChoice(NamedTuple):
    """Which camera to open, and how."""

    kind: CameraKind = "flir"
    producer: Path | None = None  # the .cti file of a GenTL camera
    python: Path | None = None  # of the camera's own environment

    @property
    def step_patiences(self) -> float:
        """How many patiences one frame may take. Only a simulated one needs long."""
        return LONG_STEPS if self.kind == "simulated" else 1

    def start(self, rig: Rig, folder: Path, replay: Playlist | None = None) -> ChildProcess:
        """Start the camera process on the sockets that are offered in `folder`."""
        (folder / "rig.toml").write_text(rig.to_toml(), encoding="utf-8")
        return self.start_with(folder, rig="rig.toml", replay=replay and replay.model_dump_json())

    def start_with(self, folder: Path, **options: object) -> ChildProcess:
        """Start it with these options of `holoflow camera`."""
        options |= {"supervised": folder, "camera": self.kind, "producer": self.producer and self.producer.absolute()}
        arguments = [f"--{name}={value}" for name, value in options.items() if value]
        python = self.python and self.python.absolute()
        return ChildProcess("camera", "holoflow.acquisition", arguments, folder, core_limits(1), python)


class RemoteDriver:
    """Gives the frames of a camera in another Python, as a `Driver` gives those of one in this Python."""

    def __init__(self, choice: CameraChoice, rig: Rig) -> None:
        with ExitStack() as opened:
            folder = Path(opened.enter_context(TemporaryDirectory(prefix="holoflow-", ignore_cleanup_errors=True)))
            endpoints = Endpoints.offer(folder, CAMERA_SOCKETS)
            self._control = opened.enter_context(Client(endpoints, "control"))
            self._frames, self._after = opened.enter_context(Client(endpoints, "recorder")), 0
            self._process = choice.start(rig, folder)
            opened.callback(self._process.end, CLOSING_S)
            self._ask(self._control, Attach(recorded=True))
            opened.callback(self._control.ask, Detach(), give_up=lambda waited_s: waited_s > CLOSING_S)
            self._opened = opened.pop_all()

    @property
    def settings(self) -> dict[str, Any]:
        """The camera's settings as read back."""
        return self._status().settings

    @property
    def state(self) -> str:
        """Either "streaming" or "disconnected"."""
        return self._status().state

    def take(self) -> list[Record]:
        """Return the next record, if it comes soon."""
        request, *records = self._ask(self._frames, Next(self._after))
        assert isinstance(request, Next), "the run is never stopped"
        self._after = request.after
        return records

    def close(self) -> None:
        """End the camera process."""
        self._opened.close()

    def _status(self) -> Status:
        return next(each for each in self._ask(self._control, Report()) if isinstance(each, Status))

    def _ask(self, client: Client, request: Record) -> list[Record]:
        if reply := client.ask(request, give_up=lambda waited_s: waited_s > OPENING_S or self._process.has_ended):
            return reply
        self._process.end(CLOSING_S)
        raise HoloflowError(self._process.failure or "The camera does not answer")
