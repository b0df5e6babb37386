"""`holoflow train`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from .options import Device


def train(
    output: Annotated[Path, Option("--output", "-o", help="The .safetensors file to write.")],
    steps: Annotated[int, Option(min=1, help="The shipped weights took the default.")] = 30_000,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Device = "auto",
) -> None:
    """Train the network from scratch on simulated holograms."""
    from collections import deque
    from statistics import fmean

    from rich.progress import track

    from .. import training
    from ..recording import require_new

    require_new(output, [".safetensors"])
    losses = training.train(output, steps, seed, device)
    last = deque(track(losses, "Training", steps), maxlen=1000)
    print(f"Wrote {output}; the loss ended at {fmean(last):.3f}")
