"""What a run is to do, and the private folder in which its stages find that and each other."""

import sys
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field

from ...acquisition.server import CameraFolder, CameraKind, Playlist
from ...recording import Storage
from ...rig import Rig, Sample
from ...rig.processes import StateFile
from ...rig.transport import CAMERA_SOCKETS, RUN_SOCKETS, Endpoints

Absolute = Annotated[Path, AfterValidator(Path.absolute)]  # the stages work in the run's folder


class Plan(BaseModel, frozen=True, extra="forbid"):
    """The user's choices for one run."""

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
    patience_s: float = 60  # how long a stage may show no sign of life
    working_folder: Path = Field(default_factory=Path.cwd)  # where a preview saves its pictures and recordings


class RunFolder(BaseModel, frozen=True):
    """A run's plan and sockets, as they are stored in its temporary folder."""

    plan: Plan
    folder: Path
    public: Endpoints  # the supervisor's control and stream
    inner: Endpoints  # the localiser's results go to the supervisor, and from there to the recorder's log
    camera: Endpoints

    @classmethod
    def lay_out(cls, plan: Plan, folder: Path) -> Self:
        """Choose the run's sockets, and store them with the plan."""
        public = Endpoints.offer(folder, RUN_SOCKETS, plan.listen, plan.keys)
        inner = Endpoints.private(folder / "inner", ("results", "log"))
        if plan.attach:
            camera = Endpoints.find(plan.attach, plan.keys, CAMERA_SOCKETS)
        else:
            camera = Endpoints.offer(folder / "camera", CAMERA_SOCKETS)
        run = cls(plan=plan, folder=folder, public=public, inner=inner, camera=camera)
        (folder / "run.json").write_text(run.model_dump_json(), encoding="utf-8")
        return run

    @classmethod
    def of_this_stage(cls) -> Self:
        """Return the run whose folder is this process's first argument."""
        return cls.at(Path(sys.argv[1]))

    @classmethod
    def at(cls, folder: Path) -> Self:
        """Return the run that is laid out in `folder`."""
        return cls.model_validate_json((folder / "run.json").read_bytes())

    @property
    def camera_folder(self) -> CameraFolder:
        """The files of the run's own camera process. There are none for a camera that it has attached to."""
        return CameraFolder(self.folder / "camera")

    @property
    def new_sample(self) -> StateFile[Sample]:
        """The rig's sample table, once its depths have been changed during the run."""
        return StateFile(self.folder / "sample.json", Sample)

    def present_rig(self) -> Rig:
        """Return the plan's rig, with the depths that hold now."""
        return self.plan.rig.model_copy(update={"sample": self.new_sample.read() or self.plan.rig.sample})

    def heartbeat(self, stage: str) -> Path:
        """Return the file in which a stage shows its progress."""
        return self.folder / f"{stage}-heartbeat.json"
