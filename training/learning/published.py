"""What the published network learns from: patches of an amplitude volume, and which of their voxels hold a bead."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...models.networks import PATCH_SIDE, PLANES, VNet, network_inputs
from ...optics import Sampling
from ..recipe import Recipe
from ..scenes import Scene

LEAST_RADIUS_PIXELS = 2.2  # a smaller disc would be under the read-out's least cluster
VALIDATION_PATCHES = 4


@dataclass(frozen=True)
class VolumePatches:
    """One flat-fielded hologram and its beads' voxels, from which patches are drawn at random."""

    sampling: Sampling
    flat: np.ndarray
    beads: np.ndarray  # (3, n): the plane, row and column of each voxel that holds one

    @classmethod
    def of(cls, scene: Scene, _recipe: Recipe, _rng: np.random.Generator) -> Self:
        """A bead is a disc of its own diameter, in the nearest plane."""
        rig, sample = scene.rig, scene.rig.sample
        assert rig.particle
        radius = max(rig.particle.diameter_um / 2 / rig.pixel_um, LEAST_RADIUS_PIXELS)
        centres, reach = scene.truth_um[:, 1::-1, None] / rig.pixel_um, int(radius) + 1
        pixels = np.rint(centres) + np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
        bead, pixel = np.nonzero(np.linalg.norm(pixels - centres, axis=1) <= radius)
        depth = (scene.truth_um[bead, 2] - sample.z_min_um) / (sample.z_max_um - sample.z_min_um)
        beads = np.vstack([(PLANES * depth).clip(0, PLANES - 1), pixels[bead, :, pixel].T]).astype(int)
        return cls(Sampling.of(rig, scene.flat.shape), scene.flat.astype(np.float32), beads)

    def loss(self, network: VNet, rng: np.random.Generator, _guidance: float, device: str) -> Tensor:
        """Return the network's loss on random patches of the volume."""
        volume, hologram = network_inputs(self.sampling, torch.from_numpy(self.flat).to(device))
        losses = []
        for _ in range(1 if network.training else VALIDATION_PATCHES):
            corner = rng.integers(2 * np.array(hologram.shape) // PATCH_SIDE - 1) * (PATCH_SIDE // 2)
            patch = [slice(start, start + PATCH_SIDE) for start in corner]
            local = self.beads - np.array([0, *corner])[:, None]
            labels = volume.new_zeros(PLANES, PATCH_SIDE, PATCH_SIDE)
            labels[*torch.from_numpy(local[:, ((local[1:] >= 0) & (local[1:] < PATCH_SIDE)).all(axis=0)])] = 1
            logits = network(volume[:, *patch].clone(), hologram[*patch].clone())
            losses.append(functional.binary_cross_entropy_with_logits(logits.float(), labels))
        return torch.stack(losses).mean()
