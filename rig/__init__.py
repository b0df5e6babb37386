"""What all parts agree on: the rig file, frame and particle records, and their wire form."""

from .columns import FIGURES, particles_from
from .description import Camera, Optics, Particle, Rig, Sample, Simulation
from .errors import HoloflowError
from .records import ERROR, PARTICLE, POSITION, VELOCITY, Detections, Frame, vectors
from .reports import End, Rate, Setup, Status
from .wire import Record

__all__ = [
    "ERROR",
    "FIGURES",
    "PARTICLE",
    "POSITION",
    "VELOCITY",
    "Camera",
    "Detections",
    "End",
    "Frame",
    "HoloflowError",
    "Optics",
    "Particle",
    "Rate",
    "Record",
    "Rig",
    "Sample",
    "Setup",
    "Simulation",
    "Status",
    "particles_from",
    "vectors",
]
