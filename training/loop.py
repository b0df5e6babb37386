"""The training loop, for any network and any data."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import TypeVar

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from ..rig import HoloflowError
from . import distributed
from .schedule import Schedule
from .state import State
from .workspace import replace_file

AnyNetwork = TypeVar("AnyNetwork", bound=nn.Module)

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_S = 30  # a kill costs no more than this
CURVE_POINTS = 2000


@dataclass(frozen=True)
class TrainingProgress:
    step: int  # done so far
    loss: float  # NaN before the first step
    best_score: float
    best_step: int


def choose_device(device: str = "auto") -> str:
    """The PyTorch device for "auto", "cpu" or "cuda"."""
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
    device, leader, checkpoint = choose_device(device), distributed.is_leader(), folder / CHECKPOINT
    state = State(network.to(device), schedule)
    if leader:
        folder.mkdir(parents=True, exist_ok=True)
    try:
        state.load(distributed.from_leader(checkpoint.read_bytes() if leader and checkpoint.exists() else state.save()))
    except SafetensorError:
        raise HoloflowError(f"{checkpoint} is damaged: delete it to train from the start") from None

    def judge() -> None:
        with torch.no_grad():
            score = float(distributed.from_leader(repr(float(validate(network.eval()))).encode() if leader else b""))
        state.judge(score)
        if curves:
            curves.add_scalar("validation", score, state.step)

    with SummaryWriter(str(folder), purge_step=state.step + 1) if leader else nullcontext() as curves:
        if state.step == 0:
            judge()
        yield TrainingProgress(state.step, np.nan, state.best_score, state.best_step)
        saved_at = monotonic()
        while not state.finished:
            rate = schedule.rate_at(state.step, state.plateaus)
            value = _descend(state, network.train(), loss, schedule, rate, device)
            if due := state.step % schedule.validate_every == 0 or state.finished:
                judge()
            if curves and state.step % (schedule.steps // CURVE_POINTS + 1) == 0:
                curves.add_scalar("loss", value, state.step)
                curves.add_scalar("rate", rate, state.step)
            if curves and (due or monotonic() > saved_at + CHECKPOINT_S):
                curves.flush()
                replace_file(checkpoint, state.save())
                saved_at = monotonic()
            yield TrainingProgress(state.step, value, state.best_score, state.best_step)
    network.eval().load_state_dict(state.best)


def _descend(
    state: State,
    network: AnyNetwork,
    loss: Callable[[AnyNetwork, int, np.random.Generator], Tensor],
    schedule: Schedule,
    rate: float,
    device: str,
) -> float:
    rng = np.random.default_rng([schedule.seed, state.step, distributed.rank()])
    mixed = schedule.mixed_precision and device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast(device, torch.bfloat16, enabled=mixed):
        value = loss(network, state.step, rng)
    value.backward()
    learning = [(parameter.data, parameter.grad) for parameter in network.parameters() if parameter.grad is not None]
    distributed.average([gradient for _, gradient in learning])
    if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
        raise HoloflowError(f"The training diverged at step {state.step}: lower its rate")
    for weights, gradient in learning if schedule.l2 else ():
        gradient.add_(weights, alpha=2 * schedule.l2)
    state.optimiser.param_groups[0]["lr"] = rate
    state.optimiser.step()
    state.optimiser.zero_grad()
    state.step += 1
    return value.item()
