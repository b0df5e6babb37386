import numpy as np
import pytest

from holoflow.acquisition.server.background_capture import BackgroundCapture
from holoflow.rig import StampedFrame


@pytest.mark.parametrize(
    ("levels", "words", "mean"),
    [
        ((0, 0, 0), "are black", None),
        ((900, 65520, 900), "are saturated", None),
        ((800, 900, 1000), "of 3 frames", 900),
    ],
)
def test_only_lit_and_unsaturated_frames_become_a_background(levels, words, mean):
    capture = BackgroundCapture()
    capture.begin(3)
    for number, level in enumerate(levels):
        assert capture.frames_left == 3 - number
        records = capture.follow(StampedFrame(number, None, np.full((4, 4), level, "u2")))
    assert words in records[-1].text
    assert (capture.mean and capture.mean.pixels.mean()) == mean
    assert capture.follow(StampedFrame(3, None, np.ones((4, 4), "u2")))[0].epoch == bool(mean)
