"""What the network is shown: the maxima of the refocused view, in units that are the same on every rig."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ....models import BLOCK, GATE_SIDE
from ....optics import Array, Backpropagator, PlaneBatch
from ..fit.gauss_newton import Fit

SATURATING_SNR = 5  # well above this, a particle's peak is PEAK however quiet the frame; below it, a log-likelihood
PEAK = 4
NOISE_UNIT = 0.4  # what the noise comes to at that ratio
LEAST_SNR = 2.9
LEAST_AMPLITUDE = 0.15
SPENT_SCALE = 20  # a fit of the densest sample that can be solved then counts about 1 more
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
    """Refocus the residual of a fit over the view, and find the maxima that could be particles.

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

    def fill(batch: PlaneBatch) -> tuple[Array, Array]:
        """Refocus into the volume; return the voxels that are high enough, and the information at each."""
        information = (fit.information * down[batch.planes, :, None]) * across[batch.planes, None, :]
        scale, real = scale_at(information), xp.empty(information.shape, np.float32)
        for z, field in enumerate(backpropagator.refocus(fit.residual, fit.noise.weights, batch)):
            real[z] = field.real
            xp.multiply(field.imag, scale[z], out=inner[1, batch.planes.start + z])
        xp.multiply(real, scale, out=inner[0, batch.planes])
        high = xp.flatnonzero(real > xp.maximum(LEAST_SNR * xp.sqrt(information), LEAST_AMPLITUDE * information))
        return high + batch.planes.start * shape[1] * shape[2], information.ravel()[high]

    flat, information = map(xp.concatenate, zip(*backend.map(fill, backpropagator.plane_batches), strict=True))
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
    # So it does if this is a residual, whose noise the fit has flattened, and whose maxima may be misfits.
    spent = min(len(fit.particles), 1) + SPENT_SCALE * len(fit.particles) / sampling.independent_values
    context = xp.stack([*context, 2 * information / fit.information - 1, xp.zeros_like(height) + spent], axis=1)

    return NetworkInputs(
        volume, voxels, height, height / expected, information, context, gate_picture(backpropagator, fit)
    )


def gate_picture(backpropagator: Backpropagator, fit: Fit) -> Array:
    """Return the middle of the hologram, scaled so that its contrast grows with the number of particles."""
    grid = backpropagator.sampling.grid
    middle = tuple(slice(max(side - GATE_SIDE, 0) // 2, min(side, (side + GATE_SIDE) // 2)) for side in grid)
    fringes = backpropagator.backend.ifft(fit.residual.copy()).real[middle]
    contrast = 2 * SATURATING_SNR / (fit.information + SATURATING_SNR**2) ** 0.5
    return fringes * (contrast / (fringes.std() + 1e-20))
