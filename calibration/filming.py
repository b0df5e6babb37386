"""Leading the user through the steps at a camera."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from ..acquisition.server import CameraChoice, open_camera
from ..rig import Event, Frame, HoloflowError, Rig, has_picture
from .bench import Bench
from .frames import CalibrationFrames, KnownValues, Stage

FRAMES = 16  # of each step
STEPS = {  # what to do, and the length to ask for
    "dark": ("Block the beam.", ""),
    "background": ("Unblock the beam, and fill the cell with clean medium.", ""),
    "sample": ("Fill the cell with a dilute, stirred suspension of beads of one kind.", ""),
    "grid": ("Put a grid or a ruling in focus.", "Its period"),
    "stuck": ("Put in beads that are stuck to a wall, within the rig file's depths. Note the stage's position.", ""),
    "sideways": ("From that position, move the stage sideways by about a third of the view.", "The move"),
    "axial": ("From that position, move the stage along the axis alone, keeping within those depths.", "The move"),
}


def film_steps(
    rig: Rig,
    choice: CameraChoice,
    stage: Stage,
    confirm: Callable[[str], bool],
    ask_um: Callable[[str], float],
) -> tuple[Rig, CalibrationFrames]:
    """The shots that the user agrees to, and the rig with the camera's own serial number and region in it."""
    rig = rig.model_copy(update={"camera": rig.camera.model_copy(update={"trigger": None}), "calibration": None})
    with closing(open_camera(choice, rig)) as camera:  # a missing camera is better found before the first step
        own = {key: camera.settings.get(key) for key in ("serial", "region")}
    bench = Bench(rig, stage) if choice.kind == "simulated" else None
    shots: dict[str, Any] = {}
    for step, (instruction, question) in STEPS.items():
        if (step in ("sideways", "axial") and "stuck" not in shots) or not confirm(instruction):
            continue
        length_um = 0.0
        while question and not length_um:
            length_um = ask_um(question)
        frames = bench.film(step, FRAMES, length_um) if bench else _film(rig, choice)
        shots[step] = KnownValues(frames, length_um) if question else frames
    return rig.model_copy(update={"camera": rig.camera.model_copy(update=own)}), CalibrationFrames(**shots)


def _film(rig: Rig, choice: CameraChoice) -> list[Frame]:
    """The camera is opened afresh, so that it holds no frames from while the user was at work."""
    frames: list[Frame] = []
    with closing(open_camera(choice, rig)) as camera:
        while len(frames) < FRAMES:
            for record in camera.take():
                if isinstance(record, Event) and record.kind == "warning" and not record.values:
                    raise HoloflowError(f"The calibration has stopped. {record.text.partition('. ')[0]}")
                if isinstance(record, Frame) and has_picture(record):
                    frames.append(record)
    return frames
