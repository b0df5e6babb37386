"""Simulated frames to learn from: of random rigs with the faults of real ones, of the published rig, or of a user's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from scipy.ndimage import gaussian_filter

from ..optics import CPU, Sampling
from ..pipeline.localiser import FlatField, check_size, filled_in, smooth_background
from ..rig import (
    PUBLISHED_RIG,
    PUBLISHED_SHAPE,
    Camera,
    Frame,
    HoloflowError,
    Optics,
    Particle,
    Rig,
    Sample,
    spread_over,
)
from ..simulation import Sensor, Simulator, Spheres
from .samples import Conditions, shoot

MOST_PARTICLES = 12_000  # in the simulator's cell; more would only slow the training
MOST_VOXELS = 2_000_000  # in a scene of a user's rig
SPOTS = (60, 230)  # across a scene
NOISE_FRAMES = 16
HIT_VOXELS = (1.8,) * 3  # about as far as the fit can pull a proposal in


@dataclass(frozen=True)
class Scene:
    """One simulated frame to learn from, with its rig and its truth."""

    rig: Rig
    flat: np.ndarray  # the frame, divided by its background
    truth_um: np.ndarray  # (n, 3), where the particles in view appear to be under a plane wave


SceneSource: TypeAlias = Callable[[np.random.Generator], Scene]


def published_scene(beads: list[int], rng: np.random.Generator) -> Scene:
    """Simulate a noise-free frame of the published rig, with one of these counts of beads."""
    simulated = shoot(PUBLISHED_RIG, PUBLISHED_SHAPE, Conditions(int(rng.choice(beads))), int(rng.integers(2**62)))
    return Scene(PUBLISHED_RIG, simulated.frame.pixels, simulated.truth_um)


def random_scene(rng: np.random.Generator) -> Scene:
    """Simulate a frame of a random rig and sample, with the faults of real ones."""
    rig, shape = _random_rig(rng)
    # The user's rig file leaves out a little aberration.
    true_rig = rig.varied(spherical_aberration_rad=rng.normal(0, 0.5) * (rng.random() < 0.3))
    intensity, truth_um = _simulate(rng, true_rig, shape)
    return Scene(rig, _add_faults(rng, intensity), truth_um)


@dataclass(frozen=True)
class OwnRig:
    """A source of simulated particles on a user's rig, under the noise of its own empty frames."""

    rig: Rig
    noise: np.ndarray  # (frames, rows, columns), each an empty frame divided by its background

    @classmethod
    def of(cls, rig: Rig, empty: Sequence[Frame]) -> Self:
        """Take the noise from frames of the empty cell. The rig must declare or have calibrated its particle."""
        rig = filled_in(rig)
        if not rig.particle:
            raise HoloflowError("Training needs the rig file's [particle]: `holoflow locate` prints an estimate of it")
        frames = [frame.pixels.astype(np.float32) for frame in spread_over(empty, NOISE_FRAMES)]
        check_size(rig, frames[0].shape)
        total, flats = sum(frames), []
        for frame in frames:  # a background that held the frame itself would take away some of its noise
            background = (total - frame) / (len(frames) - 1) if len(frames) > 1 else smooth_background(frame)
            if not background.mean() > 0 or (flat := FlatField(background, CPU, rig.calibration)(frame)) is None:
                raise HoloflowError("The background has a blank frame: each must show the lit, empty cell")
            flats.append(flat)
        return cls(rig, np.array(flats, np.float16))

    def __call__(self, rng: np.random.Generator) -> Scene:
        noise = self.noise[rng.integers(len(self.noise))]
        sampling = Sampling.of(self.rig, noise.shape)
        side_um = _spot_um(self.rig) * float(np.clip(math.sqrt(MOST_VOXELS / len(sampling.planes_um)), *SPOTS))
        rows, columns = (min(round(side_um / self.rig.pixel_um), side) for side in noise.shape)
        top, left = rng.integers(np.subtract(noise.shape, (rows, columns)) + 1)
        intensity, truth_um = _simulate(rng, self.rig, (rows, columns))
        return Scene(self.rig, intensity * noise[top : top + rows, left : left + columns], truth_um)


def _simulate(rng: np.random.Generator, rig: Rig, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    simulator = Simulator(rig, shape)
    spheres = _random_sample(rng, rig, simulator)
    seen_um = simulator.wrap(spheres.xyz_um)[simulator.in_view(spheres.xyz_um)]
    return simulator.intensity(spheres), Sampling.of(rig, shape).apparent(seen_um)


def _spot_um(rig: Rig) -> float:
    """The width of a particle's focus."""
    assert rig.particle
    return max(Sampling.of(rig, (1, 1)).resolution_um, 0.6 * rig.particle.diameter_um)


def _log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return math.exp(rng.uniform(math.log(least), math.log(most)))


def _random_rig(rng: np.random.Generator) -> tuple[Rig, tuple[int, int]]:
    wavelength_um, aperture = rng.uniform(0.4, 0.8), float(rng.triangular(0.1, 0.35, 0.85))
    resolution_um = wavelength_um / (2 * aperture)
    pixels_per_spot = rng.uniform(1.5, 2.5)
    rows, columns = (round(rng.uniform(*SPOTS) * pixels_per_spot) for _ in range(2))
    focus_depth_um = wavelength_um / (1.33 - math.sqrt(1.33**2 - aperture**2))
    depth_um = focus_depth_um * rng.uniform(5, 55)
    z_min_um = focus_depth_um * _log_uniform(rng, 0.1, 2) if rng.random() < 0.92 else -depth_um * rng.random()
    diameter_um = resolution_um * float(rng.triangular(0.3, 1.2, 2.6))
    delay_rad = float(rng.triangular(0.1, 2.4, 3.6))  # of the ray through the particle's centre
    rig = Rig(
        optics=Optics(wavelength_um=wavelength_um, numerical_aperture=aperture, magnification=1),
        camera=Camera(pixel_pitch_um=resolution_um / pixels_per_spot),
        sample=Sample(medium_index=1.33, z_min_um=z_min_um, z_max_um=z_min_um + depth_um),
        particle=Particle(
            diameter_um=diameter_um, index=1.33 + min(delay_rad * wavelength_um / (2 * math.pi * diameter_um), 0.5)
        ),
    )
    return rig, (rows, columns)


def _random_sample(rng: np.random.Generator, rig: Rig, simulator: Simulator) -> Spheres:
    assert rig.particle
    per_spot = _log_uniform(rng, *[(1e-5, 0.003), (0.003, 0.02), (0.02, 0.07)][rng.choice(3, p=[0.15, 0.4, 0.45])])
    # The sample surrounds the view, or fills a channel no wider than it.
    width_um = simulator.cell_um if rng.random() < 0.5 else np.multiply(simulator.shape[::-1], rig.pixel_um)
    count = min(rng.poisson(per_spot * math.prod(width_um) / _spot_um(rig) ** 2), MOST_PARTICLES)
    xyz_um = rng.uniform([0, 0, rig.sample.z_min_um], [*width_um, rig.sample.z_max_um], (count, 3))
    spread = rng.choice([0.0, 0.03, 0.1, 0.25], p=[0.35, 0.35, 0.2, 0.1])
    sizes, contrasts = 1 + spread * rng.uniform(-1, 1, (2, 24))
    kind = rng.integers(24, size=count)
    index = rig.sample.medium_index + (rig.particle.index - rig.sample.medium_index) * contrasts[kind]
    smear_um = rng.normal(0, 0.4 * _spot_um(rig), 3) * rng.random((count, 1)) if rng.random() < 0.1 else None
    return Spheres(xyz_um, rig.particle.diameter_um * sizes[kind], index, smear_um)


def _add_faults(rng: np.random.Generator, intensity: np.ndarray) -> np.ndarray:
    """Add what division by a background leaves behind, and the camera's noise."""
    if rng.random() < 0.5:
        leftover = gaussian_filter(rng.normal(size=intensity.shape), _log_uniform(rng, 1, 20))
        intensity = intensity * np.exp(leftover * _log_uniform(rng, 0.002, 0.05) / leftover.std())
    if rng.random() < 0.15:  # the fringes of a window, which have drifted since the background was taken
        phase = np.tensordot(rng.normal(0, 0.2, 2), np.indices(intensity.shape), 1)
        intensity = intensity * (1 + _log_uniform(rng, 0.005, 0.1) * np.cos(phase))
    if rng.random() < 0.1:  # dead pixels
        intensity = intensity * (rng.random(intensity.shape) > 2e-4)
    electrons = _log_uniform(rng, 200, 20_000)
    return Sensor(electrons, rng.uniform(2, 6) * electrons).expose(intensity, rng)
