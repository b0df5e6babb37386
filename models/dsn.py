"""The small dynamic synthesis network that proposes particles.

All but a thousandth of a refocused volume is plainly empty. So the network reads only the blocks around its
local maxima, each centred on its maximum, which also spares it from learning every position anew.
"""

import math

import torch
from torch import Tensor, nn

from .shapes import BLOCK, CONTEXT, CORE
from .synthesis import BlendedLinear, Gate

FINE, COARSE = 64, 32  # features at the two scales


class Encoder(nn.Module):
    """One expert. The fine scale is the focus itself; the coarse one adds what surrounds it."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(nn.Linear(2 * math.prod(CORE) + CONTEXT, FINE), nn.SiLU())
        self.surround = nn.Linear(2 * math.prod(BLOCK), COARSE)
        self.down = nn.Linear(FINE, COARSE)

    def forward(self, core: Tensor, block: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(core)
        return fine, nn.functional.silu(self.down(fine) + 0.3 * self.surround(block))


class DSN(nn.Module):
    """Three encoders run and are mixed at each scale; one decoder runs, with blended weights."""

    def __init__(self, experts: int = 3) -> None:
        super().__init__()
        self.gate = Gate(experts)
        self.encoders = nn.ModuleList(Encoder() for _ in range(experts))
        self.up = BlendedLinear(experts, COARSE, 2 * FINE)
        self.skip = BlendedLinear(experts, FINE + CONTEXT, 2 * FINE)
        self.hidden = BlendedLinear(experts, 2 * FINE, FINE)
        self.head = BlendedLinear(experts, FINE, 4, gain=0.1)

    def forward(self, blocks: Tensor, context: Tensor, hologram: Tensor) -> Tensor:
        """For (n, 2, *BLOCK) real and imaginary parts and (n, CONTEXT) facts about them, (n, 4) answers.

        They are the logit that the maximum is a particle, and the particle's offset in voxels along z, y and x.
        """
        shares = self.gate(hologram)
        z, y, x = (slice((wide - side) // 2, (wide + side) // 2) for wide, side in zip(BLOCK, CORE, strict=True))
        core = torch.cat([blocks[:, :, z, y, x].flatten(1), context], dim=1)
        scales = zip(*(encoder(core, blocks.flatten(1)) for encoder in self.encoders), strict=True)
        fine, coarse = (torch.stack(scale, dim=2) @ shares for scale in scales)
        joined = self.up(coarse, shares) + self.skip(torch.cat([fine, context], dim=1), shares)
        return self.head(nn.functional.silu(self.hidden(nn.functional.silu(joined), shares)), shares)
