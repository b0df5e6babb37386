"""The processes that `torchrun` starts to train one network. Without it there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn


def rank() -> int:
    """Return this process's number, from 0."""
    return int(os.environ["RANK"]) if distributed.is_torchelastic_launched() else 0


def is_main() -> bool:
    """Tell whether this is the process that validates and writes the files."""
    return rank() == 0


def size() -> int:
    """Return the number of processes on all hosts."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def local_size() -> int:
    """Return the number of processes on this host."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


@contextmanager
def process_group(device: str) -> Iterator[None]:
    """Join the other processes for the length of the block."""
    if not distributed.is_torchelastic_launched():
        yield
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device == "cuda" else "gloo")
    try:
        yield
        distributed.barrier()  # a process aborts if Python ends while the last exchange still holds its tensors
    finally:
        distributed.destroy_process_group()


def data_parallel(module: nn.Module) -> nn.Module:
    """Return the module, wrapped so that its gradients are averaged if there are several processes."""
    return nn.parallel.DistributedDataParallel(module) if size() > 1 else module


def broadcast(content: bytes) -> bytes:
    """Return the main process's `content`. Only that one has files, so the hosts need share no disk."""
    if size() == 1:
        return content
    length = torch.tensor(len(content))
    distributed.broadcast(length, 0)
    shared = torch.frombuffer(bytearray(content if is_main() else int(length)), dtype=torch.uint8)
    distributed.broadcast(shared, 0)
    return shared.numpy().tobytes()
