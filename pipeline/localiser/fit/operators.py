"""Everything that is worked out once for a rig, a frame size and a model particle."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from ....optics import (
    Array,
    Backend,
    Backpropagator,
    ForwardModel,
    Light,
    Sampling,
    cuda_graph,
    resample,
    sphere_spectra,
    sphere_spectrum,
)
from ....rig import HoloflowError, Rig
from ..stopwatch import Stopwatch
from .gauss_newton import GaussNewton
from .zones import Zones

KEPT_POWER = 0.97  # of what the particle scatters into the pupil; a large one leaves the rim dark
LEAST_POWER = 0.6  # the same, where the band must be narrowed to fit the limits: most of the forward lobe
LEAST_SPOTS = 12  # resolutions across the view
NARROWEST_BAND = 0.2  # of the rig's, for a particle that is not known yet
SIZE_RATIOS = np.geomspace(0.15, 3, 40)  # to the model particle's diameter
EASY_PLANES, MOST_PLANES = 250, 1000
MOST_VOXELS = 500_000_000  # the network's volume takes 8 bytes for each


class Operators:
    """The forward model, the solver and the backpropagator of the bead model."""

    def __init__(
        self, rig: Rig, shape: tuple[int, ...], backend: Backend, form: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> None:
        """The model particle is the rig's, unless `form` gives another spectrum."""
        self.backend, self.particle = backend, rig.particle
        form, least_power = (form, NARROWEST_BAND**2) if form else (_sphere(rig), LEAST_POWER)
        self.sampling = sampling = _sampling_for(rig, shape, form, least_power)
        self.model = ForwardModel(sampling, form, backend)
        self.solver = GaussNewton(self.model)
        self.backpropagator = Backpropagator(self.model)
        self.stopwatch = Stopwatch()

    def is_for(self, rig: Rig, shape: tuple[int, ...]) -> bool:
        """Return whether these operators are that rig's, for frames of that shape."""
        return self.particle == rig.particle and self.sampling == Sampling.of(rig, shape, self.sampling.band_k)

    @cached_property
    def sized_spectra(self) -> np.ndarray:
        """The size of the spectrum in each ring, for spheres of the model particle's index and of `SIZE_RATIOS`."""
        assert self.particle
        light, k, index = self.sampling.light, self.sampling.ring_k, np.full(len(SIZE_RATIOS), self.particle.index)
        return abs(sphere_spectra(light, k, SIZE_RATIOS * self.particle.diameter_um, index) * light.transfer(k))

    @cached_property
    def zones(self) -> Zones:
        """The coarse map over the view that message passing needs."""
        return Zones(self.sampling, self.backend)

    @cuda_graph
    def hologram(self, flat: Array) -> Array:
        """Return a flat-fielded frame on the fine grid, with mean 1."""
        fine = resample(self.backend, flat.astype(np.float32, copy=False), self.sampling.fine)
        return fine / fine.mean()


def check_size(rig: Rig, shape: tuple[int, ...]) -> None:
    """Refuse, before anything is allocated, a frame that is too small or a cell that is too deep."""
    sampling = Sampling.of(rig, shape)
    if min(sampling.view_um) < LEAST_SPOTS * sampling.resolution_um:
        least = math.ceil(LEAST_SPOTS * sampling.resolution_um / rig.pixel_um)
        raise HoloflowError(
            f"A frame of {shape[1]} x {shape[0]} pixels is too small for this rig, which needs {least} each way: "
            "check the frame, pixel_pitch_um and magnification"
        )
    if rig.particle:
        _sampling_for(rig, shape, _sphere(rig), LEAST_POWER)
    elif excess := _excess(Sampling.of(rig, shape, NARROWEST_BAND * sampling.band_k)):
        raise HoloflowError(excess)


def is_searchable(rig: Rig, shape: tuple[int, ...]) -> bool:
    """Return whether frames of this shape can be searched through the rig's depths with its whole band."""
    return not _excess(Sampling.of(rig, shape))


def _sphere(rig: Rig) -> Callable[[np.ndarray], np.ndarray]:
    assert rig.particle
    return partial(sphere_spectrum, Light.of(rig), **rig.particle.model_dump())


def _sampling_for(
    rig: Rig, shape: tuple[int, ...], form: Callable[[np.ndarray], np.ndarray], least_power: float
) -> Sampling:
    """The band that the particle lights. Where that is too much to search, as without a lens, as much as can be."""
    k = np.linspace(0, Light.of(rig).band_k, 512)
    power = np.cumsum(abs(form(k)) ** 2 * k)
    lit_k, needed_k = k[np.searchsorted(power, np.array([KEPT_POWER, least_power]) * power[-1])].tolist()
    least_k = LEAST_SPOTS * math.pi / (min(shape) * rig.pixel_um)
    sampling, narrowest_k = Sampling.of(rig, shape, max(1.1 * lit_k, least_k)), max(needed_k, least_k)
    while sampling.band_k > narrowest_k and (_excess(sampling) or _is_mostly_padding(sampling)):
        sampling = Sampling.of(rig, shape, max(0.95 * sampling.band_k, narrowest_k))
    if excess := _excess(sampling):
        raise HoloflowError(excess)
    return sampling


def _is_mostly_padding(sampling: Sampling) -> bool:
    """Whether the steepest light from the deep end misses the view by far, and would take most of the time."""
    deepest_um = max(abs(sampling.z_min_um), abs(sampling.z_max_um))
    return deepest_um > EASY_PLANES * sampling.plane_step_um and sampling.slope * deepest_um > 2 * max(sampling.view_um)


def _excess(sampling: Sampling) -> str:
    """Why this is too much to search; empty if it is not."""
    most_um = MOST_PLANES * sampling.plane_step_um
    if max(sampling.z_max_um, 0) - min(sampling.z_min_um, 0) > most_um:
        return (
            f"The sample reaches further from the focal plane than the {most_um:.0f} µm that can be searched at this "
            "aperture: check that z_min_um and z_max_um are in micrometres"
        )
    if (voxels := len(sampling.planes_um) * math.prod(sampling.grid)) > MOST_VOXELS:
        return (
            f"These frames and this depth range take {voxels / 1e6:.0f} million voxels, and the limit is "
            f"{MOST_VOXELS / 1e6:.0f} million: crop the frames, or narrow z_min_um to z_max_um"
        )
    return ""
