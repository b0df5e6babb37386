"""The published pipeline around its network: an amplitude volume goes in, and centroids come out."""

from itertools import product

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from ...optics import Sampling, radii
from .vnet import PATCH_SIDE, PLANES, VNet

LEAST_VOXELS = 10
LEVELS = 256  # of a chance, so that a voxel takes one byte


def depths_um(sampling: Sampling, plane: np.ndarray) -> np.ndarray:
    """Return the planes' depths. They share the sample evenly, and are 5 µm apart on the published rig."""
    return sampling.z_min_um + (plane + 0.5) * (sampling.z_max_um - sampling.z_min_um) / PLANES


def network_inputs(sampling: Sampling, flat: Tensor) -> tuple[Tensor, Tensor]:
    """Return the amplitude volume and the hologram, each of zero mean and unit variance, padded to whole patches."""
    relative_kz = flat.new_tensor(sampling.light.relative_kz(radii(tuple(flat.shape), (sampling.light.pixel_um,) * 2)))
    spectrum, volume = torch.fft.fft2(flat), flat.new_empty(PLANES, *flat.shape)
    for plane, z_um in zip(volume, depths_um(sampling, np.arange(PLANES)).tolist(), strict=True):
        plane[:] = torch.fft.ifft2(spectrum * torch.polar(torch.ones_like(relative_kz), -z_um * relative_kz)).abs()
    padding = (0, -flat.shape[1] % PATCH_SIDE, 0, -flat.shape[0] % PATCH_SIDE)
    return functional.pad(_standardise(volume), padding), functional.pad(_standardise(flat.clone()), padding)


def patches(shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    """Return the slices that tile a (rows, columns) hologram with patches."""
    return list(product(*([slice(at, at + PATCH_SIDE) for at in range(0, side, PATCH_SIDE)] for side in shape)))


@torch.inference_mode()
def find_beads(network: VNet, sampling: Sampling, flat: Tensor) -> np.ndarray:
    """Return the (n, 3) positions in µm of the beads in a flat-fielded hologram."""
    volume, hologram = network_inputs(sampling, flat)
    chances = torch.empty_like(volume, dtype=torch.uint8)
    with torch.autocast(flat.device.type, enabled=flat.is_cuda):
        for patch in patches(flat.shape):
            chances[:, *patch] = network(volume[:, *patch], hologram[patch]).float().sigmoid() * (LEVELS - 1) + 0.5
    plane, row, column = read_out(chances[:, : flat.shape[0], : flat.shape[1]]).T
    return np.column_stack([np.column_stack([column, row]) * sampling.light.pixel_um, depths_um(sampling, plane)])


@torch.inference_mode()
def mean_shares(network: VNet, flat: Tensor) -> list[float]:
    """Return the gate's weights, averaged over the patches."""
    hologram = functional.pad(_standardise(flat.clone()), (0, PATCH_SIDE, 0, PATCH_SIDE))
    return torch.stack([network.shares(hologram[patch]) for patch in patches(flat.shape)]).mean(dim=0).tolist()


def read_out(chances: Tensor) -> np.ndarray:
    """Return the (n, 3) centroids, in voxels, of the clusters that pass Otsu's threshold for their plane."""
    mask = torch.stack([plane > _otsu(plane) for plane in chances]).cpu().numpy()
    labels = np.zeros(mask.shape, np.int32)
    ndimage.label(mask, np.ones((3, 3, 3)), labels)
    voxels = np.flatnonzero(mask)
    cluster = labels.ravel()[voxels]
    sizes = np.bincount(cluster)
    sums = np.column_stack([np.bincount(cluster, axis) for axis in np.unravel_index(voxels, mask.shape)])
    return sums[sizes >= LEAST_VOXELS] / sizes[sizes >= LEAST_VOXELS, None]


def _otsu(plane: Tensor) -> int:
    """The level that parts a plane's values into two groups with the most variance between them."""
    counts = plane.flatten().bincount(minlength=LEVELS).double()
    below, moment = counts.cumsum(0), (counts * torch.arange(LEVELS, device=plane.device)).cumsum(0)
    between = (moment[-1] * below - moment * below[-1]) ** 2 / (below * (below[-1] - below))
    return int(between.nan_to_num().argmax()) if between.isfinite().any() else LEVELS - 1


def _standardise(values: Tensor) -> Tensor:
    spread, mean = torch.std_mean(values)
    return values.sub_(mean).div_(spread + 1e-20)
