"""Each measurement against simulated truth, and frames that do not hold the answer."""

from dataclasses import replace

import numpy as np
import pytest

from holoflow.calibration import CalibrationFrames, FramesWithLength, calibrate
from holoflow.calibration.moves import measure_axial
from holoflow.calibration.procedure import _widened
from holoflow.calibration.simulated_targets import SimulatedTargets
from holoflow.rig import Frame, HoloflowError, Particle, Rig
from tests.support.imperfect_rig import DARK_COUNTS, DECLARED, STAGE, ImperfectRig

KNOWN_BEADS = DECLARED.model_copy(update={"particle": Particle(diameter_um=1.0, index=1.43)})


def test_every_value_is_within_its_error_and_the_errors_are_small(imperfect, report):
    assert not report.notes
    for name, true in imperfect.expected(report.calibration).items():
        value, error = getattr(report.calibration, name)
        assert abs(value - true) < 3.5 * error, name
        assert error < {"rad": 0.15, "um": 0.12 * true}.get(name.split("_")[-1], 0.01), name


def test_the_sensor(imperfect, report):
    assert set(np.flatnonzero(report.calibration.image("bad_pixels"))) == set(imperfect.bad)
    assert np.median(report.calibration.image("dark")) == pytest.approx(DARK_COUNTS, abs=10)


def test_a_sideways_move_alone_gives_the_pixel_size(imperfect, captured):
    found = calibrate(KNOWN_BEADS, replace(captured, sample=None, grid=None, axial=None), STAGE).calibration
    assert abs(found.pixel_um.value - imperfect.truth["pixel_um"]) < 3 * found.pixel_um.error < 0.006
    assert found.diameter_um.value == pytest.approx(imperfect.truth["diameter_um"], rel=0.05)
    assert found.depth_scale is found.tilt_x_rad is found.lower_wall_um is None


def test_a_ruling_whose_harmonics_are_strong():
    y, x = np.indices((200, 150))
    lines = (0.6 * x + 0.8 * y) % 14.3 < 2
    found = calibrate(
        DECLARED, CalibrationFrames(grid=FramesWithLength([Frame(0, None, 100.0 - 90 * lines)], 5)), STAGE
    ).calibration
    assert found.pixel_um.value == pytest.approx(5 / 14.3, rel=1e-3)


@pytest.mark.parametrize(("step", "reason"), [("background", "no grid"), ("grid", "check the grid's period")])
def test_no_grid_or_the_wrong_period(captured, step, reason, tmp_path):
    report = calibrate(DECLARED, CalibrationFrames(grid=FramesWithLength(captured.by_step()[step], 10)), STAGE)
    assert reason in report.notes[0]
    with pytest.raises(HoloflowError, match="Nothing could be determined"):
        report.write(tmp_path / "calibration.json")
    assert not list(tmp_path.iterdir())


def test_an_empty_cell_gives_no_particle_and_no_walls(captured):
    report = calibrate(
        DECLARED, CalibrationFrames(background=captured.background[:14], sample=captured.background[14:]), STAGE
    )
    assert [name for name, _ in report.lines()] == ["background_counts", "bad_pixels"]
    assert "no bead stands out" in report.notes[0]
    assert "the frames show 0" in report.notes[1]


def test_one_bead_gives_its_size_but_no_aberration():
    rig = ImperfectRig(seed=5)
    empty, bead = rig.film([np.ones(rig.shape)] * 4), rig.film([rig.hologram(np.array([[30.0, 25, 40]]))])
    report = calibrate(DECLARED, CalibrationFrames(background=empty, sample=bead), STAGE)
    value, error = report.calibration.diameter_um
    assert abs(value - rig.truth["diameter_um"]) < 3 * error
    assert report.calibration.spherical_aberration_rad is report.calibration.coma_x_rad is None
    assert "Not determined: the aberrations" in report.notes[0]


def test_moves_that_are_not_what_they_are_said_to_be(captured):
    unrelated, short = FramesWithLength(captured.sample[:1], 20), FramesWithLength(captured.axial.frames, 45)
    report = calibrate(KNOWN_BEADS, replace(captured, sample=None, grid=None, sideways=unrelated, axial=short), STAGE)
    assert report.calibration.pixel_um is report.calibration.depth_scale is report.calibration.tilt_x_rad is None
    assert "too few moved as one" in report.notes[0]
    assert "should have moved 59.9" in report.notes[1]


def test_a_rig_with_no_lens_needs_no_immersion_and_is_not_searched_up_to_its_source():
    tables = {
        "optics": {"wavelength_um": 0.532, "numerical_aperture": 1, "magnification": 1},
        "camera": {"pixel_pitch_um": 2},
        "sample": {"medium_index": 1.0, "z_min_um": 200, "z_max_um": 1000},
        "particle": {"diameter_um": 3, "index": 1.05},
        "simulation": {"rows": 256, "columns": 256},
    }
    targets = SimulatedTargets(rig := Rig.from_tables(tables), STAGE)
    moved = FramesWithLength(targets.capture("axial", 2, 300), 300)
    scale = measure_axial(rig, targets.capture("stuck", 2, 0), moved, STAGE).values["depth_scale"]
    assert scale.value == pytest.approx(1, abs=0.02)
    tables["optics"]["source_distance_um"] = 1100
    assert 1000 < _widened(Rig.from_tables(tables)).sample.z_max_um < 1100


def test_a_wall_beyond_the_depths_searched(imperfect, captured):
    shallow = KNOWN_BEADS.model_copy(update={"sample": DECLARED.sample.model_copy(update={"z_max_um": 70.0})})
    report = calibrate(
        shallow, CalibrationFrames(captured.dark, captured.background, captured.sample, captured.grid), STAGE
    )
    assert report.calibration.upper_wall_um is None
    assert "the upper wall" in report.notes[0]
    assert report.calibration.lower_wall_um.value == pytest.approx(imperfect.truth["lower_wall_um"], abs=3)


def test_frames_that_do_not_go_together(captured):
    with pytest.raises(HoloflowError, match="give --stuck"):
        CalibrationFrames(axial=captured.axial)
    with pytest.raises(HoloflowError, match="sample frames are 20 x 10 pixels of float64, but the dark frames are 192"):
        CalibrationFrames(dark=captured.dark, sample=[Frame(0, None, np.ones((10, 20)))])
    with pytest.raises(HoloflowError, match="cannot be 0 µm"):
        FramesWithLength(captured.stuck, 0)
    with pytest.raises(HoloflowError, match="take them with no beam"):
        calibrate(DECLARED, CalibrationFrames(dark=captured.background, background=captured.dark), STAGE)
