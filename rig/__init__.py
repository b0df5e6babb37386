"""What all parts agree on: the rig file, frame and particle records, and their wire form."""

from .calibration import Calibration, Measured
from .columns import FIGURES, particles_from
from .description import Camera, Optics, Particle, Rig, Sample, Simulation
from .errors import HoloflowError
from .records import ERROR, PARTICLE, POSITION, VELOCITY, Detections, Frame, vectors
from .reports import Rate, Setup, Status, Stored
from .shots import Continuity, Event, Gap, Shot, has_picture
from .wire import Record

__all__ = [
    "ERROR",
    "FIGURES",
    "PARTICLE",
    "POSITION",
    "VELOCITY",
    "Calibration",
    "Camera",
    "Continuity",
    "Detections",
    "Event",
    "Frame",
    "Gap",
    "HoloflowError",
    "Measured",
    "Optics",
    "Particle",
    "Rate",
    "Record",
    "Rig",
    "Sample",
    "Setup",
    "Shot",
    "Simulation",
    "Status",
    "Stored",
    "has_picture",
    "particles_from",
    "vectors",
]
