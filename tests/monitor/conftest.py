"""The real window, on a real command or on records that a test hands it."""

from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

from holoflow.recording import write_recording
from holoflow.rig import ERROR, VELOCITY, Detections, Setup, StampedFrame, particles_from
from holoflow.rig.client import Connection
from holoflow.rig.transport import RUN_SOCKETS, Endpoints
from tests.support.live_run import RIG, running


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(opened, tmp_path, small_rig):
    Path("rig.toml").write_text(small_rig.to_toml())
    Path("flir.toml").write_text(f"{RIG}frame_rate_hz = 20")
    return lambda arguments, **environment: opened.enter_context(running(tmp_path, arguments, environment))


@pytest.fixture
def open_window(opened, request, tmp_path):
    pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)
    from holoflow.monitor.link import Link
    from holoflow.monitor.viewfinder import Viewfinder
    from holoflow.monitor.window import Window

    qtbot = request.getfixturevalue("qtbot")

    def open_on(where=None):
        """By default, on a place where nothing is published."""
        if not where:
            Endpoints.offer(tmp_path, RUN_SOCKETS)
        connection = Connection(where or tmp_path, timeout_s=60 if where else 0.1)
        link = opened.enter_context(Link(connection))
        viewfinder = opened.enter_context(closing(Viewfinder.of_run(where or tmp_path, connection.endpoints)))
        qtbot.addWidget(window := Window(link, "test", tmp_path, tmp_path / "layout.ini", viewfinder))
        opened.callback(window.timer.timeout.disconnect)
        if where:  # the run's own processes need the cores
            window.timer.setInterval(100)
        window.show()
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow, timeout=60_000)
        return window

    return open_on


@pytest.fixture
def scene(small_rig):
    """A setup, and ten frames of three beads that drift along x at 10, 20 and 30 µm/s."""
    records = [Setup(0, small_rig, np.full((96, 128), 4, np.float32), "given", True, "CPU", [])]
    for number in range(10):
        beads = particles_from(np.zeros(3), [])
        for name in (*VELOCITY, *ERROR):
            beads[name] = 0
        beads["particle"], beads["y_um"], beads["z_um"] = [7, 8, 9], [5, 15, 25], [12, 30, 48]
        beads["vx_um_s"], beads["diameter_um"], beads["z_error_um"] = [10, 20, 30], 1.25, 0.5
        beads["x_um"] = 5 + beads["vx_um_s"] * number / 20
        pixels = np.random.default_rng(number).integers(100, 200, (96, 128), np.uint16)
        records += [StampedFrame(number, number / 20, pixels), Detections(number, number / 20, beads, 0.75)]
    return records


@pytest.fixture
def recording(opened, small_rig, scene):
    write_recording(Path("run.h5"), small_rig, scene)
    return Path("run.h5")
