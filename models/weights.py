"""Weights on disk: safetensors, with the network's design and a card that says how they were made."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch.nn import functional

from ..rig import HoloflowError, Rig
from .dsn import DSN
from .synthesis import Design
from .vnet import VNet

SHIPPED = Path(__file__).with_name("dsn.safetensors")
FORMATS = ("holoflow-dsn-1", "holoflow-dsn-2")  # the first names no design, and has the default one


def weights_of(rig: Rig) -> Path:
    return Path(rig.network.weights) if rig.network else SHIPPED


def build(design: Design) -> DSN | VNet:
    return {"small": DSN, "published": VNet}[design.kind](design)


def pack_weights(network: DSN | VNet, card: dict[str, str]) -> bytes:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    return save(tensors, {**card, "format": FORMATS[-1], "design": network.design.model_dump_json()})


def read_card(path: Path) -> dict[str, str]:
    with _opened(path) as file:
        return file.metadata()


def read_design(path: Path) -> Design:
    with _opened(path) as file:
        return Design.model_validate_json(file.metadata().get("design", "{}"))


def weights_sha256(path: Path) -> str:
    with _opened(path):
        return sha256(path.read_bytes()).hexdigest()


def load_weights(path: Path = SHIPPED) -> DSN | VNet:
    design = read_design(path)
    with _opened(path) as file:
        tensors = {name: file.get_tensor(name).float() for name in file.keys()}  # noqa: SIM118 (it is not a dict)
        is_first_format = file.metadata()["format"] == FORMATS[0]
    network = build(design)
    if is_first_format and isinstance(network, DSN):  # its context lacks the last number
        tensors |= {name: functional.pad(tensors[name], (0, 1)) for name in tensors.keys() & network.context_weights()}
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    if shapes != {name: tensor.shape for name, tensor in tensors.items() if tensor.isfinite().all()}:
        raise HoloflowError(f"The weights {path} are damaged: some are missing, misshapen or not finite")
    network.load_state_dict(tensors)
    return network.eval()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            if (file.metadata() or {}).get("format") not in FORMATS:
                raise HoloflowError(f"{path} does not hold weights in the format {' or '.join(FORMATS)}")
            yield file
    except (OSError, SafetensorError) as error:
        raise HoloflowError(f"Cannot read the weights {path}: {error}") from None
    except ValidationError:
        raise HoloflowError(f"The weights {path} are of a design that this holoflow does not know") from None
