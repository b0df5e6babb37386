"""Everything that is worked out once for a rig, a frame size and a model particle."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ...optics import Array, Backend, Backpropagator, ForwardModel, Light, Sampling, replayed, resample, sphere_spectrum
from ...rig import HoloflowError, Rig
from .refine import Refiner
from .stopwatch import Stopwatch

KEPT_POWER = 0.97  # of what the particle scatters into the pupil; a large one leaves the rim dark
LEAST_SPOTS = 12  # resolutions across the view
MOST_PLANES = 1000
MOST_VOXELS = 500_000_000  # the network's volume takes 8 bytes for each


class Instrument:
    def __init__(
        self, rig: Rig, shape: tuple[int, ...], backend: Backend, form: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> None:
        """The model particle is the rig's, unless `form` gives another spectrum."""
        self.backend, self.particle = backend, rig.particle
        if form is None:
            assert rig.particle
            form = partial(sphere_spectrum, Light.of(rig), **rig.particle.model_dump())
        self.sampling = sampling = _sampling_for(rig, shape, form)
        self.model = ForwardModel(sampling, form, backend)
        self.refiner = Refiner(self.model)
        self.backpropagator = Backpropagator(self.model)
        self.stopwatch = Stopwatch()

    @replayed
    def hologram(self, flat: Array) -> Array:
        """A frame that has been divided by its background, on the fine grid and with mean 1."""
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
    most_um = MOST_PLANES * sampling.plane_step_um
    if max(rig.sample.z_max_um, 0) - min(rig.sample.z_min_um, 0) > most_um:
        raise HoloflowError(
            f"The sample reaches further from the focal plane than the {most_um:.0f} µm that can be searched at this "
            "aperture: check that z_min_um and z_max_um are in micrometres"
        )


def _sampling_for(rig: Rig, shape: tuple[int, ...], form: Callable[[np.ndarray], np.ndarray]) -> Sampling:
    k = np.linspace(0, Light.of(rig).band_k, 512)
    power = np.cumsum(abs(form(k)) ** 2 * k)
    lit_k = 1.1 * float(k[np.searchsorted(power, KEPT_POWER * power[-1])])
    sampling = Sampling.of(rig, shape, max(lit_k, LEAST_SPOTS * math.pi / (min(shape) * rig.pixel_um)))
    if (voxels := len(sampling.planes_um) * math.prod(sampling.grid)) > MOST_VOXELS:
        raise HoloflowError(
            f"These frames and this depth range take {voxels / 1e6:.0f} million voxels, and the limit is "
            f"{MOST_VOXELS / 1e6:.0f} million: crop the frames, or narrow z_min_um to z_max_um"
        )
    return sampling
