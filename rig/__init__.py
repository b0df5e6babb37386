"""What all parts agree on: the rig file, frame and particle records, and their wire form."""

from .calibration import Calibration, Measured
from .columns import FIGURES, particles_from
from .description import Camera, Network, Optics, Particle, Rig, Sample, Simulation
from .errors import HoloflowError
from .published import PUBLISHED_BEADS, PUBLISHED_RIG, PUBLISHED_SHAPE
from .records import ERROR, PARTICLE, POSITION, VELOCITY, Detections, Frame, spread_over, vectors
from .reports import Rate, Setup, Status, Stored
from .shots import Continuity, Event, Gap, Shot, has_picture
from .wire import Record

__all__ = [
    "ERROR",
    "FIGURES",
    "PARTICLE",
    "POSITION",
    "PUBLISHED_BEADS",
    "PUBLISHED_RIG",
    "PUBLISHED_SHAPE",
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
    "Network",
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
    "spread_over",
    "vectors",
]
