"""Training the DSN on freshly simulated scenes."""

import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from ..models import DSN, save_weights
from ..optics import choose_backend
from .scenes import Scene, random_scene

SCENES_PER_STEP = 4
MAXIMA_PER_SCENE = 192
POOL_SCENES = 200  # simulating a scene costs many steps, so each is drawn from many times
STEPS_PER_SCENE = 8
GATE_CROP = 48  # the gate averages over its picture, so a corner teaches it as well as the whole
POSITION_WEIGHT = 0.5
LEARNING_RATE = 2e-3
CHECKPOINT_STEPS = 1000


def train(output: Path, steps: int, seed: int = 0, device: str = "auto") -> Iterator[float]:
    """Train from scratch, yielding each step's loss. `output` always holds the newest checkpoint."""
    device = choose_backend(device).device if torch.cuda.is_available() or device != "auto" else "cpu"
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = DSN().to(device)
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, betas=(0.9, 0.99), weight_decay=0.05, fused=True)
    pool: deque[Scene] = deque(maxlen=POOL_SCENES)
    for step in range(steps):
        if step % STEPS_PER_SCENE == 0 or step < POOL_SCENES // 2:
            pool.append(random_scene(rng))
        for group in optimiser.param_groups:
            group["lr"] = LEARNING_RATE * min((step + 1) / 200, (1 + math.cos(math.pi * step / steps)) / 2)
        picks = rng.integers(len(pool), size=SCENES_PER_STEP)
        loss = torch.stack([_loss(network, rng, pool[pick], device) for pick in picks]).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps:
            card = {"command": f"holoflow train --steps {steps} --seed {seed}", "steps_done": str(step + 1)}
            save_weights(network, output, card)
        yield loss.item()


def _loss(network: DSN, rng: np.random.Generator, scene: Scene, device: str) -> torch.Tensor:
    some = rng.permutation(len(scene.real))[:MAXIMA_PER_SCENE]
    blocks, context, real, offsets = (
        torch.from_numpy(array[some]).to(device) for array in (scene.blocks, scene.context, scene.real, scene.offsets)
    )
    # The optics are the same under the eight symmetries of a square.
    mirrored = [axis for axis in (-1, -2) if rng.random() < 0.5]
    blocks = blocks.flip(mirrored)
    offsets[:, mirrored] *= -1
    if rng.random() < 0.5:
        blocks, offsets = blocks.mT.contiguous(), offsets[:, [0, 2, 1]]
    answers = network(blocks, context, torch.from_numpy(scene.hologram[:GATE_CROP, :GATE_CROP]).to(device))
    detection = functional.binary_cross_entropy_with_logits(answers[:, 0], real, reduction="sum")
    position = functional.smooth_l1_loss(answers[:, 1:], offsets, reduction="none", beta=0.2).sum(dim=1) @ real
    return (detection + POSITION_WEIGHT * position) / MAXIMA_PER_SCENE
