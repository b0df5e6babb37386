import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from holoflow.rig import Camera, Event, Gap, Rig, Setup, StampedFrame, Status, Stored
from holoflow.rig.commands import Adjust, Note
from holoflow.rig.transport.protocol import End, Next
from holoflow.rig.transport.wire import KINDS, VERSION, MalformedError, decode, encode


def assert_survive(*records):
    copies = decode(encode(records))
    assert list(map(type, copies)) == list(map(type, records))
    np.testing.assert_equal(list(map(vars, copies)), list(map(vars, records)))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.integers(0, 2**63 - 1),
    st.none() | st.floats(0, 1e10),
    arrays(st.sampled_from(["u1", "<u2", ">u2", "<f4"]), array_shapes(min_dims=2, max_dims=2)),
)
def test_any_frame_survives(number, time_s, pixels):
    shot = StampedFrame(number, time_s, pixels.T, 1.8e9, 5, 2)
    assert_survive(shot, shot.left_out())


def test_other_records_survive(small_rig, random_detections):
    assert_survive(
        random_detections(1, 5, np.float32(0.5), "1 µm"),
        replace(random_detections(1, 0, None), explained=math.nan),
        Setup(0, small_rig, np.ones((2, 3), np.float32), "smooth", True, "CPU", ["a note"], 2, "abc"),
        Status(captured=5, stored=Stored(4, 1, True, "run.h5", 9), stages={"localiser": "running"}),
        Gap(3, 2, "incomplete"),
        Event(3, "note", "pump on", {"rate": 2.5}),
        Adjust(gain_db=2, region=(0, 4, 64, 32)),
        Next(7),
        End(),
    )


def message(kind, body=b"", **header):
    return [kind, json.dumps({"version": VERSION} | header).encode(), body]


def frame_of(dtype, shape):
    return message(b"frame", bytes(8), number=0, time_s=0, array={"dtype": dtype, "shape": shape})


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([b"stop"], "three parts"),
        ([b"stop", b"{", b""], "Malformed"),
        ([b"stop", b"[" * 100_000, b""], "Malformed"),
        (message(b"stop", version=1), "wire version"),
        (message(b"dance"), "no kind"),
        (message(b"adjust", exposure=1), "exposure: Extra"),
        (message(b"adjust", exposure_s=-1), "exposure_s: Input should be greater than 0"),
        (message(b"adjust", gain_db=math.nan), "gain_db"),
        (encode([Note("")]), "text"),
        (frame_of("O", [1, 1]), "Malformed"),
        (frame_of("u1", [2**40, 2**40]), "Malformed"),
        (frame_of("S1", [2, 4]), "not a picture"),
    ],
)
def test_a_malformed_message_is_named(parts, cause):
    with pytest.raises(MalformedError, match=cause):
        decode(parts)


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text("<u12,(O"), lambda inner: st.lists(inner, max_size=3)
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(sorted(KINDS)), JSON, JSON, JSON)
def test_nonsense_never_raises_another_error(kind, number, dtype, shape):
    with pytest.raises(MalformedError):
        decode(message(kind, b"x" * 7, number=number, time_s=0, array={"dtype": dtype, "shape": [shape, 3]}))


def test_a_rig_with_camera_settings_survives_as_toml(small_rig):
    camera = Camera(pixel_pitch_um=3.45, region=(0, 4, 64, 32), serial='A\\"1', exposure_s=1e-5, trigger="Line0")
    rig = small_rig.model_copy(update={"camera": camera})
    assert Rig.from_toml(rig.to_toml()) == rig
