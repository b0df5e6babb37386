"""CURVE keys. Both ends of a socket hold the same key file, and nobody else gets in or can listen in."""

import json
import os
import threading
from functools import cache
from pathlib import Path

import zmq
from zmq.utils import z85

from ..errors import HoloflowError


def make_keys(path: Path) -> Path:
    """Write a new key pair to a file that only this user can read, and return its path."""
    public, secret = zmq.curve_keypair()
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump({"public": public.decode(), "secret": secret.decode()}, file)
    except OSError as error:
        raise HoloflowError(f"Cannot write the keys {path}: {error.strerror}") from None
    return path


def read_keys(path: Path) -> tuple[bytes, bytes]:
    """Return a key file's public key and its secret one."""
    try:
        pair = json.loads(path.read_bytes())
        public, secret = pair["public"].encode(), pair["secret"].encode()
        if len(secret) == 40 and zmq.curve_public(secret) == public:
            return public, secret
    except OSError as error:
        raise HoloflowError(f"Cannot read the keys {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, zmq.ZMQError):
        pass
    raise HoloflowError(f"{path} is not a key file: make one with holoflow keys")


def secure(socket: zmq.Socket, keys: Path, is_server: bool) -> None:
    """Encrypt a socket's traffic, and admit only peers that hold the same key file."""
    public, secret = read_keys(keys)
    socket.curve_publickey, socket.curve_secretkey = public, secret
    if is_server:
        _start_authenticator()
        socket.curve_server, socket.zap_domain = True, public
    else:
        socket.curve_serverkey = public


@cache
def _start_authenticator() -> None:
    """CURVE alone lets in any client. ZeroMQ asks this socket about each, and names the admitted key as the domain."""
    socket = zmq.Context.instance().socket(zmq.REP)
    socket.bind("inproc://zeromq.zap.01")

    def answer() -> None:
        while True:
            version, request, domain, _, _, _, key = socket.recv_multipart()
            socket.send_multipart([version, request, b"200" if z85.encode(key) == domain else b"400", b"", b"", b""])

    threading.Thread(target=answer, daemon=True).start()
