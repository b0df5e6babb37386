"""All that a training run must remember to go on exactly as it would have."""

import math
from copy import deepcopy

import safetensors.torch
import torch
from torch import nn

from ..schedule import Schedule

COUNTS = ("step", "best_step", "stale", "plateaus")


class State:
    """The network, its optimiser, the best weights so far and the counts of steps, which a checkpoint holds."""

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        self.network, self._schedule = network, schedule
        self.optimiser = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.99), eps=1e-10, weight_decay=schedule.weight_decay, fused=True
        )
        self.best, self.best_score = deepcopy(network.state_dict()), -math.inf
        self.step = self.best_step = self.stale = self.plateaus = 0

    @property
    def finished(self) -> bool:
        """Whether the last step is done, or validation has stopped improving."""
        return self.step >= self._schedule.steps or self.stale == self._schedule.stop_after

    def record_validation(self, score: float) -> None:
        """Take note of the network's validation score."""
        if score > self.best_score:
            self.best, self.best_score = deepcopy(self.network.state_dict()), score
            self.best_step, self.stale = self.step, 0
        else:
            self.stale += 1
            self.plateaus += self.stale % self._schedule.patience == 0

    def save(self) -> bytes:
        """Return the whole state as the content of a safetensors file."""
        numbers = {name: torch.tensor(getattr(self, name), dtype=torch.float64) for name in (*COUNTS, "best_score")}
        groups = {"network": self.network.state_dict(), "best": self.best, "numbers": numbers}
        groups |= self.optimiser.state_dict()["state"]
        flat = {f"{group}/{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()}
        return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in flat.items()})

    def load(self, saved: bytes) -> None:
        """Restore the state from what `save` returned."""
        groups: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in safetensors.torch.load(saved).items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = tensor
        self.network.load_state_dict(groups.pop("network"))
        self.best, numbers = groups.pop("best"), groups.pop("numbers")
        self.best_score = float(numbers["best_score"])
        self.step, self.best_step, self.stale, self.plateaus = (int(numbers[name]) for name in COUNTS)
        moments = {int(parameter): tensors for parameter, tensors in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        for parameter, kept in self.optimiser.state.items():  # the fused step needs them laid out as the parameter is
            for name in ("exp_avg", "exp_avg_sq"):
                kept[name] = torch.empty_like(parameter).copy_(kept[name])
