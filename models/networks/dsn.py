"""The small dynamic synthesis network that proposes particles.

All but a thousandth of a refocused volume is plainly empty. So the network reads only the blocks around its
local maxima, each centred on its maximum, which also spares it from learning every position anew.
"""

import math
from functools import partial

import torch
from torch import Tensor, nn

from ..design import Design
from ..shapes import ANSWERS, BLOCK, CONTEXT, CORE, CORE_SLICES, GATE_CHANNELS, SURROUND_GAIN, context_weights
from .synthesis import Blended, Gate, Synthesis


class Encoder(nn.Module):
    """One expert. The fine scale is the focus itself; the coarse one adds what surrounds it."""

    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(nn.Linear(2 * math.prod(CORE) + CONTEXT, fine), nn.SiLU())
        self.surround = nn.Linear(2 * math.prod(BLOCK), coarse)
        self.down = nn.Linear(fine, coarse)

    def forward(self, core: Tensor, block: Tensor) -> tuple[Tensor, Tensor]:
        """Return the core's fine features, and coarse ones that take in its surroundings."""
        fine = self.fine(core)
        return fine, nn.functional.silu(self.down(fine) + SURROUND_GAIN * self.surround(block))


class DSN(Synthesis):
    """The small network: fully connected experts at two scales, and a decoder that is blended from theirs."""

    def __init__(self, design: Design) -> None:
        fine, coarse = design.channels, design.channels // 2
        super().__init__(design, Gate(design.experts, GATE_CHANNELS), partial(Encoder, fine, coarse))

        def layer(inputs: int, outputs: int, gain: float = 1) -> Blended:
            # The experts start alike, so that any blend of them is a sound layer, and part as they train.
            start = torch.randn(outputs, inputs) * gain / math.sqrt(inputs)
            return Blended(nn.functional.linear, start.repeat(design.experts, 1, 1), outputs)

        self.up = layer(coarse, 2 * fine)
        self.skip = layer(fine + CONTEXT, 2 * fine)
        self.hidden = layer(2 * fine, fine)
        self.head = layer(fine, ANSWERS, gain=0.1)
        with torch.no_grad():  # a network that is never shown a residual must not mind that it is one
            for name in context_weights(design):
                self.get_parameter(name)[..., -1] = 0

    def forward(self, blocks: Tensor, context: Tensor, hologram: Tensor) -> Tensor:
        """For (n, 2, *BLOCK) real and imaginary parts and (n, CONTEXT) facts about them, (n, 4) answers.

        They are the logit that the maximum is a particle, and the particle's offset in voxels along z, y and x.
        """
        shares = self.gate(hologram)
        core = torch.cat([blocks[:, :, *CORE_SLICES].flatten(1), context], dim=1)
        fine, coarse = self.encode(shares, core, blocks.flatten(1))
        joined = self.up(coarse, shares) + self.skip(torch.cat([fine, context], dim=1), shares)
        return self.head(nn.functional.silu(self.hidden(nn.functional.silu(joined), shares)), shares)
