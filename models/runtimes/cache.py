"""What is slow to make, kept between runs."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from platformdirs import user_cache_path

from ...rig import HoloflowError

Loaded = TypeVar("Loaded")
CHECKSUM_BYTES = sha256().digest_size


def cache_folder() -> Path:
    return user_cache_path("holoflow", appauthor=False)


def cached(kind: str, key: list[str | bytes], make: Callable[[], bytes], load: Callable[[bytes], Loaded]) -> Loaded:
    """`load(make())`, where `make` runs only if nothing that is whole and loads is kept under `key`."""
    path = cache_folder() / f"{kind}-{sha256(repr(key).encode()).hexdigest()[:16]}.bin"
    try:
        return load(_read(path))
    except (OSError, HoloflowError):
        _write(path, content := make())
        return load(content)


def _read(path: Path) -> bytes:
    """TensorRT trusts what it loads, and a damaged engine may crash it. So each file starts with a checksum."""
    stored = path.read_bytes()
    checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    if checksum != sha256(content).digest():
        raise HoloflowError(f"{path} is damaged")
    return content


def _write(path: Path, content: bytes) -> None:
    """In one step, since another holoflow may be reading or writing the same file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(sha256(content).digest() + content)
            draft.replace(path)
    except OSError as error:
        raise HoloflowError(f"Cannot write to the cache {path.parent}: {error.strerror or error}") from None
