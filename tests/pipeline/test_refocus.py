"""Refocusing and drawing, against the simulator's beads and the exact field of a Gaussian spot."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.figure import Figure
from typer.testing import CliRunner

import holoflow
from holoflow.cli.app import app
from holoflow.rig import POSITION, Calibration, Measured
from holoflow.simulation import Simulator, Spheres

BEADS_UM = np.array([[12.0, 10, 15], [30, 20, 40], [42, 3, 28]])
FOUND = pd.DataFrame(BEADS_UM, columns=POSITION).assign(frame=0, diameter_um=1.0)


@pytest.fixture(scope="module")
def hologram(small_rig):
    return 1000 * Simulator(small_rig, (96, 128)).intensity(Spheres(BEADS_UM, 1.0, 1.59))


def brightest_um(light, near_um):
    """Return where the scattered amplitude is highest, within 3 µm sideways of a place."""
    is_near = np.hypot(light.x_um - near_um[0], light.y_um[:, None] - near_um[1]) < 3
    scattered = abs(light.field - 1).reshape(-1, *is_near.shape) * is_near
    plane, row, column = np.unravel_index(scattered.argmax(), scattered.shape)
    return np.array([light.x_um[column], light.y_um[row], light.z_um.ravel()[plane]])


def test_a_gaussian_beam_is_refocused_to_its_waist(small_rig):
    """A weak spot of width w scatters a beam of complex width w² + 2iz/k. Its twin lies twice as far out of focus."""
    y_um, x_um = np.mgrid[-128:128, -128:128] * small_rig.pixel_um

    def beam(z_um):
        width_um2 = 2.5**2 + 2j * z_um / (2 * np.pi * 1.33 / 0.6328)
        return (0.01j - 0.01) * 2.5**2 / width_um2 * np.exp(-(x_um**2 + y_um**2) / width_um2)

    light = holoflow.refocus(abs(1 + beam(100)) ** 2, small_rig, np.ones((256, 256)), z_um=100)
    np.testing.assert_allclose(light.field, 1 + beam(0) + beam(200).conj(), atol=3e-4)


def test_beads_come_to_a_focus_at_their_positions(hologram, small_rig):
    light = holoflow.refocus(hologram, small_rig)
    assert (light.z_um[0], light.z_um[-1], light.field.shape[1:]) == (10, 50, (96, 128))
    for bead_um in BEADS_UM[:2]:
        assert (abs(brightest_um(light, bead_um) - bead_um) < [0.3, 0.3, 3]).all()
    np.testing.assert_array_equal(light.projection(), abs(light.field - 1).max(axis=0))


def test_coordinates_follow_the_calibration_as_the_table_does(hologram, small_rig):
    measured = {"depth_scale": Measured(1.2, 0.01), "tilt_x_rad": Measured(0.05, 0.001)}
    calibration = Calibration.blank(small_rig, hologram).model_copy(update=measured)
    light = holoflow.refocus(hologram, small_rig.model_copy(update={"calibration": calibration}), z_um=range(12, 60, 2))
    for x_um, y_um, z_um in BEADS_UM[:2]:
        true_um = np.array([x_um + 0.05 * 1.2 * z_um, y_um, 1.2 * z_um])
        assert (abs(brightest_um(light, true_um) - true_um) < [0.3, 0.3, 3]).all()


def test_each_particles_picture_is_its_part_of_the_whole_plane(hologram, small_rig):
    pictures = holoflow.refocus(hologram, small_rig).in_focus(FOUND)
    for picture, bead_um in zip(pictures, BEADS_UM, strict=True):
        assert picture.field.shape == (32, 32)
        assert [picture.x_um.mean(), picture.y_um.mean(), picture.z_um] == pytest.approx(bead_um, abs=0.2)
        whole = holoflow.refocus(hologram, small_rig, z_um=bead_um[2])
        assert abs(picture.field - 1).max() == pytest.approx(
            abs(whole.field - 1)[round(bead_um[1] / whole.pitch_um), round(bead_um[0] / whole.pitch_um)], rel=0.05
        )


@pytest.mark.parametrize("over", ["hologram", "projection"])
def test_detections_are_drawn_over_their_own_frame(hologram, small_rig, over):
    found = pd.concat([FOUND, FOUND[:2].assign(frame=1)])
    axes = holoflow.draw(found, [hologram] * 2, small_rig, frame=1, over=over, axes=Figure().subplots())
    axes.figure.draw_without_rendering()
    np.testing.assert_allclose(axes.collections[0].get_offsets(), BEADS_UM[:2, :2])
    assert len(np.unique(axes.collections[0].get_edgecolor(), axis=0)) == 2
    assert axes.images[0].get_extent() == pytest.approx(np.array([-0.5, 127.5, 95.5, -0.5]) * 0.345)


def test_bad_requests_are_refused_by_cause(hologram, small_rig):
    causes = {"no frame 4": {"frame": 4}, "finite depth": {"z_um": np.nan}, "background": {"background": hologram.T}}
    for cause, options in causes.items():
        with pytest.raises(holoflow.HoloflowError, match=cause):
            holoflow.refocus(hologram, small_rig, **options)


def test_the_command_writes_stacks_to_scale_and_a_picture(hologram, small_rig, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", hologram)
    (tmp_path / "rig.toml").write_text(small_rig.to_toml())
    FOUND.to_csv("found.csv")
    for options in ["stack.tif --depths 10 50 5", "each.tif --particles found.csv", "all.png --particles found.csv"]:
        assert (
            CliRunner().invoke(app, f"refocus a.npy --rig rig.toml -o {options}", catch_exceptions=False).exit_code == 0
        )
    with tifffile.TiffFile("stack.tif") as file:
        expected = abs(holoflow.refocus(hologram, small_rig, z_um=range(10, 51, 5)).field - 1)
        np.testing.assert_array_equal(file.asarray(), expected)
        assert [file.imagej_metadata[key] for key in ("unit", "spacing", "zorigin")] == ["um", 5, -2]
        assert file.pages.first.resolution == pytest.approx([1 / 0.345] * 2)
    assert tifffile.imread("each.tif").shape == (3, 32, 32)
    assert (tmp_path / "all.png").read_bytes().startswith(b"\x89PNG")


def test_the_package_loads_nothing_until_it_is_used_and_never_pytorch():
    code = """
import sys, holoflow
assert "numpy" not in sys.modules
import holoflow.pipeline.localiser
assert all(getattr(holoflow, name) for name in holoflow.__all__)
assert not {"torch", "pandas", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-P", "-c", code], check=True)


def test_a_point_sources_magnification_is_undone(hologram, small_rig):
    """By Fresnel scaling, an object M times nearer to the axis and to the focal plane makes the same hologram."""
    rig, axis_um = small_rig.varied(source_distance_um=80.0), np.array([127, 95, 0]) * 0.345 / 2
    true_um = axis_um + (BEADS_UM[:2] - axis_um) / (1 + BEADS_UM[:2, 2:] / 80)
    light = holoflow.refocus(hologram, rig, z_um=range(10, 31))
    pictures = light.in_focus(pd.DataFrame(true_um, columns=POSITION))
    for bead_um, picture in zip(true_um, pictures, strict=True):
        assert (abs(brightest_um(light, bead_um) - bead_um) < [0.25, 0.25, 2]).all()
        assert brightest_um(picture, bead_um) == pytest.approx(bead_um, abs=0.2)
    with pytest.raises(holoflow.HoloflowError, match="short of the point source"):
        holoflow.refocus(hologram, rig, z_um=80)
