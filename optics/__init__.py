"""Sampling, propagation, Mie scattering, the forward model and the simulator."""

from .arrays import CPU, Array, Backend, choose_backend
from .backpropagation import Backpropagator, Tier
from .forward import ForwardModel, Patches
from .fourier import resample
from .light import Light
from .mie import sphere_spectra, sphere_spectrum
from .residual import Noise, Spectrometer
from .sampling import Sampling
from .scatterers import Scatterers
from .scoring import Score, match, score
from .sensor import Sensor
from .simulator import Simulator, Spheres

__all__ = [
    "CPU",
    "Array",
    "Backend",
    "Backpropagator",
    "ForwardModel",
    "Light",
    "Noise",
    "Patches",
    "Sampling",
    "Scatterers",
    "Score",
    "Sensor",
    "Simulator",
    "Spectrometer",
    "Spheres",
    "Tier",
    "choose_backend",
    "match",
    "resample",
    "score",
    "sphere_spectra",
    "sphere_spectrum",
]
