import threading
from queue import Queue

import numpy as np
import pytest

from holoflow.pipeline.live.receiver import FrameReceiver
from holoflow.rig import HoloflowError, StampedFrame


def batch(number):
    return [StampedFrame(number, None, np.ones((2, 2)))]


def test_frames_are_received_during_a_fit_and_the_newest_is_taken():
    camera, has_fetched = Queue(), threading.Event()

    def batches():
        yield from iter(camera.get, None)
        has_fetched.set()

    frames = filter(None, FrameReceiver(batches(), skips=True))
    for number in range(2):
        camera.put(batch(number))
        assert next(frames).number == number
    for each in [*map(batch, range(2, 6)), None]:  # while frame 1 is being fitted
        camera.put(each)
    assert has_fetched.wait(60)
    assert [frame.number for frame in frames] == [5]


def test_a_replay_skips_nothing_and_its_failure_comes_last():
    def batches():
        yield from map(batch, range(200))
        raise HoloflowError("gone")

    numbers = []
    with pytest.raises(HoloflowError, match="gone"):
        numbers.extend(frame.number for frame in FrameReceiver(batches(), skips=False) if frame)
    assert numbers == list(range(200))
