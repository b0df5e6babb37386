"""A recorder that dies at any step is followed by one that stores each frame number exactly once."""

import random
from contextlib import suppress

import numpy as np
import pytest

from holoflow.pipeline.live import Plan, RunFolder
from holoflow.pipeline.live.recorder import Recorder
from holoflow.recording import Recording, ResumableLog, Storage
from holoflow.rig import Gap, StampedFrame
from holoflow.rig.commands import StartRecording, StopRecording


class KilledError(Exception):
    pass


@pytest.mark.parametrize("seed", range(6))
def test_each_frame_is_accounted_for_once(tmp_path, small_rig, seed):
    chance, path = random.Random(seed), tmp_path / "run.h5"
    run = RunFolder.lay_out(Plan(rig=small_rig, output=path, storage=Storage(buffer_s=seed % 3)), tmp_path)
    waiting, wanted, missing, is_recording = [], set(), set(), True
    for number in range(40):
        if number and chance.random() < 0.1:
            waiting.append(StopRecording() if is_recording else StartRecording())
            is_recording = not is_recording
        fate = chance.random() if 0 < number < 39 else 1
        if fate < 0.1:
            waiting.append(Gap(number, 1, "incomplete"))
        elif fate > 0.2:  # the rest die with a camera process
            waiting.append(StampedFrame(number, number, np.full((4, 4), number, "u1")))
        wanted |= {number} if is_recording else set()
        missing |= {number} if fate <= 0.2 else set()

    class MortalLog(ResumableLog):
        def write(self, record):
            super().write(record)
            if waiting and path.exists() and chance.random() < 0.1:
                raise KilledError  # after the write, and before its acknowledgement

    while waiting:
        with suppress(KilledError), MortalLog(path, small_rig) as log:
            recorder = Recorder(run, log)
            while waiting:
                recorder.take_from_camera(waiting[:1])
                waiting.pop(0)
                if waiting and chance.random() < 0.05:
                    raise KilledError
            recorder.finish()

    with Recording(path) as recording:
        gaps = [number for gap in recording.gaps for number in range(gap.frame, gap.frame + gap.count)]
        assert sorted([*recording.frames.numbers, *gaps]) == list(range(40))
        assert wanted - missing <= {frame.pixels[0, 0] for frame in recording.frames}
        assert len(recording.parts) > 1
        lost = {number for gap in recording.gaps if gap.is_loss for number in range(gap.frame, gap.frame + gap.count)}
        assert missing & wanted <= lost <= missing
