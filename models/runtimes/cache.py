"""What is slow to make, kept between runs."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

from ...recording import write_atomically
from ...rig import HoloflowError

Loaded = TypeVar("Loaded")
CHECKSUM_BYTES = sha256().digest_size


def cache_folder() -> Path:
    """Return the user's folder for holoflow's cached engines."""
    return user_cache_path("holoflow", appauthor=False)


def cached(kind: str, key: list[str | bytes], make: Callable[[], bytes], load: Callable[[bytes], Loaded]) -> Loaded:
    """Return `load(make())`, where `make` runs only if nothing that is whole and loads is kept under `key`."""
    path = cache_folder() / f"{kind}-{sha256(repr(key).encode()).hexdigest()[:16]}.bin"
    try:
        return load(_read(path))
    except (OSError, HoloflowError):
        content = make()
        write_atomically(path, sha256(content).digest() + content)
        return load(content)


def _read(path: Path) -> bytes:
    """TensorRT trusts what it loads, and a damaged engine may crash it. So each file starts with a checksum."""
    stored = path.read_bytes()
    checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    if checksum != sha256(content).digest():
        raise HoloflowError(f"{path} is damaged")
    return content
