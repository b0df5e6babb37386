"""What the small network learns from: the maxima of a volume, as the localiser would show them to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...models.networks import DSN
from ...optics import CPU
from ...pipeline.localiser import NetworkInputs, Operators, cleared, gather_network_inputs
from ...simulation import match
from ..recipe import Recipe
from ..scenes import HIT_VOXELS, Scene

KEPT_MAXIMA, MAXIMA_PER_STEP = 1536, 192
GATE_CROP = 48  # the gate averages over its picture, so a corner teaches it as well as the whole
POSITION_WEIGHT = 0.5
GUIDING_SNR = (15, 5)  # of a particle among the others, where the first expert and the last are to be at home


@dataclass(frozen=True)
class Maxima:
    """The small network's inputs for the n maxima of one scene, with the right answers."""

    blocks: np.ndarray
    context: np.ndarray
    hologram: np.ndarray
    real: np.ndarray  # (n,) whether the maximum is a particle
    offsets: np.ndarray  # (n, 3) from the maximum to that particle, in voxels
    snr: float

    @classmethod
    def of(cls, scene: Scene, recipe: Recipe, rng: np.random.Generator) -> Self:
        """Gather and label the maxima of a scene's refocused hologram, at times `cleared` first."""
        operators = Operators(scene.rig, scene.flat.shape, CPU)
        fit = operators.solver.evaluate(operators.hologram(scene.flat))
        if rng.random() < recipe.data.residuals:
            fit = cleared(operators, fit)
        inputs = gather_network_inputs(operators.backpropagator, fit, recipe.network.informed)
        real, offsets = _answers(inputs, _voxels(operators, scene.truth_um))
        kept = rng.permutation(len(real))[:KEPT_MAXIMA]
        blocks, hologram = inputs.blocks(np, kept).astype(np.float16), inputs.hologram[:GATE_CROP, :GATE_CROP]
        return cls(blocks, inputs.context[kept], hologram.copy(), real[kept], offsets[kept], fit.information**0.5)

    def loss(self, network: DSN, rng: np.random.Generator, guidance: float, device: str) -> Tensor:
        """Return the network's loss on a random choice of the maxima."""
        count = MAXIMA_PER_STEP if network.training else KEPT_MAXIMA
        some = rng.permutation(len(self.real))[:count]
        blocks, context, real, offsets = (
            torch.from_numpy(array[some]).to(device).float()
            for array in (self.blocks, self.context, self.real, self.offsets)
        )
        # The optics are the same under the eight symmetries of a square.
        mirrored = [axis for axis in (-1, -2) if rng.random() < 0.5]
        blocks = blocks.flip(mirrored)
        offsets[:, mirrored] *= -1
        if rng.random() < 0.5:
            blocks, offsets = blocks.mT.contiguous(), offsets[:, [0, 2, 1]]
        hologram = torch.from_numpy(self.hologram).to(device)
        answers = network(blocks, context, hologram).float()
        detection = functional.binary_cross_entropy_with_logits(answers[:, 0], real, reduction="sum")
        position = (functional.smooth_l1_loss(answers[:, 1:], offsets, reduction="none", beta=0.2).T * real).sum()
        loss = (detection + POSITION_WEIGHT * position) / max(len(some), MAXIMA_PER_STEP)
        return loss + guidance * self._gate_loss(network.gate(hologram)) if guidance else loss

    def _gate_loss(self, shares: Tensor) -> Tensor:
        place = np.interp(-np.log(self.snr), -np.log(GUIDING_SNR), (0, len(shares) - 1))
        wanted = shares.new_tensor((1 - abs(np.arange(len(shares)) - place)).clip(0, None))
        return -(wanted * (shares + 1e-6).log()).sum()


def _voxels(operators: Operators, xyz_um: np.ndarray) -> np.ndarray:
    origin_um, voxel_um = operators.sampling.voxel_frame()
    return ((xyz_um - origin_um) / voxel_um)[:, ::-1]


def _answers(inputs: NetworkInputs, voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    maximum, particle = match(inputs.maxima, voxels, HIT_VOXELS)
    real, offsets = np.zeros(len(inputs.maxima), np.float32), np.zeros(inputs.maxima.shape, np.float32)
    real[maximum], offsets[maximum] = 1, voxels[particle] - inputs.maxima[maximum]
    return real, offsets
