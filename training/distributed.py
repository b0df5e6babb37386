"""The processes that `torchrun` starts to train one network. Without it, a team has one member."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed


def rank() -> int:
    return int(os.environ["RANK"]) if distributed.is_torchelastic_launched() else 0


def is_leader() -> bool:
    return rank() == 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def on_this_host() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


@contextmanager
def assembled(device: str) -> Iterator[None]:
    if not distributed.is_torchelastic_launched():
        yield
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device == "cuda" else "gloo")
    try:
        yield
        distributed.barrier()  # a member aborts if Python ends while the last exchange still holds its tensors
    finally:
        distributed.destroy_process_group()


def average(tensors: list[Tensor]) -> None:
    """Replace each tensor by its mean over the team."""
    if size() > 1:
        flat = torch.nn.utils.parameters_to_vector(tensors) / size()
        distributed.all_reduce(flat)
        for tensor, mean in zip(tensors, flat.split([each.numel() for each in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))


def from_leader(content: bytes) -> bytes:
    """The first member's `content`. Only that member has files, so the hosts need share no disk."""
    if size() == 1:
        return content
    length = torch.tensor(len(content))
    distributed.broadcast(length, 0)
    shared = torch.frombuffer(bytearray(content if is_leader() else int(length)), dtype=torch.uint8)
    distributed.broadcast(shared, 0)
    return shared.numpy().tobytes()
