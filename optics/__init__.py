"""Sampling, propagation, Mie scattering, the forward model and the simulator."""

from .algebra import inverse, product
from .arrays import CPU, Array, Backend, choose_backend
from .backpropagation import Backpropagator, Tier
from .diffuser import Diffuser, in_air, measure_ballistic
from .forward import ForwardModel, Patches
from .fourier import resample
from .light import Light
from .mie import sphere_spectra, sphere_spectrum
from .replay import replayed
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
    "Diffuser",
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
    "in_air",
    "inverse",
    "match",
    "measure_ballistic",
    "product",
    "replayed",
    "resample",
    "score",
    "sphere_spectra",
    "sphere_spectrum",
]
