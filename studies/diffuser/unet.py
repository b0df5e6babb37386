"""The U-net of the diffuser study, from one picture to another."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class UNet(nn.Module):
    """Each level has half the side of the one before.

    A diffuser sends every point's light everywhere, so the last level must be small enough to see the whole picture.
    """

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        steps = list(pairwise(channels))
        self.entry = _layer(1, channels[0])
        self.downs = nn.ModuleList(
            nn.Sequential(_layer(fine, coarse, 2), _layer(coarse, coarse)) for fine, coarse in steps
        )
        self.ups = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for fine, coarse in reversed(steps))
        self.joins = nn.ModuleList(_layer(2 * fine, fine) for fine, _ in reversed(steps))
        self.head = nn.Conv2d(channels[0], 1, 1)
        # Convolutions are quicker with the channels innermost.
        self.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def forward(self, pictures: Tensor) -> Tensor:
        """(n, rows, columns) in and out."""
        features, skips = self.entry(pictures[:, None]), []
        for down in self.downs:
            skips.append(features)
            features = down(features)
        for up, join in zip(self.ups, self.joins, strict=True):
            features = join(torch.cat([up(features), skips.pop()], dim=1))
        return self.head(features)[:, 0]
