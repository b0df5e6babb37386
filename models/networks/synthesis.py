"""The parts that make a network a dynamic synthesis: the gate, and layers blended from experts."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from ..design import Design


class Gate(nn.Module):
    """Reads the hologram, and says how much each expert counts."""

    def __init__(self, experts: int, channels: tuple[int, int], side: int | None = None) -> None:
        """With no `side`, it averages over its picture, which can then be any size."""
        super().__init__()
        self.experts, self._averages = experts, side is None
        if experts > 1:
            self.features = nn.Sequential(
                nn.Conv2d(1, channels[0], 3, padding=1),
                nn.ReLU(),
                nn.MaxPool2d(2),
                nn.Conv2d(*channels, 3, padding=1),
                nn.ReLU(),
                nn.MaxPool2d(2),
            )
            self.dense = nn.Linear(channels[1] * (1 if side is None else (side // 4) ** 2), experts)

    def forward(self, hologram: Tensor) -> Tensor:
        """(rows, columns) to (experts,), summing to 1."""
        if self.experts == 1:
            return hologram.new_ones(1)
        features = self.features(hologram[None, None])
        scores = self.dense(features.mean(dim=(2, 3)) if self._averages else features.flatten(1))
        return scores.softmax(dim=1)[0]  # TensorRT for RTX refuses the softmax of a plain vector


class Blended(nn.Module):
    """A layer whose every parameter is the gate's weighted sum of the experts' own."""

    def __init__(self, operation: Callable[..., Tensor], weights: Tensor, outputs: int) -> None:
        """`operation` takes the features, a weight and a bias. `weights` holds each expert's first weight."""
        super().__init__()
        self._operation = operation
        self.weight = nn.Parameter(weights)
        self.bias = nn.Parameter(torch.zeros(len(weights), outputs))

    def forward(self, features: Tensor, shares: Tensor) -> Tensor:
        """Apply the layer with the experts' weights mixed in these shares."""
        weight = (shares @ self.weight.flatten(1)).view(self.weight.shape[1:])
        return self._operation(features, weight, shares @ self.bias)


class Synthesis(nn.Module):
    """Each expert's encoder runs, and the gate mixes them at each scale. One decoder runs, of `Blended` layers."""

    def __init__(self, design: Design, gate: Gate, encoder: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.design, self.gate = design, gate
        self.encoders = nn.ModuleList(encoder() for _ in range(design.experts))

    def encode(self, shares: Tensor, *inputs: Tensor) -> list[Tensor]:
        """Return the experts' features at each scale, mixed in these shares."""
        mixed = []
        for first, *others in zip(*(encoder(*inputs) for encoder in self.encoders), strict=True):
            mixed.append(sum((each * shares[n] for n, each in enumerate(others, 1)), first * shares[0]))
        return mixed

    @torch.no_grad()
    def adopt(self, experts: Sequence["Synthesis"]) -> None:
        """Take the encoders and decoders of networks that each have one expert."""
        for number, expert in enumerate(experts):
            self.encoders[number].load_state_dict(expert.encoders[0].state_dict())
            for name, layer in expert.named_modules():
                if isinstance(layer, Blended):
                    self.get_parameter(f"{name}.weight")[number] = layer.weight[0]
                    self.get_parameter(f"{name}.bias")[number] = layer.bias[0]
