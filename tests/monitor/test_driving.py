"""The window's controls, worked by keys and clicks against the real processes."""

import signal
from pathlib import Path

import psutil
import pytest

from holoflow.recording import Recording
from holoflow.rig import HoloflowError
from holoflow.rig.client import Connection
from holoflow.rig.commands import SetDepths
from tests.support.live_run import WITH_A_WINDOW, command, is_alive, wait_for

pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)

from PySide6.QtCore import Qt

from holoflow.monitor.review import reviewing


@pytest.fixture
def until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)


def enter(qtbot, field, text):
    field.selectAll()
    qtbot.keyClicks(field, text)
    qtbot.keyClick(field, Qt.Key_Return)


def test_each_control_has_its_effect_in_the_log(start, open_window, qtbot, until):
    live = start("live --rig rig.toml --camera simulated -o run.h5 --standby")
    live.until(lambda status: status.localised)  # so that the window has missed the setup
    window = open_window(live.where)
    controls, state = window.controls, window.state
    until(lambda: state.shown and controls.exposure.value() == 1 and controls.record.isEnabled())
    assert not Path("run.h5").exists()
    qtbot.mouseClick(controls.record, Qt.LeftButton)
    until(lambda: window.recording.text().startswith("Recording run.h5 for 0:0") and "Stop" in controls.record.text())

    for field, text in ((controls.exposure, "0.5"), (controls.gain, "3"), (controls.rate, "10")):
        enter(qtbot, field, text)
    until(lambda: state.health.status.settings["frame_rate_hz"] == 10)
    for columns, has_effect in (
        ("999", lambda: "does not fit" in controls.log.toPlainText() and controls.region[2].value() == 128),
        ("96", lambda: window.hologram.image.image.shape == (96, 96)),
    ):
        enter(qtbot, controls.region[2], columns)
        qtbot.mouseClick(controls.set_region, Qt.LeftButton)
        until(has_effect)
    enter(qtbot, controls.note, "pump 2 on")
    qtbot.keyClick(window, "b", Qt.ControlModifier)
    until(lambda: state.setup.background_kind == "given")

    for key, view in (("3", "Residual"), ("4", "Refocused")):
        window.setFocus()
        qtbot.keyClick(window, key)
        assert window.hologram.view.currentText() == view
        after = state.shown.frame.number
        until(lambda view=view: window.hologram.caption.text().startswith(view))
        until(lambda after=after: window.hologram.shown.frame.number > after)
        assert window.hologram.image.image.shape != (96, 96)  # these views are at the pupil's resolution
    qtbot.keyClick(window, "r", Qt.ControlModifier)
    until(lambda: window.recording.text() == "Not recording")
    window.close()
    live.interrupt()

    with Recording("run.h5") as run:
        events = [event for event in run.events if event.kind != "camera"]
        assert [event.kind for event in events if event.kind != "numbering"] == [
            *("recording", "note", "background", "recording")
        ]
        assert "pump 2 on" in [event.text for event in events]
        wanted = {"exposure_s": 0.0005, "gain_db": 3, "frame_rate_hz": 10, "region": [0, 0, 96, 96]}
        assert [event for event in run.events if event.kind == "camera"][-1].values.items() >= wanted.items()
        assert not run.account().lost


def test_a_hung_localiser_a_lost_camera_and_a_dead_run_are_obvious(start, open_window, qtbot, until):
    live = start("live --rig flir.toml --patience-s 3600")
    window = open_window(live.where)
    until(lambda: window.state.shown and window.controls.depths[1].value() == 50)
    enter(qtbot, window.controls.depths[1], "70")
    qtbot.mouseClick(window.controls.set_depths, Qt.LeftButton)
    until(lambda: "Searching z = 10 to 70 µm" in window.sample.text.text())
    window.setFocus()
    (localiser := live.stages()["localiser"]).suspend()
    until(lambda: window.verdict.text().startswith("The localiser has frozen") and window.hologram.image.opacity() < 1)
    qtbot.keyClick(window, "1")  # the camera's own frames go on
    until(lambda: window.hologram.shown.frame.number > window.state.shown.frame.number + 5)
    until(lambda: window.hologram.image.opacity() == 1)
    until(lambda: window.health.values["Saturated"].text() == "0.0%")
    qtbot.mouseClick(window.controls.record, Qt.LeftButton)
    until(lambda: window.recording.text().startswith("Recording holoflow-"))
    with pytest.raises(HoloflowError, match="A recording keeps its depths"):
        live.connection.ask(SetDepths(0, 90))
    localiser.resume()
    Path("unplugged").touch()
    until(lambda: window.verdict.text().startswith("The camera is lost"))
    assert window.health.values["Camera"].property("level") == "alarm"
    live.process.kill()
    until(lambda: window.verdict.text().startswith("The run has not answered"))
    live.finish(status=-signal.SIGKILL)
    with Recording(next(Path().glob("holoflow-*.h5"))) as run:
        assert run.rig.sample.z_max_um == run.setups[0].rig.sample.z_max_um == 70


def test_a_recording_is_reviewed(recording, opened, open_window, qtbot, until):
    where = opened.enter_context(reviewing(recording))
    wait_for(lambda: Connection(where).status().localised)  # so that the window has missed the first frame
    window = open_window(where)
    timeline = window.timeline

    def shows(frame):
        until(lambda: timeline.place.text().startswith(f"Frame {frame} of 9") and timeline.slider.value() == frame)
        until(lambda: len(window.hologram.rings.paths) and window.hologram.rings.paths[1, 0, 0] == 5 + frame)

    shows(0)
    qtbot.keyClick(window, Qt.Key_Right)
    shows(1)
    timeline.slider.setValue(7)
    shows(7)
    qtbot.mouseClick(timeline.back, Qt.LeftButton)
    shows(6)
    assert not window.controls.exposure.isVisible()
    qtbot.keyClick(window, Qt.Key_Space)
    until(lambda: timeline.play.text() == "Pause" and window.state.health.status.localised > 8)
    qtbot.keyClick(timeline.speed, Qt.Key_Down)
    until(lambda: window.state.health.status.settings["speed"] == 2)
    qtbot.mouseClick(timeline.play, Qt.LeftButton)
    until(lambda: window.verdict.text() == "Paused")


def test_opening_a_recording_starts_a_window_of_its_own(recording, open_window, qtbot, monkeypatch, tmp_path):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    reviewer = psutil.Process(open_window().open_recording(recording))
    try:
        wait_for((tmp_path / "holoflow" / "monitor.ini").exists)
        stages = reviewer.children()
        assert len(stages) == 2
    finally:
        reviewer.terminate()
    wait_for(lambda: not any(map(is_alive, [reviewer, *stages])))
    assert not list(tmp_path.glob("holoflow-*"))


def test_the_command_attaches_without_pytorch(start, tmp_path):
    live = start("live --rig flir.toml")
    with command(tmp_path, f"monitor {live.where}", WITH_A_WINDOW | {"XDG_CONFIG_HOME": str(tmp_path)}) as attached:
        wait_for((tmp_path / "holoflow" / "monitor.ini").exists)
        assert not any("torch" in each.path for each in psutil.Process(attached.pid).memory_maps())
        attached.send_signal(signal.SIGINT)
        assert attached.wait() == 0
    with command(tmp_path, f"monitor {live.where}") as attached:
        assert "lost 0, skipped" in next(line for line in attached.stdout if "skipped" in line)
        live.interrupt()
        assert attached.wait() == 0
