"""From frames to particles: the localiser, the flow, the live system's stages, and the one-call API."""

from .api import FrameWarning, analyze, draw, locate, refocus, stream

__all__ = ["FrameWarning", "analyze", "draw", "locate", "refocus", "stream"]
