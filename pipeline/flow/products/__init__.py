"""What tracks say about the flow, gathered frame by frame in bounded memory."""

from ...measures import view_um
from .analysis import FlowAnalysis
from .files import analyze
from .report import FlowReport
from .sums import Estimate

__all__ = ["Estimate", "FlowAnalysis", "FlowReport", "analyze", "view_um"]
