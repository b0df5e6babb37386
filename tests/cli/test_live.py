"""What a live run survives, with its real processes, sockets and files."""

import os
import re
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest

from holoflow.recording import Recording
from holoflow.rig.commands import Adjust, Note, Stop, TakeBackground
from holoflow.rig.cores import CORES
from holoflow.rig.transport import Subscriber
from tests.support.kills import SMALL_FILES, Faults, kill_supervisor
from tests.support.live_run import IS_WINDOWS, KILLED_TEXT, WITH_A_WINDOW, Live, audit, command, posix_only, wait_for

RECORD = "live --rig flir.toml -o run.h5"
RUN = Path("run.h5")


@pytest.fixture
def qt():
    pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)


@pytest.mark.parametrize("seed", range(2))
def test_a_killed_supervisor_leaves_every_acknowledged_frame(tmp_path, seed):
    assert kill_supervisor(tmp_path, seed).stored


def test_a_killed_or_frozen_camera_or_recorder_is_restarted_and_every_frame_accounted_for(start):
    live = start(f"live --rig flir.toml {SMALL_FILES} --patience-s 3.5 --verbose")
    faults = Faults(live, seed=0)
    live.connection.ask(Adjust(gain_db=7))
    live.connection.ask(TakeBackground(frames=2))
    for harm in ("kill", "freeze", "crash"):
        faults.inflict("recorder", harm)
    assert live.connection.status().lost == 0  # the camera has held them all

    live.stages()["recorder"].suspend()
    live.until(lambda status: status.backlog_bytes > 50_000)  # which will die with the camera
    faults.inflict("camera", "kill")
    if not IS_WINDOWS:
        live.stages()["camera"].terminate()  # which is ignored, since only the supervisor ends a run
    faults.inflict("camera", "freeze")
    log = Path(re.search(r"Its log is (.*)", "".join(live.lines[0]))[1]).read_text("utf-8")
    account, _, errors = faults.finish(RUN)
    assert account.lost["restart"] >= 4
    assert account.lost["disconnected"] > 100
    assert "The recorder has made no progress for 3 s" in errors
    assert IS_WINDOWS or "recorder: Fatal Python error: Segmentation fault" in errors
    assert IS_WINDOWS or re.search(r'recorder: +File ".*recorder.py", line', log)
    with Recording(RUN) as run:
        assert [event for event in run.events if event.kind == "camera"][-1].values["gain_db"] == 7
        assert (np.diff(run.stamps("time_s")) > 0).all()
        assert (run.frames[-1].epoch, run.setups[-1].background_kind) == (1, "given")


@pytest.mark.parametrize("names", [["recorder"], ["camera", "recorder", "localiser"]])
def test_one_interrupt_ends_a_run_whose_stages_are_frozen(start, names):
    live = start(f"{RECORD} --patience-s 3600")
    count = live.store(3)
    live.stages()["recorder"].suspend()
    captured = live.until(lambda status: status.backlog_bytes > 50_000).captured
    for name in names:
        live.stages()[name].suspend()
    live.interrupt()
    account = audit(RUN, count)
    assert account.captured >= captured
    assert set(account.lost) == ({"restart"} if "camera" in names else set())


def test_a_recording_outlasts_its_terminal(start, tmp_path):
    with command(tmp_path, RECORD) as process:
        live = Live(process, None, is_read=False)
        process.stdout.close()
        process.stderr.close()
        if not IS_WINDOWS:
            process.send_signal(signal.SIGHUP)
        live.connection.ask(Note("printed to nobody"))
        live.stages()["localiser"].kill()  # and so is this warning
        live.until(lambda status: status.restarts)
        count = live.store(10)
        live.connection.ask(Stop())
        live.finish()
    audit(RUN, count)


def test_a_killed_monitor_comes_back(start, qt):
    faults = Faults(start(RECORD, **WITH_A_WINDOW), seed=0)
    for _ in range(2):
        faults.inflict("monitor", "kill")
    assert faults.finish(RUN)[2].count(f"The monitor {KILLED_TEXT}") == 2


def test_a_stalled_localiser_and_subscriber_cost_no_frame(start):
    live = start(f"{RECORD} --patience-s 3600")
    with Subscriber(live.connection.endpoints):
        live.until(lambda status: status.localised > 40)  # more than the subscriber's queue holds
        live.stages()["localiser"].suspend()
        count = live.store(20)
        live.stages()["localiser"].resume()
        output, _ = live.interrupt()
    account = audit(RUN, count)
    assert str(account) in output
    assert "The disk will last about" in output
    with Recording(RUN) as run:
        assert f"{account.stored - len(run.detections)} skipped" in output
        assert account.stored - len(run.detections) >= 15
        assert run.detections[-1].frame == run.frames[-1].number


def test_a_crashed_or_hung_localiser_is_restarted_and_numbers_its_tracks_on(start):
    live = start("live --rig rig.toml --camera simulated -o run.h5 --patience-s 4")
    for harm in (psutil.Process.kill, psutil.Process.suspend):
        before = live.connection.status().localised
        restarts = live.until(lambda status, before=before: status.localised > before + 2).restarts
        assert live.stages()["localiser"].environ()["HOLOFLOW_CORES"] == os.environ.get(
            "HOLOFLOW_CORES", str(max(1, CORES - 1))
        )
        harm(live.stages()["localiser"])
        live.until(lambda status, restarts=restarts: status.restarts > restarts)
    before = live.connection.status().localised
    live.until(lambda status: status.localised > before + 2)
    _, errors = live.interrupt()
    assert KILLED_TEXT in errors
    assert "showed no sign of life" in errors
    with Recording(RUN) as run:
        assert run.account().stored == run.account().captured
        _, *_, last_start = (event.frame for event in run.events if "Restarting" in event.text)
        old, new = (
            {number for found in run.detections.span(*span) for number in found.particles["particle"]}
            for span in ((0, last_start - 1), (last_start + 1, 10**9))
        )
    assert max(old) < min(new)


def test_a_slow_disk_loses_no_frame_in_silence(start):
    live = start(f"{RECORD} --backlog-gb 0.0001")
    live.store(2)
    live.stages()["recorder"].suspend()
    lost = live.connection.status().lost
    live.until(lambda status: status.lost > lost + 5)
    live.stages()["recorder"].resume()
    count = live.store(20)
    output, errors = live.interrupt()
    account = audit(RUN, count)
    assert account.lost["slow disk"] > 5
    assert f"{sum(account.lost.values())} lost\n" in output
    assert "the disk is too slow" in errors


@posix_only
def test_a_disk_that_refuses_a_write_ends_the_run(start):
    live = start(RECORD)
    count = live.store(5)
    live.stages()["recorder"].rlimit(psutil.RLIMIT_FSIZE, (RUN.stat().st_size + 50_000,) * 2)
    _, errors = live.finish(status=1)
    assert errors.splitlines()[-1] == "Stopped recording: cannot write run.h5: File too large"
    audit(RUN, count)


def test_an_unplugged_camera_is_reopened_and_the_gap_logged(start):
    live = start(RECORD)
    live.store(2)
    Path("unplugged").touch()
    live.until(lambda status: status.state == "disconnected")
    Path("unplugged").unlink()
    live.until(lambda status: status.lost and status.state == "streaming")
    count = live.store(3)
    _, errors = live.interrupt()
    assert "The camera is lost" in errors
    assert audit(RUN, count).lost["disconnected"] > 0


@posix_only
def test_not_even_a_suspended_stage_outlives_a_killed_supervisor(start):
    live = start(RECORD, **WITH_A_WINDOW)
    count = live.store(3)
    localiser = live.stages()["localiser"]
    localiser.suspend()
    wait_for(lambda: localiser.status() == psutil.STATUS_STOPPED)
    live.process.kill()
    live.finish(status=-signal.SIGKILL)
    audit(RUN, count)


@posix_only
def test_a_second_interrupt_does_not_wait_for_the_localiser(start):
    live = start(f"{RECORD} --patience-s 3600")
    count = live.store(3)
    live.stages()["localiser"].suspend()
    live.process.send_signal(signal.SIGINT)
    captured = live.until(lambda status: status.state == "ended").captured
    live.process.send_signal(signal.SIGINT)
    live.finish(status=130)
    assert audit(RUN, count).captured == captured


def test_a_window_that_cannot_open_is_given_up(start):
    live = start(RECORD, **WITH_A_WINDOW | {"QT_QPA_PLATFORM": "absent"})
    live.until(lambda status: status.stages.get("monitor") == "ended")
    count = live.store(3)
    assert "goes on without a window" in live.interrupt()[1]
    audit(RUN, count)


@posix_only
def test_closing_the_window_ends_a_preview(start, qt):
    live = start("live --rig flir.toml", **WITH_A_WINDOW)
    live.until(lambda status: status.stages.get("monitor") == "running")
    live.stages()["monitor"].terminate()  # which closes its window
    output, errors = live.finish()
    assert "Localised" in output
    assert "monitor" not in errors
    assert not Path(live.where).exists()
