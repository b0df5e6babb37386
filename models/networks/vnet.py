"""The published network: V-net experts that turn an amplitude volume into the chance of a bead in each voxel."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..design import Design
from .synthesis import Blended, Gate, Synthesis

PATCH_SIDE, PLANES = 128, 100
LEVELS = 5
GATE_STRIDE = 4
EMPTY_LOGIT = -8.0  # about one voxel in e⁸ holds a bead, and a network that starts there need not learn it


class VEncoder(nn.Module):
    """One expert's way down, which gives the features at each of the five scales."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        ways_in = [nn.Conv3d(1, widths[0], 3, padding=1), *(nn.Conv3d(*pair, 2, 2) for pair in pairwise(widths))]
        self.levels = nn.ModuleList(
            nn.Sequential(way_in, nn.ReLU(inplace=True), nn.Conv3d(width, width, 3, padding=1), nn.ReLU(inplace=True))
            for way_in, width in zip(ways_in, widths, strict=True)
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv3d) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
        self.to(memory_format=torch.channels_last_3d)  # pyright: ignore[reportCallIssue]

    def forward(self, volume: Tensor) -> list[Tensor]:
        """Return the volume's features at each scale, finest first."""
        scales = [self.levels[0](volume)]
        for level in self.levels[1:]:  # pyright: ignore[reportGeneralTypeIssues]
            odd = [extra for side in scales[-1].shape[:1:-1] for extra in (0, side % 2)]
            scales.append(level(functional.pad(scales[-1], odd) if any(odd) else scales[-1]))
        return scales


class VNet(Synthesis):
    """The published network: V-net encoders, and a decoder that is blended from the experts'."""

    def __init__(self, design: Design) -> None:
        widths = [design.channels * 2**level for level in range(LEVELS)]
        super().__init__(design, Gate(design.experts, (32, 64), PATCH_SIDE // GATE_STRIDE), partial(VEncoder, widths))

        def layer(operation: Callable[..., Tensor], channels: tuple[int, int], side: int, outputs: int) -> Blended:
            starts = [nn.init.xavier_uniform_(torch.empty(*channels, side, side, side)) for _ in self.encoders]
            return Blended(operation, torch.stack(starts), outputs)

        up, across = partial(functional.conv_transpose3d, stride=2), partial(functional.conv3d, padding=1)
        self.ups = nn.ModuleList(layer(up, pair, 2, pair[1]) for pair in pairwise(reversed(widths)))
        self.convolutions = nn.ModuleList(layer(across, (width, width), 3, width) for width in widths[-2::-1])
        self.head = layer(functional.conv3d, (1, widths[0]), 1, 1)
        nn.init.constant_(self.head.bias, EMPTY_LOGIT)

    def shares(self, hologram: Tensor) -> Tensor:
        """Return the share that the gate gives each expert for this hologram."""
        return self.gate(hologram[::GATE_STRIDE, ::GATE_STRIDE])

    def forward(self, volume: Tensor, hologram: Tensor) -> Tensor:
        """The logits of a (planes, PATCH_SIDE, PATCH_SIDE) volume, given the same patch of its hologram."""
        shares = self.shares(hologram)
        features, *skips = reversed(self.encode(shares, volume[None, None]))
        for up, convolution, skip in zip(self.ups, self.convolutions, skips, strict=True):
            raised = up(features, shares).relu_()[:, :, *map(slice, skip.shape[2:])]
            features = convolution(skip + raised, shares).relu_()
        return self.head(features, shares)[0, 0]
