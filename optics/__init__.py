"""Sampling, propagation, Mie scattering, the forward model and the simulator."""

from .arrays import CPU, Array, Backend, choose_backend
from .light import Light
from .scoring import Score, match, score
from .sensor import Sensor
from .simulator import Simulator, Spheres

__all__ = [
    "CPU",
    "Array",
    "Backend",
    "Light",
    "Score",
    "Sensor",
    "Simulator",
    "Spheres",
    "choose_backend",
    "match",
    "score",
]
