"""The kinds of camera. Each is imported only if chosen, so a real one needs none of the others' libraries."""

from pathlib import Path
from typing import Literal

from ...rig import Rig
from .driver import Driver

CameraKind = Literal["flir", "gentl", "simulated"]


def open_camera(kind: CameraKind, rig: Rig, producer: Path | None = None) -> Driver:
    if kind == "flir":
        from .flir import FlirCamera

        return Driver(FlirCamera(), rig.camera)
    if kind == "gentl":
        from .gentl import GenTLCamera

        return Driver(GenTLCamera(producer), rig.camera)
    from ..simulated import SimulatedDevice

    return Driver(SimulatedDevice(rig), rig.camera, lockstep_frames=1)  # it can wait while the localiser loads
