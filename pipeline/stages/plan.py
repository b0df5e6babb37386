"""What a run is to do, and the private folder in which its stages find that and each other."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from ...rig import Rig


class Plan(BaseModel, frozen=True, extra="forbid"):
    rig: Rig
    camera: Literal["flir", "simulated"] | None = None
    replay: Path | None = None  # in place of a camera
    background: Path | None = None
    output: Path | None = None
    frames: int | None = None
    device: str = "auto"
    monitor: bool = False


Socket = Literal[
    "frames",  # published by the camera
    "particles",  # published by the localiser
    "camera-localiser",  # the rest are deliveries, named from-to
    "camera-recorder",
    "localiser-recorder",
    "localiser-supervisor",
]


@dataclass(frozen=True)
class Run:
    """Sockets are files in `folder`, so only a user who may enter it can reach them."""

    plan: Plan
    folder: Path

    def address(self, socket: Socket) -> str:
        return f"ipc://{self.folder / socket}"

    def save(self) -> None:
        (self.folder / "plan.json").write_text(self.plan.model_dump_json(), encoding="utf-8")

    @classmethod
    def of_this_stage(cls) -> Self:
        """The run whose folder is this process's argument."""
        folder = Path(sys.argv[1])
        return cls(Plan.model_validate_json((folder / "plan.json").read_bytes()), folder)
