"""What the network is shown: the maxima of the refocused view, in units that are the same on every rig."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ....models import BATCH, BLOCK, GATE_SIDE
from ....optics import Array, Backpropagator, PlaneBatch
from ..fit.gauss_newton import Fit

SATURATING_SNR = 5  # well above this, a particle's peak is PEAK however quiet the frame; below it, a log-likelihood
PEAK = 4
NOISE_UNIT = 0.4  # what the noise comes to at that ratio
LEAST_SNR = 2.9
LEAST_AMPLITUDE = 0.15
FAINTEST_PUT_BACK = 0.05
MARGIN = np.array(BLOCK) // 2


@dataclass(frozen=True)
class NetworkInputs:
    """A refocused volume, its n local maxima, and what else the network is told of each."""

    volume: Array  # (2, planes, rows, columns): real and imaginary parts, with MARGIN zeros on every side
    maxima: Array  # (n, 3): z, y and x in voxels, not counting the margin
    height: Array  # (n,)
    size: Array  # (n,): the height over that of a model particle there
    information: Array  # (n,): that particle's squared signal-to-noise ratio
    context: Array  # (n, CONTEXT)
    hologram: Array  # for the gate

    def blocks(self, xp: Array, which: slice | np.ndarray) -> Array:
        """Return the (m, 2, *BLOCK) surroundings of some of the maxima."""
        windows = xp.lib.stride_tricks.sliding_window_view(self.volume, (2, *BLOCK))[0]
        return windows[tuple(self.maxima[which].T)]


def gather_network_inputs(backpropagator: Backpropagator, fit: Fit, informed: bool = True) -> NetworkInputs:
    """Refocus a fit's residual over the view, with its particles' own foci, and find the maxima.

    Unless the network is `informed`, the volume is in units of its noise, and nothing says how high a bead would be.
    """
    backend, sampling, xp = backpropagator.backend, backpropagator.sampling, backpropagator.backend.xp
    shape = (len(sampling.planes_um), *sampling.grid)
    volume = xp.zeros((2, *(shape + 2 * MARGIN)), np.float32)
    inner = volume[:, *(slice(margin, -margin) for margin in MARGIN)]
    down, across = (
        backend.upload(share[:, :side]) for share, side in zip(backpropagator.shares, shape[1:], strict=True)
    )

    def scale_at(information: Array) -> Array:
        return PEAK / (information + SATURATING_SNR**2) if informed else NOISE_UNIT / xp.sqrt(information)

    def information_in(batch: PlaneBatch) -> Array:
        return (fit.information * down[batch.planes, :, None]) * across[batch.planes, None, :]

    def refocus(batch: PlaneBatch) -> None:
        for z, field in enumerate(backpropagator.refocus(fit.residual, fit.noise.weights, batch), batch.planes.start):
            inner[0, z], inner[1, z] = field.real, field.imag

    def high_voxels(batch: PlaneBatch) -> tuple[Array, Array]:
        """Scale the planes; return the voxels that are high enough, and the information at each."""
        information, planes = information_in(batch), inner[:, batch.planes]
        high = xp.flatnonzero(planes[0] > xp.maximum(LEAST_SNR * xp.sqrt(information), LEAST_AMPLITUDE * information))
        planes *= scale_at(information)
        return high + batch.planes.start * shape[1] * shape[2], information.ravel()[high]

    backend.map(refocus, backpropagator.plane_batches)
    _put_back_foci(backpropagator, fit, volume)
    flat, information = map(xp.concatenate, zip(*backend.map(high_voxels, backpropagator.plane_batches), strict=True))
    voxels = xp.stack(xp.unravel_index(flat, shape), axis=1)
    strides = np.array(volume.strides[1:]) // volume.itemsize
    centres = ((voxels + xp.asarray(MARGIN)) * xp.asarray(strides)).sum(axis=1)
    around = xp.asarray(np.array(list(product((-1, 0, 1), repeat=3))) @ strides)
    height = volume.ravel()[centres]
    top = height >= volume.ravel()[centres[:, None] + around].max(axis=1)
    voxels, height, information = voxels[top], height[top], information[top]

    expected = information * scale_at(information)
    snr = height / expected * xp.sqrt(information)
    depth = backend.upload(abs(sampling.planes_um) / sampling.focus_depth_um)[voxels[:, 0]]
    # Near the focal plane a particle overlaps its twin image, and the network needs to know.
    context = [
        informed * (expected - 2),
        informed * (xp.log(information) - 4),
        height - 2,
        snr.clip(0, 8) - 4,
        4 / (1 + depth**2),
    ]
    # The last place is for weights that were also trained on what a fit had left, and tells them that this is not.
    context = xp.stack([*context, 2 * information / fit.information - 1, xp.zeros_like(height)], axis=1)

    return NetworkInputs(
        volume, voxels, height, height / expected, information, context, gate_picture(backpropagator, fit)
    )


def _put_back_foci(backpropagator: Backpropagator, fit: Fit, volume: Array) -> None:
    """Add to the refocused residual each subtracted particle's own focus, but not the light that it sends further."""
    model, backend, sampling = backpropagator.model, backpropagator.backend, backpropagator.sampling
    (origin_um, voxel_um), per_ray = sampling.voxel_frame(), model.patch_information(fit.noise.weights)
    exact = ((fit.particles.xyz_um - origin_um) / voxel_um)[:, ::-1]
    nearest, sides = np.rint(exact).astype(np.intp), volume.shape[1:] - 2 * MARGIN
    is_inside = ((nearest >= 0) & (nearest < sides)).all(axis=1)
    (rows,) = np.nonzero(is_inside & (abs(fit.particles.amplitude) > FAINTEST_PUT_BACK))
    for some in (rows[start : start + BATCH] for start in range(0, len(rows), BATCH)):
        voxels = [nearest[some, axis, None] + np.arange(BLOCK[axis]) - MARGIN[axis] for axis in range(3)]
        apart_um = [(voxels[axis] - exact[some, axis, None]) * voxel_um[2 - axis] for axis in range(3)]
        foci = model.host_rays.foci(fit.particles[some], per_ray, apart_um)
        block = voxels[0][:, :, None, None], voxels[1][:, None, :, None], voxels[2][:, None, None]
        for along, side in zip(block, sides, strict=True):
            foci *= (along >= 0) & (along < side)  # the margin stays empty
        places = backend.upload(np.ravel_multi_index(tuple(map(np.add, block, MARGIN)), volume.shape[1:]).ravel())
        foci = backend.upload(foci.ravel())
        backend.xp.add.at(volume[0].ravel(), places, foci.real)
        backend.xp.add.at(volume[1].ravel(), places, foci.imag)


def gate_picture(backpropagator: Backpropagator, fit: Fit) -> Array:
    """Return the middle of the hologram, scaled so that its contrast grows with the number of particles."""
    grid = backpropagator.sampling.grid
    middle = tuple(slice(max(side - GATE_SIDE, 0) // 2, min(side, (side + GATE_SIDE) // 2)) for side in grid)
    fringes = backpropagator.backend.ifft(fit.residual.copy()).real[middle]
    contrast = 2 * SATURATING_SNR / (fit.information + SATURATING_SNR**2) ** 0.5
    return fringes * (contrast / (fringes.std() + 1e-20))
