"""What is slow to make, kept between runs."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from hashlib import sha256
from pathlib import Path
from typing import Literal, TypeVar

from platformdirs import user_cache_path

from ...recording import write_atomically
from ...rig import HoloflowError
from ..weights import Weights

Loaded = TypeVar("Loaded")
CHECKSUM_BYTES = sha256().digest_size


def cache_folder() -> Path:
    """Return the user's folder for holoflow's cached engines."""
    return user_cache_path("holoflow", appauthor=False)


def cached(
    kind: str,
    key: list[str | bytes],
    make: Callable[[], bytes],
    load: Callable[[bytes], Loaded],
    must_keep: bool = True,
) -> Loaded:
    """Return `load(make())`, where `make` runs only if nothing that is whole and loads is kept under `key`.

    Without `must_keep`, a cache that cannot be written is no error.
    """
    digests = (sha256(part.encode() if isinstance(part, str) else part).digest() for part in key)
    path = cache_folder() / f"{kind}-{sha256(b''.join(digests)).hexdigest()[:16]}.bin"
    try:
        return load(_read(path))
    except (OSError, HoloflowError):
        content = make()
    with nullcontext() if must_keep else suppress(HoloflowError):
        write_atomically(path, sha256(content).digest() + content)
    return load(content)


def cached_graph(weights: Weights, part: Literal["network", "tensorrt", "gate"]) -> bytes:
    """Return one of the ONNX graphs of these weights. It is kept because importing `onnx` takes half a second."""

    def make() -> bytes:
        from .graph import gate_graph, network_graph

        return gate_graph(weights) if part == "gate" else network_graph(weights, for_tensorrt=part == "tensorrt")

    sources = Path(__file__).with_name("graph.py"), Path(__file__).parents[1] / "shapes.py"
    arrays = (array.tobytes() for _, array in sorted(weights.arrays.items()))
    key = [part, weights.design.model_dump_json(), *map(Path.read_bytes, sources), *arrays]
    return cached("graph", key, make, bytes, must_keep=False)


def _read(path: Path) -> bytes:
    """TensorRT trusts what it loads, and a damaged engine may crash it. So each file starts with a checksum."""
    stored = path.read_bytes()
    checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    if checksum != sha256(content).digest():
        raise HoloflowError(f"{path} is damaged")
    return content
