"""The forward model and backpropagation, against the simulator and against their own definitions."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holoflow.optics import (
    CPU,
    Backpropagator,
    ForwardModel,
    ResidualSpectrum,
    Sampling,
    Scatterers,
    resample,
    sphere_spectrum,
)
from holoflow.simulation import Simulator, Spheres
from tests.support.samples import PUBLISHED

SHAPE = (300, 421)
RIGS = {
    "published": PUBLISHED.varied(z_max_um=200),
    "wide aperture": PUBLISHED.varied(numerical_aperture=0.8, magnification=40, z_max_um=40, diameter_um=0.4),
    "aberrated": PUBLISHED.varied(z_max_um=100, spherical_aberration_rad=3.0),
    "behind the focus": PUBLISHED.varied(z_min_um=-150, z_max_um=-10),
}


def model_of(rig):
    sampling = Sampling.of(rig, SHAPE)
    return ForwardModel(sampling, partial(sphere_spectrum, sampling.light, **rig.particle.model_dump()), CPU)


def place_um(model, x, y, z):
    sampling = model.sampling
    depth_um = sampling.z_min_um + z * (sampling.z_max_um - sampling.z_min_um)
    return np.array([[x * sampling.view_um[1], y * sampling.view_um[0], depth_um]])


def hologram_of(rig, model, xyz_um):
    # In a cell three times as deep, the simulated sample's repeats lie too far away to be seen.
    wide = rig.varied(z_min_um=3 * min(rig.sample.z_min_um, 0), z_max_um=3 * max(rig.sample.z_max_um, 0))
    intensity = Simulator(wide, SHAPE).intensity(Spheres(xyz_um, rig.particle.diameter_um, rig.particle.index))
    return resample(CPU, intensity, model.sampling.fine)


@pytest.mark.parametrize("name", RIGS)
@pytest.mark.parametrize("where", [(0.4, 0.6, 0.3), (0.97, 0.05, 0.9), (-0.1, 0.5, 0.7)])
def test_the_model_gives_the_simulators_hologram(name, where):
    model = model_of(RIGS[name])
    particle = Scatterers.at(place_um(model, *where))
    modelled = abs(model.field(model.spectrum(model.patches(particle), particle.amplitude))) ** 2
    simulated = hologram_of(RIGS[name], model, particle.xyz_um.astype(float))
    assert np.var(modelled - simulated) < 0.03 * np.var(simulated)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), count=st.integers(1, 40))
def test_correlating_is_the_adjoint_of_summing(seed, count):
    model, rng = model_of(RIGS["published"]), np.random.default_rng(seed)
    amplitude = rng.normal(size=count) + 1j * rng.normal(size=count)
    particles = Scatterers.at(rng.uniform([-20, -20, 0], [90, 70, 205], (count, 3)), amplitude)
    probe = CPU.upload(rng.normal(size=model.sampling.padded_grid) + 1j * rng.normal(size=model.sampling.padded_grid))
    patches = model.patches(particles)
    summed, correlated = model.spectrum(patches, particles.amplitude), model.correlate(patches, probe)[0]
    assert np.vdot(summed, probe) == pytest.approx(np.vdot(amplitude, correlated), rel=2e-3)


@pytest.mark.parametrize("axis", range(3))
def test_the_derivatives_are_those_of_the_spectrum(axis):
    model, step_um = model_of(RIGS["published"]), 0.02 * np.eye(3)[axis]
    xyz_um = place_um(model, 0.5, 0.5, 0.3)

    def spectrum_at(xyz_um):
        return model.spectrum(model.patches(Scatterers.at(xyz_um)), np.ones(1, np.complex64))

    probe = spectrum_at(xyz_um + np.array([0.2, -0.3, 2]))
    change = np.vdot(spectrum_at(xyz_um + step_um) - spectrum_at(xyz_um - step_um), probe) / 0.04
    assert change == pytest.approx(
        -1j * model.correlate(model.patches(Scatterers.at(xyz_um)), probe)[1 + axis, 0], 0.01
    )


@pytest.mark.parametrize("name", RIGS)
def test_backpropagation_focuses_a_particle_where_it_is(name):
    model = model_of(RIGS[name])
    sampling, residuals, backpropagator = model.sampling, ResidualSpectrum(model), Backpropagator(model)
    xyz_um = place_um(model, 0.3, 0.7, 0.6)
    residual = residuals.spectrum(np.complex64(hologram_of(RIGS[name], model, xyz_um) - 1))
    weights, batches = np.ones(len(sampling.ring_k)), backpropagator.plane_batches
    volume = np.array([it.real for batch in batches for it in backpropagator.refocus(residual, weights, batch)])
    origin_um, voxel_um = sampling.voxel_frame()
    peak_um = origin_um + np.array(np.unravel_index(volume.argmax(), volume.shape))[::-1] * voxel_um
    assert (abs(peak_um - xyz_um) < 0.65 * voxel_um).all()
    (peaks,) = CPU.collect(backpropagator.peaks(residual, weights, (0.9 * volume.max(), 0), batches))
    np.testing.assert_allclose(peaks.xyz_um[peaks.height.argmax()], peak_um, atol=1e-3)
    assert peaks.height.max() == pytest.approx(volume.max(), rel=1e-3)


def test_resampling_keeps_a_smooth_picture_to_its_edges():
    def picture(shape):
        y, x = (np.indices(shape) + 0.5) / np.array(shape)[:, None, None]
        return (np.cos(5 * np.pi * x) * np.cos(2 * np.pi * y)).astype(np.float32)

    np.testing.assert_allclose(resample(CPU, picture((64, 97)), (30, 42)), picture((30, 42)), atol=1e-5)
