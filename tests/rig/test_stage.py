"""When a stage is killed and restarted, with real child processes."""

import logging
import os

import pytest

from holoflow.rig.processes import ChildProcess, Stage
from tests.support.live_run import wait_for

PROGRAM = """
import ctypes, os, sys, time
from pathlib import Path
from holoflow.rig.processes import Heartbeat, heartbeat, run_stage
heartbeat.PERIOD_S = 0.02

def work(lifeline):
    beats = Heartbeat(Path("beat.json"))
    {}

run_stage(work, "expendable")
"""


@pytest.fixture
def launch(tmp_path):
    stages = []

    def launch(work, *patience):
        (tmp_path / "worker.py").write_text(PROGRAM.format(work))
        path = {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))}
        stages.append(
            Stage(lambda: ChildProcess("worker", "worker", [], tmp_path, path), tmp_path / "beat.json", *patience)
        )
        return stages[0]

    yield launch
    stages[0].end()


def test_a_stage_that_beats_may_work_far_longer_than_its_patience_but_not_for_ever(launch):
    stage = launch("beats.progress('localising'); time.sleep(99)", 1, 1.5)
    assert "made no progress" in wait_for(stage.check)
    assert stage.beat.busy_s > 1.5
    assert (stage.state, stage.process.was_killed) == ("restarting", True)


def test_a_start_that_cannot_beat_gets_longer_until_it_succeeds(launch):
    holds_the_lock = "(ctypes.PyDLL('kernel32').Sleep(900) if os.name == 'nt' else ctypes.PyDLL(None).usleep(900_000))"
    stage = launch(f"beats.progress('estimating'); time.sleep(0.1); {holds_the_lock}", 0.4, 100)
    assert wait_for(stage.check) == "The worker showed no sign of life for 0.4 s"
    assert stage.process.was_killed
    wait_for(lambda: not stage.check() and stage.state == "ended")
    assert stage.process.failure is None


def test_a_freeze_after_estimates_have_succeeded_earns_no_more_patience(launch):
    """The localiser is still estimating for as long as the cell is empty, which may be hours."""
    holds_the_lock = "(ctypes.PyDLL('kernel32').Sleep(9000) if os.name == 'nt' else ctypes.PyDLL(None).sleep(9))"
    stage = launch(
        f"beats.progress('estimating'); beats.progress('estimating'); time.sleep(0.3); {holds_the_lock}", 0.4, 100
    )
    assert [wait_for(stage.check) for _ in range(2)] == ["The worker showed no sign of life for 0.4 s"] * 2


def test_a_crash_is_not_taken_for_a_kill_and_its_traceback_is_logged(launch, caplog):
    caplog.set_level(logging.INFO, "holoflow")
    stage = launch("1 / 0", 60)
    for _ in range(2):
        assert wait_for(stage.check) == "The worker failed: ZeroDivisionError: division by zero"
        assert not stage.process.was_killed
    assert caplog.text.count("worker: Traceback") == 2
