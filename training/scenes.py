"""Random rigs and samples, with the faults of real ones, as the localiser would show them to the network."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from ..optics import CPU, Sampling, Scatterers, Sensor, Simulator, Spheres, match
from ..pipeline.localiser import Instrument, gather_evidence
from ..rig import Camera, Optics, Particle, Rig, Sample

HIT_VOXELS = 1.8  # about as far as the fit can pull a proposal in
MOST_PARTICLES = 12_000  # in the simulator's cell; more would only slow the training


@dataclass(frozen=True)
class Scene:
    """The network's inputs for the maxima of one volume, and the right answers."""

    blocks: np.ndarray
    context: np.ndarray
    hologram: np.ndarray
    real: np.ndarray  # (n,) whether the maximum is a particle
    offsets: np.ndarray  # (n, 3) from the maximum to that particle, in voxels


def random_scene(rng: np.random.Generator) -> Scene:
    rig, shape = _random_rig(rng)
    # The user's rig file leaves out a little aberration.
    aberration = {"spherical_aberration_rad": rng.normal(0, 0.5) * (rng.random() < 0.3)}
    simulator = Simulator(rig.model_copy(update={"optics": rig.optics.model_copy(update=aberration)}), shape)
    spheres = _random_sample(rng, rig, simulator)
    instrument = Instrument(rig, shape, CPU)
    hologram = instrument.hologram(_spoil(rng, simulator.intensity(spheres)))

    xyz_um = simulator.wrap(spheres.xyz_um)[simulator.in_view(spheres.xyz_um)]
    # Sometimes a rough fit has already taken some of the particles away.
    fitted = rng.random(len(xyz_um)) < rng.uniform(0, 0.7) * (rng.random() < 0.1)
    origin_um, voxel_um = instrument.sampling.voxel_frame()
    rough = Scatterers.at(xyz_um[fitted] + rng.normal(0, 0.08, (fitted.sum(), 3)) * voxel_um, 0.9)
    evidence = gather_evidence(instrument.backpropagator, instrument.refiner.evaluate(hologram, rough))
    voxels = ((xyz_um[~fitted] - origin_um) / voxel_um)[:, ::-1]
    maximum, particle = match(evidence.maxima, voxels, (HIT_VOXELS,) * 3)
    real, offsets = np.zeros(len(evidence.maxima), np.float32), np.zeros(evidence.maxima.shape, np.float32)
    real[maximum], offsets[maximum] = 1, voxels[particle] - evidence.maxima[maximum]
    return Scene(evidence.blocks(np, slice(None)), evidence.context, evidence.hologram, real, offsets)


def _log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return math.exp(rng.uniform(math.log(least), math.log(most)))


def _random_rig(rng: np.random.Generator) -> tuple[Rig, tuple[int, int]]:
    wavelength_um, aperture = rng.uniform(0.4, 0.8), float(rng.triangular(0.1, 0.35, 0.85))
    resolution_um = wavelength_um / (2 * aperture)
    pixels_per_spot = rng.uniform(1.5, 2.5)
    rows, columns = (round(rng.uniform(60, 230) * pixels_per_spot) for _ in range(2))
    focus_depth_um = wavelength_um / (1.33 - math.sqrt(1.33**2 - aperture**2))
    z_min_um = focus_depth_um * _log_uniform(rng, 0.1, 2)
    diameter_um = resolution_um * float(rng.triangular(0.3, 1.2, 2.6))
    delay_rad = float(rng.triangular(0.1, 2.4, 3.6))  # of the ray through the particle's centre
    rig = Rig(
        optics=Optics(wavelength_um=wavelength_um, numerical_aperture=aperture, magnification=1),
        camera=Camera(pixel_pitch_um=resolution_um / pixels_per_spot),
        sample=Sample(medium_index=1.33, z_min_um=z_min_um, z_max_um=z_min_um + focus_depth_um * rng.uniform(5, 55)),
        particle=Particle(
            diameter_um=diameter_um, index=1.33 + min(delay_rad * wavelength_um / (2 * math.pi * diameter_um), 0.5)
        ),
    )
    return rig, (rows, columns)


def _random_sample(rng: np.random.Generator, rig: Rig, simulator: Simulator) -> Spheres:
    assert rig.particle
    sampling = Sampling.of(rig, simulator.shape)
    per_spot = _log_uniform(rng, 0.003, 0.05) if rng.random() < 0.85 else _log_uniform(rng, 1e-5, 0.003)
    # The sample surrounds the view, or fills a channel no wider than it.
    width_um = simulator.cell_um if rng.random() < 0.5 else sampling.view_um[::-1]
    count = min(rng.poisson(per_spot * math.prod(width_um) / sampling.resolution_um**2), MOST_PARTICLES)
    xyz_um = rng.uniform([0, 0, rig.sample.z_min_um], [*width_um, rig.sample.z_max_um], (count, 3))
    spread = rng.choice([0.0, 0.03, 0.1, 0.25], p=[0.35, 0.35, 0.2, 0.1])
    sizes, contrasts = 1 + spread * rng.uniform(-1, 1, (2, 24))
    kind = rng.integers(24, size=count)
    index = rig.sample.medium_index + (rig.particle.index - rig.sample.medium_index) * contrasts[kind]
    return Spheres(xyz_um, rig.particle.diameter_um * sizes[kind], index)


def _spoil(rng: np.random.Generator, intensity: np.ndarray) -> np.ndarray:
    """Add what division by a background leaves behind, and the camera's noise."""
    if rng.random() < 0.5:
        leftover = gaussian_filter(rng.normal(size=intensity.shape), _log_uniform(rng, 1, 20))
        intensity = intensity * np.exp(leftover * _log_uniform(rng, 0.002, 0.05) / leftover.std())
    electrons = _log_uniform(rng, 200, 20_000)
    return Sensor(electrons, 5 * electrons).expose(intensity, rng)
