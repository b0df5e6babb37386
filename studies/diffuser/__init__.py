"""The diffuser study: how much ballistic light a learned reconstruction needs."""

from .correlation import CorrelationCurve
from .presets import PRESETS, DiffuserSetup
from .recorded import measure_curve, read_shifts_um, report_curve, study_pairs
from .study import run_study

__all__ = [
    "PRESETS",
    "CorrelationCurve",
    "DiffuserSetup",
    "measure_curve",
    "read_shifts_um",
    "report_curve",
    "run_study",
    "study_pairs",
]
