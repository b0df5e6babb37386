from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from holoflow.acquisition.server import Playlist
from holoflow.acquisition.server.player import Player
from holoflow.recording import write_recording
from holoflow.rig import Event, Gap, HoloflowError, StampedFrame


@pytest.fixture
def play(tmp_path, small_rig, monkeypatch):
    """Each record, with the time on a clock that only sleeping moves."""
    shots = [
        StampedFrame(number, time_s, np.ones((4, 6), "u1"))
        for number, time_s in [(0, 0), (1, 0.2), (2, 0.4), (4, 0.8), (5, 900)]
    ]
    write_recording(tmp_path / "run.h5", small_rig, [shots[0], shots[1].left_out(), Event(2, "note", "hi"), *shots[2:]])
    slept = []
    monkeypatch.setattr(
        "holoflow.acquisition.server.player.time", SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept))
    )

    def play(**options):
        with closing(Player(Playlist(path=tmp_path / "run.h5", **options), small_rig)) as player:
            while player.state != "ended":
                yield from ((record, sum(slept)) for record in player.take())

    return play


@pytest.mark.parametrize(("speed", "due_s"), [(None, [0, 0, 0, 0]), (1, [0, 0.4, 0.8, 5.8]), (4, [0, 0.1, 0.2, 1.45])])
def test_frames_come_at_their_recorded_times_but_a_long_break_is_cut(play, speed, due_s):
    times_s = [
        time_s for record, time_s in play(speed=speed) if isinstance(record, StampedFrame) and record.pixels.size
    ]
    assert times_s == pytest.approx(due_s)


def test_what_was_logged_between_the_frames_comes_along(play):
    assert [type(record) for record, _ in play()] == [
        StampedFrame,
        StampedFrame,
        Event,
        StampedFrame,
        Gap,
        StampedFrame,
        StampedFrame,
    ]
    assert [type(record) for record, _ in play(first=1, last=4)] == [StampedFrame, Gap, StampedFrame]


def test_an_empty_range_is_refused(play):
    with pytest.raises(HoloflowError, match="has 0 to 5"):
        list(play(first=9))
