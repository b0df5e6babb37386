"""The parts that make a network a dynamic synthesis: the gate, and layers blended from experts."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class Gate(nn.Module):
    """Reads the hologram, and says how much each expert counts."""

    def __init__(self, experts: int, channels: tuple[int, int] = (8, 16)) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, channels[0], 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(*channels, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
        self.dense = nn.Linear(channels[1], experts)

    def forward(self, hologram: Tensor) -> Tensor:
        """(rows, columns) to (experts,), summing to 1. Averaging over the picture lets it be any size."""
        scores = self.dense(self.features(hologram[None, None]).mean(dim=(2, 3)))
        return scores.softmax(dim=1)[0]  # TensorRT for RTX refuses the softmax of a plain vector


class BlendedLinear(nn.Module):
    """A layer whose every parameter is the gate's weighted sum of the experts' own."""

    def __init__(self, experts: int, inputs: int, outputs: int, gain: float = 1) -> None:
        super().__init__()
        # The experts start alike, so that any blend of them is a sound layer, and part as they train.
        start = torch.randn(outputs, inputs) * gain / math.sqrt(inputs)
        self.weight = nn.Parameter(start.repeat(experts, 1, 1))
        self.bias = nn.Parameter(torch.zeros(experts, outputs))

    def forward(self, features: Tensor, shares: Tensor) -> Tensor:
        weight = (shares @ self.weight.flatten(1)).view(self.weight.shape[1:])
        return functional.linear(features, weight, shares @ self.bias)
