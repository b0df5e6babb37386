"""`holoflow compile`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from ..rig import HoloflowError, Rig


def compile_engine(
    rig: Annotated[Path | None, Option("--rig", help="A rig file that names weights of its own.")] = None,
) -> None:
    """Build the TensorRT engine for this machine's GPU now, so that the first run need not."""
    from ..models import SHIPPED, cache_folder, read_weights, start_tensorrt, weights_of
    from ..optics import choose_backend

    weights = read_weights(weights_of(Rig.load(rig)) if rig else SHIPPED)
    if weights.design.kind != "small":
        raise HoloflowError(f"{weights.path} holds a network of the published design, which PyTorch alone runs")
    backend = choose_backend("cuda")
    print(f"Preparing the engine for the {backend.name}", flush=True)
    runtime = start_tensorrt(backend, weights)
    print(f"{runtime.name} agrees with ONNX Runtime. Its engine is in {cache_folder()}")
