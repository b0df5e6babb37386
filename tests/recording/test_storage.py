import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from holoflow.recording import Log, Recording, Storage, StoragePolicy
from holoflow.rig import Gap, StampedFrame
from holoflow.rig.commands import StartRecording, StopRecording


@pytest.fixture
def keep(tmp_path_factory, small_rig, random_detections):
    def keep(script, **choices):
        """In the script, f is a frame, x a lost one, p the last frame's particles, and [ and ] start and stop."""
        path, number, last = tmp_path_factory.mktemp("kept") / "run.h5", 0, 0
        with Log(path, small_rig) as log:
            keeper = StoragePolicy(log, Storage(**choices))
            for letter in script:
                last = number if letter == "f" else last
                shot, found = (
                    StampedFrame(number, float(number), np.full((4, 6), number, "u1")),
                    random_detections(last, 1),
                )
                records = {"f": shot, "x": Gap(number, 1, "missed"), "p": found}
                keeper.take((records | {"[": StartRecording(), "]": StopRecording()})[letter])
                number += letter in "fx"
            keeper.finish()
        return path, keeper.stored

    return keep


def test_the_buffer_reaches_back_and_each_start_has_a_file(keep):
    path, _ = keep("fpfpfpfp[f]pfpfpfp[fp]f", standby=True, buffer_s=2)
    with Recording(path) as run:
        assert list(run.frames.numbers) == list(run.detections.numbers) == [2, 3, 4, 6, 7, 8]
        assert [list(part.entries["frames"]["frame"]) for part in run.parts] == [[2, 3, 4], [6, 7, 8]]
        assert list(run.gaps) == [Gap(0, 2, "not recording"), Gap(5, 1, "not recording"), Gap(9, 1, "not recording")]


def test_particles_only_keeps_the_stamps(keep):
    with Recording(keep("fpfp", every=0)[0]) as run:
        assert (len(run.frames), len(run.detections), run.shape) == (0, 2, (4, 6))
        assert list(run.stamps("time_s")) == [0, 1]


def test_a_run_that_never_records_makes_no_file(keep):
    assert not keep("fpxf", standby=True, buffer_s=9)[0].exists()


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("fffxp[]", max_size=20), st.booleans(), st.integers(0, 3), st.sampled_from([0, 2.5]))
def test_every_frame_is_accounted_for(keep, script, standby, every, buffer_s):
    script = f"f{script[:10]}[f{script[10:]}"
    path, stored = keep(script, standby=standby, every=every, buffer_s=buffer_s)
    with Recording(path) as run:
        account = run.account()
    assert (account.captured, account.unexplained) == (script.count("f") + script.count("x"), 0)
    assert (account.stored, account.left_out) == (stored.frames, stored.left_out)
