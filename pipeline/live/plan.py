"""What a run is to do, and the private folder in which its stages find that and each other."""

import sys
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel

from ...acquisition.cameras.choice import CameraKind
from ...acquisition.server.playlist import Playlist
from ...recording import Storage
from ...rig import Rig
from ...rig.transport.endpoints import CAMERA_SOCKETS, RUN_SOCKETS, Endpoints

Absolute = Annotated[Path, AfterValidator(Path.absolute)]  # the stages work in the run's folder


class Plan(BaseModel, frozen=True, extra="forbid"):
    rig: Rig
    camera: CameraKind = "flir"
    producer: Absolute | None = None
    camera_python: Absolute | None = None
    attach: str | None = None  # where a camera is already running, to be used in place of starting one
    replay: Playlist | None = None  # in place of a camera
    stored: bool = False  # a replay shows its recording's particles, and finds none
    background: Absolute | None = None
    output: Absolute | None = None
    storage: Storage = Storage()
    frames: int | None = None
    device: str = "auto"
    monitor: bool = False
    listen: str | None = None
    keys: Absolute | None = None
    patience_s: float = 60  # how long the localiser or the monitor may show no sign of life


class RunFolder(BaseModel, frozen=True):
    plan: Plan
    folder: Path
    public: Endpoints  # the supervisor's control and stream
    inner: Endpoints  # the localiser's results go to the supervisor, and from there to the recorder's log
    camera: Endpoints

    @classmethod
    def lay_out(cls, plan: Plan, folder: Path) -> Self:
        public = Endpoints.offer(folder, RUN_SOCKETS, plan.listen, plan.keys)
        inner = Endpoints.private(folder / "inner", ("results", "log"))
        if plan.attach:
            camera = Endpoints.find(plan.attach, plan.keys, CAMERA_SOCKETS)
        else:
            camera = Endpoints.offer(folder / "camera", CAMERA_SOCKETS)
        run = cls(plan=plan, folder=folder, public=public, inner=inner, camera=camera)
        (folder / "run.json").write_text(run.model_dump_json(), encoding="utf-8")
        (folder / "rig.toml").write_text(plan.rig.to_toml(), encoding="utf-8")
        return run

    @classmethod
    def of_this_stage(cls) -> Self:
        """The run whose folder is this process's first argument."""
        return cls.at(Path(sys.argv[1]))

    @classmethod
    def at(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "run.json").read_bytes())

    def pulse(self, stage: str) -> Path:
        """The file that a stage touches to show that it does not hang."""
        return self.folder / f"{stage}.pulse"
