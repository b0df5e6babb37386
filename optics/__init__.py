"""Sampling, propagation, Mie scattering, the forward model and the simulator."""

from .angular_spectrum import AngularSpectrum, propagate
from .backend.algebra import applied, inverse, product
from .backend.arrays import CPU, Array, Backend, choose_backend
from .backend.graphs import cuda_graph
from .backend.pairs import pairs_within
from .backend.transfers import Queued, Transfers
from .backpropagation import Backpropagator, Peaks, PlaneBatch
from .forward import ForwardModel, Patches
from .fourier import fast_even, resample, synthesise
from .light import Light, fade, plane_waves, radii, wavenumbers
from .mie import FormFactors, sphere_spectra, sphere_spectrum
from .radial import RadialModel, coarser, transform
from .rays import PATCH
from .residual import Noise, ResidualSpectrum
from .sampling import Sampling
from .scatterers import Scatterers

__all__ = [
    "CPU",
    "PATCH",
    "AngularSpectrum",
    "Array",
    "Backend",
    "Backpropagator",
    "FormFactors",
    "ForwardModel",
    "Light",
    "Noise",
    "Patches",
    "Peaks",
    "PlaneBatch",
    "Queued",
    "RadialModel",
    "ResidualSpectrum",
    "Sampling",
    "Scatterers",
    "Transfers",
    "applied",
    "choose_backend",
    "coarser",
    "cuda_graph",
    "fade",
    "fast_even",
    "inverse",
    "pairs_within",
    "plane_waves",
    "product",
    "propagate",
    "radii",
    "resample",
    "sphere_spectra",
    "sphere_spectrum",
    "synthesise",
    "transform",
    "wavenumbers",
]
