"""What all parts agree on: the rig file, frame and particle records, and their wire form."""

from .description import Camera, Optics, Particle, Rig, Sample
from .errors import HoloflowError
from .records import ERROR, PARTICLE, POSITION, VELOCITY, Detections, Frame, vectors

__all__ = [
    "ERROR",
    "PARTICLE",
    "POSITION",
    "VELOCITY",
    "Camera",
    "Detections",
    "Frame",
    "HoloflowError",
    "Optics",
    "Particle",
    "Rig",
    "Sample",
    "vectors",
]
