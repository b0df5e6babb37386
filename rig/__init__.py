"""What all parts agree on: the rig file, frame and particle records, and their wire form.

Also public are `calibration`, `client`, `commands`, `cores`, `extras`, `processes`, `toml_file` and `transport`.
"""

from .calibration import Calibration, Measured
from .description import Camera, Network, Optics, Particle, Rig, Sample, Simulation
from .errors import HoloflowError
from .logs import log_file, log_to_file, log_to_stderr, logger
from .published import PUBLISHED_BEADS, PUBLISHED_RIG, PUBLISHED_SHAPE
from .records.columns import FIGURES, particles_from
from .records.detections import ERROR, PARTICLE, POSITION, VELOCITY, Detections, Frame, spread_over, vectors
from .records.reports import Rate, Setup, Status, Stored
from .records.saturation import MOST_SATURATED, at_full_scale, full_scale, thinned
from .records.stream import Continuity, Event, Gap, StampedFrame, frame_number, has_picture, printable
from .transport import Record

__all__ = [
    "ERROR",
    "FIGURES",
    "MOST_SATURATED",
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
    "Simulation",
    "StampedFrame",
    "Status",
    "Stored",
    "at_full_scale",
    "frame_number",
    "full_scale",
    "has_picture",
    "log_file",
    "log_to_file",
    "log_to_stderr",
    "logger",
    "particles_from",
    "printable",
    "spread_over",
    "thinned",
    "vectors",
]
