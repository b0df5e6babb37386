"""What the window draws of the records that it is given."""

from dataclasses import replace

import imageio.v3 as imageio
import numpy as np
import pytest

from holoflow.rig import POSITION, Event, StampedFrame, Status, vectors
from holoflow.simulation import Simulator, Spheres

pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor

from holoflow.monitor.panes.theme import SATURATED
from holoflow.monitor.view import DEPTH_COLOURS, SIZE_COLOURS, SPEED_COLOURS


def show(window, *records):
    for record in records:
        window.take(record)
    window.refresh()
    window.draw_figures()
    assert not window.grab().isNull()


def place(pane, box, *position):
    return pane.canvas.mapFromScene(box.mapViewToScene(QPointF(*position)))


def colour_at(pane, box, *position):
    return pane.canvas.grab().toImage().pixelColor(place(pane, box, *position))


@pytest.fixture
def window(open_window, scene):
    show(window := open_window(), *scene)
    return window


def test_particles_are_drawn_where_they_are_with_trails(window, scene, qtbot):
    beads, volume = scene[-1].particles, window.volume
    np.testing.assert_array_equal(window.hologram.rings.paths[:, 0].T, [beads["x_um"], beads["y_um"]])
    np.testing.assert_allclose(volume.marks[2].paths[:, -1], [[5, 12], [5, 30], [5, 48]])
    middle = colour_at(volume, volume.boxes[2], beads["x_um"][1], 30)
    np.testing.assert_allclose(middle.getRgb(), QColor(DEPTH_COLOURS[2]).getRgb(), atol=12)

    qtbot.keyClick(window, "t")
    qtbot.keyClick(window, "c")
    show(window)
    assert volume.marks[0].paths.shape == (3, 1, 2)
    slow = colour_at(volume, volume.boxes[2], beads["x_um"][0], 12)
    np.testing.assert_allclose(slow.getRgb(), QColor(SPEED_COLOURS[1]).getRgb(), atol=15)  # 10 of 50 µm/s


def test_a_click_shows_a_particles_track_size_and_errors(window, qtbot):
    volume = window.volume
    spot = place(volume, volume.orbit, *volume.marks[0].paths[1, 0])
    qtbot.mouseClick(volume.canvas.viewport(), Qt.LeftButton, pos=spot)
    show(window)
    assert volume.card.text().startswith("Track 8, diameter 1.25 µm, speed 20 µm/s")
    assert "z 30.00 ± 0.50" in volume.card.text()
    np.testing.assert_allclose(volume.tracks[1].getData()[0], np.arange(5, 15))
    hologram = window.hologram
    qtbot.mouseClick(hologram.canvas.viewport(), Qt.LeftButton, pos=place(hologram, hologram.box, 40, 5))
    assert volume.selected is None


def test_sizes_are_coloured_counted_and_told_with_index_and_shape(window, scene, qtbot):
    beads, volume = scene[-1].particles.copy(), window.volume
    beads["diameter_um"], beads["diameter_error_um"] = [2, 5, np.nan], 0.003
    beads["refractive_index"], beads["refractive_index_error"] = [1.59, np.nan, np.nan], 0.02
    beads["is_sphere"], beads["length_um"], beads["width_um"], beads["direction_deg"] = (
        [1, 0, 1],
        [np.nan, 9, np.nan],
        2.5,
        -30,
    )
    volume.colouring.setCurrentText("Colour by size")
    volume.select(7)
    show(window, replace(scene[-2], number=10), replace(scene[-1], frame=10, particles=beads, gate_1=0.2))
    assert volume.card.text().startswith("Track 7, diameter 2.000 ± 0.003 µm, index 1.59 ± 0.02, speed")
    volume.select(8)
    show(window)
    assert volume.card.text().startswith("Track 8, not a sphere, 9 × 2.5 µm at -30°, diameter 5.000 ± 0.003 µm, speed")
    volume.select(None)
    show(window)
    small, large, unknown = (colour_at(volume, volume.boxes[2], bead["x_um"], bead["z_um"]) for bead in beads)
    assert small.blue() > 2 * small.red()
    assert abs(large.hue() - QColor(SIZE_COLOURS[-1]).hue()) < 20
    assert unknown.saturation() < 50
    edges_um, counts = window.sample.histogram.getData()
    np.testing.assert_allclose(edges_um[np.flatnonzero(counts)], [2, 5], atol=0.21)
    for words in ("Particle 1 µm, index 1.59", "Searching z = 10 to 50", "Found at z = 12 to 48", "gate 0.20"):
        assert words in window.sample.text.text()


def test_the_picked_particle_is_shown_in_focus_and_no_view_stands_in_for_another(window, scene, small_rig, qtbot):
    beads = scene[-1].particles
    intensity = Simulator(small_rig, (96, 128)).intensity(Spheres(vectors(beads, POSITION), 1.0, 1.59))
    window.volume.select(8)
    window.hologram.view.setCurrentText("Refocused")
    show(window, StampedFrame(9, 0.45, (1000 * intensity).astype(np.uint16)), scene[-1])
    assert (window.hologram.image.image, window.hologram.caption.text()) == (None, "Refocusing to 30.0 µm…")
    qtbot.waitUntil(lambda: window.sample.close_up.image is not None and bool(window.hologram.picture), timeout=60_000)
    close_up = window.sample.close_up
    line, column = np.unravel_index(close_up.image.argmax(), close_up.image.shape)
    assert close_up.mapToParent(column + 0.5, line + 0.5).toTuple() == pytest.approx((0, 0), abs=0.5)
    window.hologram.focus.setValue(0)
    window.refresh()
    assert window.hologram.caption.text() == "Refocused at z = 30.0 µm, frame 9. Refocusing to 10.0 µm…"


def test_contrast_readout_and_profile(window, scene, small_rig, qtbot):
    hologram, ramp = window.hologram, np.tile(np.arange(1000, 1128, dtype=np.uint16), (96, 1))
    for key in "1l":
        qtbot.keyClick(window, key)
    show(window, StampedFrame(9, 0.45, ramp), scene[-1])
    distances_um, values = hologram.charts.profile.getData()
    assert len(values) > 90
    np.testing.assert_allclose(values - values[0], distances_um / small_rig.pixel_um, atol=1)
    hologram.canvas.scene().sigMouseMoved.emit(hologram.box.mapViewToScene(QPointF(40, 20) * small_rig.pixel_um))
    assert hologram.readout.text() == "Pixel (40, 20) at (13.8, 6.9) µm: 1,040"

    slope = np.ptp(hologram.image.image[0, 50:71])
    hologram.contrast.setValue(10)
    assert np.ptp(hologram.image.image[0, 50:71]) == pytest.approx(2 * slope, abs=2)
    qtbot.keyClick(window, "h")
    show(window, StampedFrame(9, 0.45, ramp // 2), scene[-1])
    assert hologram.image.image.max() == 0


def test_a_renewed_background_is_asked_for_and_never_laid_under_an_earlier_frame(window, scene):
    window.take(Status(setup_frame=10))
    assert window.state.needs_setup
    show(window, replace(scene[0], frame=10, background=np.full((96, 128), 150, np.float32)))
    assert not window.state.needs_setup
    assert window.hologram.picture.values.mean() == pytest.approx(150 / 4, rel=0.01)
    show(window, replace(scene[-2], number=10), replace(scene[-1], frame=10))
    assert window.hologram.picture.values.mean() == pytest.approx(1, rel=0.01)


def test_a_drag_turns_the_volume(window, qtbot):
    volume, before = window.volume, window.volume.marks[0].paths
    surface, start = volume.canvas.viewport(), place(volume, volume.orbit, 0, 0)
    qtbot.mouseMove(surface, start)
    qtbot.mousePress(surface, Qt.LeftButton, pos=start)
    for step in (20, 40):
        qtbot.wait(20)  # pyqtgraph ignores moves that follow each other closely
        qtbot.mouseMove(surface, start + QPoint(step, 0))
    qtbot.mouseRelease(surface, Qt.LeftButton, pos=start + QPoint(40, 0))
    show(window)
    assert not np.allclose(volume.marks[0].paths, before)
    qtbot.keyClick(window, "f")
    show(window)
    np.testing.assert_allclose(volume.marks[0].paths, before)


def test_the_flow_is_that_of_the_particles(window, small_rig, qtbot):
    flow = window.flow
    qtbot.waitUntil(lambda: bool(flow.concentration.scale != 1), timeout=60_000)
    np.testing.assert_allclose(flow.profiles[0].getData(), [[10, 20, 30], [11.25, 31.25, 48.75]])
    assert (set(flow.count.getData()[1]), set(flow.speed.getData()[1])) == ({3}, {20})
    assert flow.concentration.opacity() == 1
    assert 1000 * flow.concentration.scale == pytest.approx(1e9 / (96 * 128 * small_rig.pixel_um**2 * 40))
    x_um, y_um = flow.arrows.getData()
    assert (x_um[1::6] > x_um[::6]).all()
    np.testing.assert_allclose(y_um[1::6], y_um[::6])


def test_the_background_is_divided_out_and_saturation_marked(window, scene, small_rig, qtbot):
    hologram, background = window.hologram, np.tile(np.linspace(1000, 4000, 128, dtype=np.float32), (96, 1))
    pixels = (background * np.linspace(1, 2, 96)[:, None]).astype(np.uint16)
    pixels[40:43, 100:103] = 65520
    show(window, replace(scene[0], background=background), StampedFrame(9, 0.45, pixels), scene[-1])
    assert np.ptp(hologram.image.image[60]) <= 1
    assert colour_at(hologram, hologram.box, 101 * small_rig.pixel_um, 41 * small_rig.pixel_um).name() == SATURATED
    qtbot.waitUntil(lambda: bool(hologram.charts.histogram.getData()[1][-1] == np.log1p(9)))
    assert np.ptp(hologram.bar.getData()[0]) == pytest.approx(float(hologram.bar_text.toPlainText().split()[0]))
    qtbot.keyClick(window, "1")
    show(window)
    assert np.ptp(hologram.image.image[60]) > 100


def test_it_follows_a_change_of_region(window, scene, small_rig):
    show(window, StampedFrame(9, 0.45, np.ones((32, 64), np.uint16)), scene[-1])
    centre = window.hologram.image.mapToParent(10.5, 0.5)
    assert (centre.x(), centre.y()) == pytest.approx((10 * small_rig.pixel_um, 0), abs=1e-6)


def test_particles_are_drawn_only_on_their_own_frame(window, scene, random_detections):
    show(window, replace(scene[1], number=10), random_detections(11, 5))
    assert (window.hologram.shown.frame.number, len(window.hologram.rings.paths)) == (9, 3)


def test_trouble_is_obvious_and_text_stays_plain(window, scene):
    empty = replace(scene[-1], particles=scene[-1].particles[:0], note="<b>dense</b>")
    show(
        window,
        scene[-2],
        empty,
        Status(failure="<i>Gone"),
        Event(3, "note", "<h1>pump</h1>"),
        Event(3, "numbering", "0"),
    )
    assert (window.verdict.text(), window.verdict.property("level")) == ("<i>Gone", "alarm")
    assert window.health.note.text() == "<b>dense</b>"
    assert window.health.note.textFormat() == window.verdict.textFormat() == Qt.PlainText
    assert window.controls.log.toPlainText().endswith("Note: <h1>pump</h1>")


def test_a_picture_is_saved_and_none_overwritten(window, qtbot, tmp_path):
    (tmp_path / "holoflow-picture.png").write_text("mine")
    qtbot.keyClick(window, "s", Qt.ControlModifier)
    assert (tmp_path / "holoflow-picture.png").read_text() == "mine"
    assert imageio.imread(tmp_path / "holoflow-picture-2.png").shape[:2] == (window.height(), window.width())


def test_the_layout_is_remembered(window, open_window, qtbot):
    window.docks["Flow"].close()
    window.close()
    again = open_window()
    assert [name for name, dock in again.docks.items() if not dock.isVisible()] == ["Flow"]
    qtbot.keyClick(again, "0", Qt.ControlModifier)
    assert again.flow.isVisible()


def test_a_damaged_layout_is_ignored(open_window, tmp_path):
    (tmp_path / "layout.ini").write_text("[General]\ndocks=1,2\ngeometry=@ByteArray(junk)")
    assert all(dock.isVisible() for dock in open_window().docks.values())


def test_a_file_that_is_no_recording_is_refused(window, tmp_path):
    (tmp_path / "notes.h5").write_text("notes")
    window.open_recording(tmp_path / "notes.h5")
    assert "Cannot read" in window.statusBar().currentMessage()
