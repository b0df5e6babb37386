"""Procedures that measure a rig and write its calibration."""

from .capture import capture_calibration_frames
from .frames import CalibrationFrames, FramesWithLength, TranslationStage, open_calibration_frames
from .panels import BLUE, ORANGE
from .procedure import calibrate
from .report import PANEL_INCHES, CalibrationReport

__all__ = [
    "BLUE",
    "ORANGE",
    "PANEL_INCHES",
    "CalibrationFrames",
    "CalibrationReport",
    "FramesWithLength",
    "TranslationStage",
    "calibrate",
    "capture_calibration_frames",
    "open_calibration_frames",
]
