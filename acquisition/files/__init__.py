"""Frames that were taken earlier: files, folders, arrays and recordings, all read as one kind of sequence."""

from .folder import split_choice
from .formats import IMAGES
from .inputs import Inputs, RigSource, as_rig, average, mean_frame, open_inputs
from .names import natural_order
from .sequence import FrameSequence, FrameSource

__all__ = [
    "IMAGES",
    "FrameSequence",
    "FrameSource",
    "Inputs",
    "RigSource",
    "as_rig",
    "average",
    "mean_frame",
    "natural_order",
    "open_inputs",
    "split_choice",
]
