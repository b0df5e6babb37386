"""Fixtures that tests of several folders share."""

import os
from contextlib import suppress
from importlib import import_module

import numpy as np
import psutil
import pytest

from holoflow.rig import PARTICLE, Detections, Rig
from tests.support.live_run import RIG, is_at_work

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # as holoflow sets it, for tests that import the library first
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

pytest_plugins = ["tests.support.gpu"]

# Qt needs system libraries that a machine with no desktop may lack. The window's tests are skipped there.
with suppress(ImportError):
    import_module("PySide6.QtWidgets")
    pytest_plugins.append("pytestqt.plugin")

SMALL_RIG = f"""{RIG}frame_rate_hz = 20
[simulation]
rows = 96
columns = 128
particles = 6
seed = 2
"""


def pytest_configure(config):
    if config.getoption("numprocesses", None):  # or the workers' idle threads would spin on each other's cores
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session")
def small_rig():
    return Rig.from_toml(SMALL_RIG)


@pytest.fixture(scope="session")
def random_detections():
    def make(frame, count, time_s=0.0, note=""):
        rng = np.random.default_rng(frame)
        particles = np.zeros(count, PARTICLE)
        for name in PARTICLE.names:
            particles[name] = rng.uniform(10, 30, count)
        return Detections(frame, time_s, particles, 0.75, note)

    return make


@pytest.fixture(autouse=True, scope="session")
def _logs_stay_out_of_the_home_folder(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def _no_process_is_left():
    before = set(psutil.Process().children(recursive=True))
    yield
    started = set(psutil.Process().children(recursive=True)) - before
    left = {each for each in started if is_at_work(each)}
    for process in left:
        process.kill()
    assert not left
