import os
import stat
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import zmq

from holoflow.rig import HoloflowError
from holoflow.rig.commands import Done, Note, Refusal
from holoflow.rig.transport.endpoints import RUN_SOCKETS, Endpoints
from holoflow.rig.transport.keys import make_keys, read_keys, secure
from holoflow.rig.transport.sockets import REQUEST_BYTES, Client, Server, Subscriber
from holoflow.rig.transport.wire import decode, encode


@pytest.fixture
def folder():
    with TemporaryDirectory() as name:  # pytest's own paths can be too long for a socket
        yield Path(name)


def echo(note):
    return [Done({"text": note.text})]


def ask(endpoints, limit_s=60):
    with Client(endpoints, "control") as client:
        return client.ask(Note("hello"), give_up=lambda waited_s: waited_s > limit_s)


def test_malformed_and_oversized_requests_are_dropped_and_counted(folder):
    endpoints = Endpoints.private(folder, RUN_SOCKETS)
    with Server(endpoints, "control", echo).in_background() as server, zmq.Context.instance().socket(zmq.REQ) as socket:
        if endpoints.keys:
            secure(socket, endpoints.keys, is_server=False)
        socket.connect(endpoints.urls["control"])
        for parts in ([b"junk"], [*encode([Note("big")])[:2], bytes(REQUEST_BYTES)]):
            socket.send_multipart(parts)
            assert isinstance(decode(socket.recv_multipart())[0], Refusal)
        assert ask(endpoints) == [Done({"text": "hello"})]
        assert server.malformed == 2


def test_a_subscriber_drops_and_counts_what_is_malformed(folder):
    endpoints = Endpoints.private(folder, RUN_SOCKETS)
    with zmq.Context.instance().socket(zmq.XPUB) as socket, Subscriber(endpoints) as subscriber:
        if endpoints.keys:
            secure(socket, endpoints.keys, is_server=True)
        socket.bind(endpoints.urls["stream"])
        socket.recv()  # the subscription
        socket.send(b"junk")
        socket.send_multipart(encode([Note("good")]))
        while not (records := list(subscriber.waiting(1))):
            pass
        assert (records, subscriber.malformed) == ([Note("good")], 1)


def test_without_ipc_only_the_holder_of_the_keys_gets_in(folder, monkeypatch):
    monkeypatch.setenv("HOLOFLOW_TRANSPORT", "tcp")
    endpoints, heard = Endpoints.private(folder, RUN_SOCKETS), []
    assert endpoints.urls["control"].startswith("tcp://127.0.0.1:")
    assert os.name == "nt" or stat.S_IMODE(endpoints.keys.stat().st_mode) == 0o600
    with (
        Server(endpoints, "control", lambda note: heard.append(note) or [Done()]).in_background(),
        zmq.Context.instance().socket(zmq.REQ) as stranger,  # who knows the public key, and has a pair of their own
    ):
        stranger.linger, stranger.curve_serverkey = 0, read_keys(endpoints.keys)[0]
        stranger.curve_publickey, stranger.curve_secretkey = zmq.curve_keypair()
        stranger.connect(endpoints.urls["control"])
        stranger.send_multipart(encode([Note("let me in")]))
        assert ask(endpoints.model_copy(update={"keys": None}), limit_s=0.3) is None
        assert ask(endpoints.model_copy(update={"keys": make_keys(folder / "other.key")}), limit_s=0.3) is None
        assert ask(endpoints) == [Done()]
    assert heard == [Note("hello")]


def test_a_network_address_needs_good_keys(folder):
    (folder / "bad.key").write_text('{"public": "a", "secret": "b"}')
    for url, keys, cause in [
        ("tcp://127.0.0.1:5555", None, "needs --keys"),
        ("tcp://127.0.0.1:5555", folder / "bad.key", "not a key file"),
        ("tcp://127.0.0.1:5555", folder / "absent.key", "Cannot read"),
        ("127.0.0.1", None, "tcp://host:port"),
    ]:
        with pytest.raises(HoloflowError, match=cause):
            Endpoints.network(url, keys, RUN_SOCKETS)
    with pytest.raises(HoloflowError, match="exists"):
        make_keys(folder / "bad.key")
