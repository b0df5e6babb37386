"""`holoflow doctor`"""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ..rig import HoloflowError, Rig
from .options import CameraOption, CameraPython, Producer


def doctor(
    rig: Annotated[Path | None, Option("--rig", help="The rig file, whose camera is tried.")] = None,
    camera: CameraOption = "flir",
    producer: Producer = None,
    camera_python: CameraPython = None,
    folder: Annotated[Path, Option(help="Where you will record.")] = Path(),
) -> None:
    """Check the camera, USB buffers, GPU, TensorRT, display and disk, and say what to fix."""
    from ..acquisition.server import CameraChoice
    from .checks import Checks

    checks, is_fit = Checks(rig and Rig.load(rig), CameraChoice(camera, producer, camera_python), folder), True
    for name, check, is_vital in (
        ("Camera", checks.camera, bool(rig)),
        ("USB buffers", checks.usb_buffers, camera != "simulated"),
        ("GPU", checks.gpu, False),
        ("TensorRT", checks.tensorrt, False),
        ("Display", checks.display, False),
        ("Disk", checks.disk, True),
    ):
        try:
            verdict, text = "ok", check()
        except HoloflowError as error:
            verdict, text, is_fit = "FIX" if is_vital else "note", str(error), is_fit and not is_vital
        print(f"{verdict:5}{name:13}{text}", flush=True)
    raise Exit(0 if is_fit else 1)
