"""The live system, with its real processes, sockets and files."""

import json
import os
import re
import signal
import stat
import time
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest
import zmq

from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.recording import Recording

WITH_A_WINDOW = {"DISPLAY": os.environ.get("DISPLAY", "unused")}


class Live:
    """A run that has localised its first frame."""

    def __init__(self, start, options="-o run.h5", **environment):
        self.supervisor = start(f"live --rig rig.toml --camera simulated {options}", **environment)
        while not (line := self.supervisor.stdout.readline()).startswith("Localising"):
            assert line, self.supervisor.stderr.read()
            if line.startswith("Publishing"):
                self.address = re.search(r"ipc://\S+particles", line)[0]
        children = psutil.Process(self.supervisor.pid).children()
        self.stages = {child.cmdline()[child.cmdline().index("-m") + 1].split(".")[-1]: child for child in children}

    def record(self, count):
        """Wait until `count` more frames are stored."""
        wanted = stored() + count
        while stored() < wanted:
            time.sleep(0.05)
        return wanted

    def finish(self, status):
        output, errors = self.supervisor.communicate()
        assert self.supervisor.returncode == status, errors
        while any(map(is_alive, self.stages.values())):
            assert status == -signal.SIGKILL, "a stage outlived its supervisor"
            time.sleep(0.05)
        return output, errors

    def interrupt(self):
        os.killpg(self.supervisor.pid, signal.SIGINT)
        return self.finish(status=0)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def stored():
    with Recording("run.h5") as run:
        return len(run.frames)


def assert_frames_are_the_cameras(rig, at_least):
    with Recording("run.h5") as run:
        assert len(run.frames) >= at_least
        for kept, sent in zip(run.frames, islice(SimulatedCamera(rig).frames(), len(run.frames)), strict=True):
            np.testing.assert_equal(vars(kept), vars(sent))


def test_a_stalled_localiser_skips_while_every_frame_is_recorded(start, small_rig):
    live = Live(start)
    live.record(3)
    live.stages["localiser"].suspend()
    try:
        count = live.record(20)
    finally:  # a suspended process cannot notice that its supervisor has gone
        live.stages["localiser"].resume()
    output, _ = live.interrupt()
    assert_frames_are_the_cameras(small_rig, count)
    skipped = int(re.search(r"(\d+) skipped, 0 lost\nRecorded", output)[1])
    with Recording("run.h5") as run:
        assert skipped == len(run.frames) - len(run.detections) >= 15
        assert run.detections[-1].frame == run.frames[-1].number
        assert f"Recorded {len(run.frames)} frames" in output


def test_any_program_of_this_user_can_subscribe(start):
    live = Live(start, options="")
    folder = Path(live.address.removeprefix("ipc://")).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not any(stage.net_connections("inet") for stage in live.stages.values())
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.connect(live.address)
        socket.subscribe("particles")
        _, header, body = socket.recv_multipart()
    particles = np.frombuffer(body, [tuple(field) for field in json.loads(header)["array"]["dtype"]])
    assert 10 <= np.median(particles["z_um"]) <= 50
    live.interrupt()
    assert not folder.exists()


@pytest.mark.parametrize("name", ["camera", "localiser", "recorder"])
def test_a_dead_stage_is_named_and_the_recording_survives(start, small_rig, name):
    live = Live(start)
    count = live.record(3)
    live.stages[name.replace("camera", "acquisition")].kill()
    _, errors = live.finish(status=1)
    assert errors.splitlines()[-1].startswith(f"The {name} was ended by signal 9")
    assert_frames_are_the_cameras(small_rig, count)


def test_no_stage_outlives_a_killed_supervisor(start, small_rig):
    live = Live(start, **WITH_A_WINDOW)
    count = live.record(3)
    live.supervisor.kill()
    live.finish(status=-signal.SIGKILL)
    assert_frames_are_the_cameras(small_rig, count)


@pytest.fixture
def qt():
    pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)


def test_recording_goes_on_without_the_monitor(start, small_rig, qt):
    live = Live(start, **WITH_A_WINDOW)
    live.stages["monitor"].kill()
    count = live.record(10)
    _, errors = live.interrupt()
    assert "goes on without a window" in errors
    assert_frames_are_the_cameras(small_rig, count)


def test_closing_the_window_ends_a_preview(start, qt):
    live = Live(start, options="", **WITH_A_WINDOW)
    live.stages["monitor"].terminate()  # which closes its window
    output, errors = live.finish(status=0)
    assert "Localised" in output
    assert "monitor" not in errors
