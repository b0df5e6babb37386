"""What tracks say about the flow and the particles, gathered frame by frame."""

from ...measures import view_um
from .analysis import FlowAnalysis
from .channel import Channel
from .report import FlowReport, require_figure_format
from .sources import analyze
from .statistics import Estimate
from .survey import Survey, survey_frames

__all__ = [
    "Channel",
    "Estimate",
    "FlowAnalysis",
    "FlowReport",
    "Survey",
    "analyze",
    "require_figure_format",
    "survey_frames",
    "view_um",
]
