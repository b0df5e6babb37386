"""The 3D flow field, and what each particle does on top of it: diffusion, swimming and turns."""

from .diffusion import Diffusion, MeanSquaredDisplacement
from .drift import separate_flow
from .field import FlowField
from .paths import smoothed_paths
from .swimming import is_swimming, persistence, swimming_summary
from .track_table import TrackTable

__all__ = [
    "Diffusion",
    "FlowField",
    "MeanSquaredDisplacement",
    "TrackTable",
    "is_swimming",
    "persistence",
    "separate_flow",
    "smoothed_paths",
    "swimming_summary",
]
