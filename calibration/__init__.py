"""Procedures that measure a rig and write its calibration."""

from .filming import film_steps
from .procedure import calibrate
from .report import Report
from .shots import Known, Shots, Stage, open_shots

__all__ = ["Known", "Report", "Shots", "Stage", "calibrate", "film_steps", "open_shots"]
