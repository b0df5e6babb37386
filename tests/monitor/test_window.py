import imageio.v3 as imageio
import numpy as np
import pytest

from holoflow.monitor.picture import save_picture
from holoflow.rig import Frame, Setup, Status

pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)


def frame(number):
    return Frame(number, None, np.full((96, 128), number, np.uint16))


@pytest.fixture
def window(qtbot, small_rig):
    from holoflow.monitor.window import Window

    qtbot.addWidget(window := Window(small_rig, "holoflow"))
    window.show()
    return window


def show(window, *records):
    for record in records:
        window.take(record)
    window.draw()
    assert not window.grab().isNull()


def test_it_shows_the_particles_rates_and_note(window, random_detections):
    found = random_detections(4, 3, note="too dense")
    found.particles["z_um"] = [10, 50, 500]
    show(window, frame(4), found, Status(offered=9, lost=1, localised=5, camera_hz=20, localiser_hz=7.5))
    np.testing.assert_array_equal(window.rings.getData(), [found.particles["x_um"], found.particles["y_um"]])
    np.testing.assert_array_equal(window.dots.getData(), [found.particles["x_um"], found.particles["z_um"]])
    near, far, beyond = (spot.pen().color() for spot in window.rings.points())
    assert near != far == beyond
    assert window.summary.text() == "Frame 4: 3 particles, 75% of the fringes explained"
    assert window.rates.text() == "camera 20.0/s, localiser 7.5/s, 4 skipped, 1 lost"
    assert window.note.text() == "too dense"


def test_pixel_centres_lie_at_their_positions(window, random_detections, small_rig):
    show(window, frame(0), random_detections(0, 0))
    centre = window.hologram.mapToParent(100.5, 0.5)
    assert (centre.x(), centre.y()) == pytest.approx((100 * small_rig.pixel_um, 0), abs=1e-6)


def test_the_background_is_divided_out(window, random_detections, small_rig):
    setup = Setup(0, small_rig, np.full((96, 128), 4, np.float32), "given", True, "CPU", [])
    show(window, setup, frame(6), random_detections(6, 0))
    assert window.hologram.image.max() == 1.5


def test_it_follows_a_change_of_region(window, random_detections, small_rig):
    setup = Setup(0, small_rig, np.full((96, 128), 4, np.float32), "given", True, "CPU", [])
    show(window, setup, frame(0), random_detections(0, 0))
    show(window, Frame(1, None, np.ones((32, 64), np.uint16)), random_detections(1, 0))
    assert window.hologram.mapToParent(10.5, 0.5).x() == pytest.approx(10 * small_rig.pixel_um)


def test_particles_are_drawn_only_on_their_own_frame(window, random_detections):
    show(window, frame(1), random_detections(1, 2), frame(2), random_detections(3, 5))
    assert (window.hologram.image.max(), len(window.rings.points())) == (1, 2)


@pytest.mark.parametrize("count", [0, 6])
def test_a_picture_is_saved(tmp_path, small_rig, random_detections, count):
    save_picture(tmp_path / "view.png", frame(0), random_detections(0, count), small_rig)
    left = imageio.imread(tmp_path / "view.png")[:, :600, :3].astype(int)
    assert (np.ptp(left, axis=2) > 50).any() == bool(count)  # the hologram is grey but for the rings
