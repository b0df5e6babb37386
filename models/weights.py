"""Weights on disk: safetensors, with the network's design and a card that says how they were made."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from ..rig import HoloflowError, Rig
from .design import Design
from .shapes import context_weights, parameter_shapes

SHIPPED = Path(__file__).with_name("dsn.safetensors")
FORMATS = ("holoflow-dsn-1", "holoflow-dsn-2")  # the first names no design, and has the default one


@dataclass(frozen=True)
class Weights:
    """A network's parameters, as float32 arrays by name, and the file that they were read from."""

    path: Path
    design: Design
    arrays: dict[str, np.ndarray]

    def require_shapes(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Refuse the weights unless they are all finite, and have exactly these names and shapes."""
        if shapes != {name: array.shape for name, array in self.arrays.items() if np.isfinite(array).all()}:
            raise HoloflowError(f"The weights {self.path} are damaged: some are missing, misshapen or not finite")


def weights_of(rig: Rig) -> Path:
    """Return the weights file that the rig names, or else the shipped one."""
    return Path(rig.network.weights) if rig.network else SHIPPED


def read_weights(path: Path = SHIPPED) -> Weights:
    """Read a weights file of any format, and bring it up to the newest."""
    design = read_design(path)
    with _opened(path) as file:
        arrays = {name: file.get_tensor(name).astype(np.float32, copy=False) for name in file.keys()}  # noqa: SIM118
        if file.metadata()["format"] == FORMATS[0]:  # its context lacks the last number
            for name in arrays.keys() & context_weights(design):
                arrays[name] = np.concatenate([arrays[name], np.zeros_like(arrays[name][..., :1])], axis=-1)
    weights = Weights(path, design, arrays)
    if design.kind == "small":
        weights.require_shapes(parameter_shapes(design))
    return weights


def read_card(path: Path) -> dict[str, str]:
    """Read the text that says how the weights were made."""
    with _opened(path) as file:
        return file.metadata()


def read_design(path: Path) -> Design:
    """Read which network the weights are for, without reading the weights themselves."""
    with _opened(path) as file:
        return Design.model_validate_json(file.metadata().get("design", "{}"))


def weights_sha256(path: Path) -> str:
    """Return the hash by which a recording names the weights that it was made with."""
    with _opened(path):
        return sha256(path.read_bytes()).hexdigest()


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "numpy") as file:
            if (file.metadata() or {}).get("format") not in FORMATS:
                raise HoloflowError(f"{path} does not hold weights in the format {' or '.join(FORMATS)}")
            yield file
    except (OSError, SafetensorError, TypeError, IndexError) as error:
        raise HoloflowError(f"Cannot read the weights {path}: {error}") from None
    except ValidationError:
        raise HoloflowError(f"The weights {path} are of a design that this holoflow does not know") from None
