"""Procedures that measure a rig and write its calibration."""

from .filming import film_steps
from .frames import CalibrationFrames, KnownValues, Stage, open_calibration_frames
from .procedure import calibrate
from .report import CalibrationReport

__all__ = [
    "CalibrationFrames",
    "CalibrationReport",
    "KnownValues",
    "Stage",
    "calibrate",
    "film_steps",
    "open_calibration_frames",
]
