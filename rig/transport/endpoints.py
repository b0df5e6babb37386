"""Where a process's sockets are, and which keys open them."""

import os
import random
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, islice
from pathlib import Path

from pydantic import BaseModel

from ..errors import HoloflowError
from .keys import make_keys, read_keys

# On a network they take consecutive ports in this order, so a client finds the first two in a run and a camera alike.
RUN_SOCKETS = ("control", "stream")
CAMERA_SOCKETS = (*RUN_SOCKETS, "localiser", "recorder")

# A port is chosen some time before it is bound. These lie below those that the system hands out meanwhile.
PORTS = range(20_000, 32_000)
_turns = count(random.randrange(len(PORTS)))


def _free_port() -> int:
    for port in (PORTS[turn % len(PORTS)] for turn in islice(_turns, len(PORTS))):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise HoloflowError(f"No local port from {PORTS[0]} to {PORTS[-1]} can be opened")


class Endpoints(BaseModel, frozen=True):
    """The addresses of a process's sockets by name, and the key file that opens them."""

    urls: dict[str, str]
    keys: Path | None = None

    @classmethod
    def private(cls, folder: Path, names: Sequence[str]) -> "Endpoints":
        """Choose sockets for those who may enter `folder`: files in it, or else local ports with keys in it."""
        folder.mkdir(exist_ok=True)
        if os.environ.get("HOLOFLOW_TRANSPORT", "tcp" if os.name == "nt" else "ipc") != "tcp":
            return cls(urls={name: f"ipc://{folder / name}" for name in names})
        urls = {name: f"tcp://127.0.0.1:{_free_port()}" for name in names}
        return cls(urls=urls, keys=make_keys(folder / "keys.json"))

    @classmethod
    def network(cls, url: str, keys: Path | None, names: Sequence[str]) -> "Endpoints":
        """Return sockets on consecutive ports, from the one in `url` on."""
        parts = re.fullmatch(r"(tcp://[\w.-]+):(\d{1,5})", url)
        if not parts or not 0 < int(parts[2]) <= 2**16 - len(names):
            raise HoloflowError(f"{url} is not an address of the form tcp://host:port")
        if keys is None:
            raise HoloflowError(f"{url} needs --keys: make a key file with holoflow keys, and copy it to both hosts")
        read_keys(keys)
        urls = {name: f"{parts[1]}:{int(parts[2]) + at}" for at, name in enumerate(names)}
        return cls(urls=urls, keys=keys.absolute())

    @classmethod
    def offer(
        cls, folder: Path, names: Sequence[str], listen: str | None = None, keys: Path | None = None
    ) -> "Endpoints":
        """Choose sockets that `find` finds in `folder`. They are private unless `listen` gives a network address."""
        folder.mkdir(exist_ok=True)
        endpoints = cls.network(listen, keys, names) if listen else cls.private(folder, names)
        (folder / "sockets.json").write_text(endpoints.model_dump_json(), encoding="utf-8")
        return endpoints

    @classmethod
    def find(cls, where: str | Path, keys: Path | None = None, names: Sequence[str] = RUN_SOCKETS) -> "Endpoints":
        """Return the sockets at `where`, which is the folder or the network address that a run or a camera printed."""
        if "://" in str(where):
            return cls.network(str(where), keys, names)
        try:
            endpoints = cls.model_validate_json(Path(where, "sockets.json").read_bytes())
        except (OSError, ValueError):
            raise HoloflowError(f"Nothing is running at {where}: give the folder or address that it printed") from None
        if not set(names) <= set(endpoints.urls):
            raise HoloflowError(f"{where} is not where a camera is: give what holoflow camera printed")
        return endpoints
