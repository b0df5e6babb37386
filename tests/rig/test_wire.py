import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from holoflow.rig import End, Frame, HoloflowError, Setup, Status
from holoflow.rig.sockets import Delivery, Inbox
from holoflow.rig.wire import decode, encode


def assert_survives(record):
    copy = decode(encode(record))
    assert type(copy) is type(record)
    np.testing.assert_equal(vars(copy), vars(record))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.integers(0, 2**63 - 1),
    st.none() | st.floats(0, 1e10),
    arrays(st.sampled_from(["u1", "<u2", ">u2", "<f4"]), array_shapes(min_dims=2, max_dims=2)),
)
def test_any_frame_survives(number, time_s, pixels):
    assert_survives(Frame(number, time_s, pixels.T))


def test_other_records_survive(small_rig, random_detections):
    assert_survives(random_detections(1, 5, np.float32(0.5), "1 µm"))
    assert_survives(replace(random_detections(1, 0, None), explained=math.nan))
    assert_survives(Setup(0, small_rig, np.ones((2, 3), np.float32), "smooth", True, "CPU", ["a note"]))
    assert_survives(Status(5, 1, 3, 20.0, 10.0))
    assert_survives(End())


def test_another_version_is_refused():
    with pytest.raises(HoloflowError, match="wire version 2"):
        decode([b"end", json.dumps({"version": 2}).encode(), b""])


@pytest.fixture
def address():
    with TemporaryDirectory() as folder:  # pytest's own paths can be too long for a socket
        yield f"ipc://{folder}/socket"


def big_frame(number):
    return Frame(number, None, np.full((300, 300), number, np.uint8))


def test_a_delivery_loses_nothing(address):
    never = threading.Event()
    with Inbox([address], never) as inbox, ThreadPoolExecutor() as pool:
        received = pool.submit(list, inbox)
        with Delivery(address, never, backlog=2) as delivery:
            for number in range(100):
                delivery.send(big_frame(number))
    assert [(frame.number, frame.pixels.max()) for frame in received.result()] == [(n, n) for n in range(100)]


def test_a_busy_inbox_gets_the_newest_and_holds_nobody_up(address):
    never = threading.Event()
    with Inbox([address], never) as inbox, ThreadPoolExecutor() as pool, Delivery(address, never) as delivery:
        records = iter(inbox)
        delivery.replace(big_frame(0))
        first = next(records)
        for number in range(1, 200):
            delivery.replace(big_frame(number))
        rest = pool.submit(list, records)
    assert [frame.number for frame in (first, *rest.result())] == [0, 199]


def test_an_abandoned_stage_gives_up_a_silent_peer(address):
    abandoned = threading.Event()
    abandoned.set()
    with Delivery(address, abandoned) as delivery:
        for number in range(300):
            delivery.send(big_frame(number % 256))
    with Inbox([address], abandoned) as inbox:
        assert list(inbox) == []
