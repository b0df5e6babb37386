"""`holoflow bench`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..rig import PUBLISHED_RIG, HoloflowError, Rig
from .options import Background, DeviceOption


def bench(
    source: Annotated[
        Path | None, Argument(metavar="[INPUT]", help="Your own frames. Without it they are simulated.")
    ] = None,
    rig: Annotated[Path | None, Option("--rig", help="Without it, the published rig with 500 beads.")] = None,
    background: Background = None,
    frames: Annotated[int, Option(min=4, help="Time this many frames at most.")] = 20,
    device: DeviceOption = "auto",
) -> None:
    """Time the localiser on this machine."""
    from itertools import islice

    import numpy as np

    from ..acquisition.files import open_inputs
    from ..acquisition.simulated import SimulatedCamera
    from ..pipeline.bench import WARM_UP_FRAMES, time_localiser, yardstick_s

    if background and not source:
        raise HoloflowError("--background goes with your own frames: give INPUT too")
    if source:
        with open_inputs(source, rig, background) as inputs:
            described, film, empty_cell = inputs.rig, list(islice(inputs.film, frames)), inputs.background
    else:
        described = Rig.load(rig) if rig else PUBLISHED_RIG
        film = list(islice(SimulatedCamera(described).frames(), frames))
        empty_cell = np.ones(film[0].pixels.shape)
    if len(film) <= WARM_UP_FRAMES:
        raise HoloflowError(f"Timing needs more than {WARM_UP_FRAMES} frames, and {source} has {len(film)}")

    timing, unit_s = time_localiser(described, film, empty_cell, device), yardstick_s()
    rows, columns = film[0].pixels.shape
    print(f"{timing.device}: {len(film)} frames of {columns} x {rows}, with {timing.particles:.0f} particles in each")
    print(f"{1 / timing.delays_s.mean():.1f} frames a second, in {timing.memory_bytes / 1e9:.2f} GB")
    if timing.copies:
        print(f"A frame makes {timing.copies} copies to or from the GPU, and waits for it {timing.waits} times")
    print(f"\n{'':24}{'ms':>9}{'yardsticks':>12}")
    for name, seconds in {
        "yardstick": unit_s,
        "start-up": timing.start_s,
        "first frame": timing.cold_s,
        "delay, median": np.median(timing.delays_s),
        "delay, 99th percentile": np.quantile(timing.delays_s, 0.99),
        **{f"  {stage}": seconds for stage, seconds in timing.stages_s.items()},
        **({"host's own work, median": timing.host_s} if timing.copies else {}),
    }.items():
        print(f"{name:24}{1000 * seconds:9.1f}{seconds / unit_s:12.3f}")
