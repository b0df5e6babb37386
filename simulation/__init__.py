"""Simulated holograms: beam propagation, sensor noise, flowing suspensions, and scoring against their truth."""

from .beam_propagation import Simulator
from .scoring import Score, match, score
from .sensor import Sensor
from .spheres import Spheres
from .suspension import Suspension

__all__ = ["Score", "Sensor", "Simulator", "Spheres", "Suspension", "match", "score"]
