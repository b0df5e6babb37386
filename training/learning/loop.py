"""The training loop, for any network and any data."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import TypeVar

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from ...recording import write_atomically
from ...rig import HoloflowError
from ..schedule import Schedule
from . import distributed
from .state import State

AnyNetwork = TypeVar("AnyNetwork", bound=nn.Module)

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_S = 30  # a kill costs no more than this
CURVE_POINTS = 2000


@dataclass(frozen=True)
class TrainingProgress:
    """Where a training run stands after a step."""

    step: int  # done so far
    loss: float  # NaN before the first step
    best_score: float
    best_step: int


def choose_device(device: str = "auto") -> str:
    """Return the PyTorch device for "auto", "cpu" or "cuda"."""
    if device == "cuda" and not torch.cuda.is_available():
        raise HoloflowError("PyTorch finds no GPU: it needs an NVIDIA driver and a CUDA build of PyTorch")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def optimise(
    network: AnyNetwork,
    loss: Callable[[AnyNetwork, int, np.random.Generator], Tensor],
    validate: Callable[[AnyNetwork], float],
    schedule: Schedule,
    folder: Path,
    device: str,
) -> Iterator[TrainingProgress]:
    """Train `network`, and leave in it the weights that `validate` scored highest, be they the first.

    `loss` must depend only on its arguments: the network, the step and the step's random numbers. A run then goes on
    from the checkpoint in `folder` exactly as if it had never stopped. TensorBoard's curves go there too.
    """
    device, is_main, checkpoint = choose_device(device), distributed.is_main(), folder / CHECKPOINT
    state = State(network.to(device), schedule)
    if is_main:
        folder.mkdir(parents=True, exist_ok=True)
    try:
        state.load(distributed.broadcast(checkpoint.read_bytes() if is_main and checkpoint.exists() else state.save()))
    except SafetensorError:
        raise HoloflowError(f"{checkpoint} is damaged: delete it to train from the start") from None

    objective = distributed.data_parallel(_Objective(network, loss))

    def record_validation() -> None:
        with torch.no_grad():
            score = float(distributed.broadcast(repr(float(validate(network.eval()))).encode() if is_main else b""))
        state.record_validation(score)
        if curves:
            curves.add_scalar("validation", score, state.step)

    with SummaryWriter(str(folder), purge_step=state.step + 1) if is_main else nullcontext() as curves:
        if state.step == 0:
            record_validation()
        yield TrainingProgress(state.step, np.nan, state.best_score, state.best_step)
        saved_at = monotonic()
        while not state.finished:
            rate = schedule.rate_at(state.step, state.plateaus)
            value = _descend(state, objective.train(), schedule, rate, device)
            if due := state.step % schedule.validate_every == 0 or state.finished:
                record_validation()
            if curves and state.step % (schedule.steps // CURVE_POINTS + 1) == 0:
                curves.add_scalar("loss", value, state.step)
                curves.add_scalar("rate", rate, state.step)
            if curves and (due or monotonic() > saved_at + CHECKPOINT_S):
                curves.flush()
                write_atomically(checkpoint, state.save())
                saved_at = monotonic()
            yield TrainingProgress(state.step, value, state.best_score, state.best_step)
    network.eval().load_state_dict(state.best)


class _Objective(nn.Module):
    """A step's loss as one forward pass, however often it calls the network, as `DistributedDataParallel` needs."""

    def __init__(self, network: AnyNetwork, loss: Callable[[AnyNetwork, int, np.random.Generator], Tensor]) -> None:
        super().__init__()
        self.network, self._loss = network, partial(loss, network)

    def forward(self, step: int, rng: np.random.Generator) -> Tensor:
        return self._loss(step, rng)


def _descend(state: State, objective: nn.Module, schedule: Schedule, rate: float, device: str) -> float:
    rng = np.random.default_rng([schedule.seed, state.step, distributed.rank()])
    mixed = schedule.mixed_precision and device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast(device, torch.bfloat16, enabled=mixed):
        value = objective(state.step, rng)
    value.backward()
    if not torch.nn.utils.clip_grad_norm_(objective.parameters(), 1.0).isfinite():
        raise HoloflowError(f"The training diverged at step {state.step}: lower its rate")
    for parameter in objective.parameters():
        if schedule.l2 and parameter.grad is not None:
            parameter.grad.add_(parameter.data, alpha=2 * schedule.l2)
    state.optimiser.param_groups[0]["lr"] = rate
    state.optimiser.step()
    state.optimiser.zero_grad()
    state.step += 1
    return value.item()
