"""Weights on disk: safetensors, with a note of how they were made."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from ..rig import HoloflowError
from .dsn import DSN

SHIPPED = Path(__file__).with_name("dsn.safetensors")
FORMAT = "holoflow-dsn-1"


def save_weights(network: DSN, path: Path, card: dict[str, str]) -> None:
    """Replace `path` in one step, so that a kill leaves either the old weights or the new."""
    partial = path.with_name(path.name + ".partial")
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    save_file(tensors, partial, {"format": FORMAT, **card})
    partial.replace(path)


def load_weights(path: Path = SHIPPED) -> DSN:
    try:
        with safe_open(path, "pt") as file:
            if (file.metadata() or {}).get("format") != FORMAT:
                raise HoloflowError(f"{path} does not hold weights in the format {FORMAT}")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is not a dict)
    except (OSError, SafetensorError) as error:
        raise HoloflowError(f"Cannot read the weights {path}: {error}") from None
    network = DSN()
    network.load_state_dict(tensors)
    return network.eval()
