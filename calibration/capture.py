"""Prompts for each calibration step, and captures its frames from a camera."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from ..acquisition.server import CameraChoice, open_camera
from ..rig import Event, Frame, HoloflowError, Rig, has_picture
from .frames import CalibrationFrames, FramesWithLength, TranslationStage
from .simulated_targets import SimulatedTargets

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


def capture_calibration_frames(
    rig: Rig,
    choice: CameraChoice,
    stage: TranslationStage,
    confirm: Callable[[str], bool],
    ask_um: Callable[[str], float],
) -> tuple[Rig, CalibrationFrames]:
    """Capture the steps that the user confirms. Return them after the rig, with the camera's serial and region."""
    rig = rig.model_copy(update={"camera": rig.camera.model_copy(update={"trigger": None}), "calibration": None})
    with closing(open_camera(choice, rig)) as camera:  # a missing camera is better found before the first step
        own = {key: camera.settings.get(key) for key in ("serial", "region")}
    targets = SimulatedTargets(rig, stage) if choice.kind == "simulated" else None
    captured: dict[str, Any] = {}
    for step, (instruction, question) in STEPS.items():
        if (step in ("sideways", "axial") and "stuck" not in captured) or not confirm(instruction):
            continue
        length_um = 0.0
        while question and not length_um:
            length_um = ask_um(question)
        frames = targets.capture(step, FRAMES, length_um) if targets else _capture(rig, choice)
        captured[step] = FramesWithLength(frames, length_um) if question else frames
    return rig.model_copy(update={"camera": rig.camera.model_copy(update=own)}), CalibrationFrames(**captured)


def _capture(rig: Rig, choice: CameraChoice) -> list[Frame]:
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
