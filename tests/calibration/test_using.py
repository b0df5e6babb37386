"""The calibration file, and what the localiser does with it."""

import json

import numpy as np
import pytest

from holoflow.pipeline.live import Plan
from holoflow.pipeline.localiser import Localiser
from holoflow.pipeline.localiser.preprocess.calibrated import straighten
from holoflow.rig import ERROR, PARTICLE, POSITION, VELOCITY, Frame, HoloflowError, Measured, Particle, Rig, vectors
from tests.support.imperfect_rig import DECLARED, ImperfectRig


@pytest.fixture
def rig_file(tmp_path, report):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/today.json").write_text(report.calibration.to_json())
    (tmp_path / "rig.toml").write_text('calibration = "kept/today.json"\n' + DECLARED.to_toml())
    return tmp_path / "rig.toml"


def test_positions_are_true_only_with_the_calibration(calibrated):
    imperfect = ImperfectRig(seed=0)
    xyz_um = imperfect.suspension()
    frames = imperfect.film([imperfect.hologram(xyz_um)])

    def misses_um(localiser):
        found_um = vectors(localiser(frames[0]).particles, POSITION)
        apart_um = found_um[:, None] - xyz_um
        assert len(found_um) > 20
        return np.median(abs(apart_um[np.arange(len(found_um)), np.linalg.norm(apart_um, axis=2).argmin(axis=1)]), 0)

    localiser = Localiser(calibrated, frames)
    assert (misses_um(localiser) < (0.08, 0.08, 0.5)).all()
    assert (localiser.background_kind, localiser.notes) == ("calibration", [])
    assert (misses_um(Localiser(DECLARED, frames))[:2] > 0.5).all()


def test_what_the_user_gives_comes_first(calibrated, captured):
    declared = calibrated.model_copy(update={"particle": Particle(diameter_um=1.0, index=1.43)})
    localiser = Localiser(declared, captured.sample, captured.background[0].pixels)
    assert (localiser.background_kind, localiser.rig.particle) == ("given", declared.particle)
    assert localiser.rig.optics.spherical_aberration_rad == calibrated.calibration.spherical_aberration_rad.value
    assert "blank" in localiser(captured.dark[0]).note


def test_velocities_and_errors_are_corrected_too(report):
    known = {"depth_scale": Measured(1.1, 0), "tilt_x_rad": Measured(0.1, 0), "tilt_y_rad": None}
    rows = np.zeros(1, PARTICLE)
    for name, value in zip(POSITION + VELOCITY + ERROR, [1, 2, 10] * 3, strict=True):
        rows[name] = value
    straighten(rows, report.calibration.model_copy(update=known))
    np.testing.assert_allclose(vectors(rows, POSITION + VELOCITY), [[2.1, 2, 11] * 2], rtol=1e-6)
    np.testing.assert_allclose(vectors(rows, ERROR), [[np.hypot(1, 1.1), 2, 11]], rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda pixels: pixels[:128], "is for frames of 192 x 160 pixels, and these are 192 x 128"),
        (lambda pixels: np.roll(pixels, 16, axis=1), "another region, camera or cell"),
        (lambda pixels: (pixels >> 8).astype(np.uint8), "these are uint8"),
    ],
)
def test_other_frames_are_refused(calibrated, captured, change, reason):
    with pytest.raises(HoloflowError, match=reason):
        Localiser(calibrated, [Frame(0, None, change(captured.sample[0].pixels))])


def test_the_content_goes_wherever_the_rig_goes(rig_file, calibrated):
    rig = Rig.load(rig_file)
    (rig_file.parent / "kept/today.json").unlink()
    assert rig == calibrated == Rig.from_toml(rig.to_toml())
    assert Plan.model_validate_json(Plan(rig=rig).model_dump_json()).rig == rig
    assert rig.pixel_um == rig.calibration.pixel_um.value
    with pytest.raises(HoloflowError, match=r"Cannot read the calibration .*today.json"):
        Rig.load(rig_file)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"magnification": 20}, "made with magnification = 20.0, and the rig has 10"),
        ({"serial": "77"}, "made with serial = 77, and the rig has 78"),
        ({"region": [8, 0, 192, 160]}, r"made with region = \(8, 0, 192, 160\)"),
        ({"version": 2, "novelty": 1}, "needs a newer holoflow"),
        ({"dark": "AAAA"}, "dark is damaged"),
        ({"rows": 100}, "dark is damaged"),
        ({"depth_scale": [0, 0.1]}, "depth_scale: must be between 0.5 and 2"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_in_one_line(rig_file, change, reason):
    path = rig_file.parent / "kept/today.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    rig_file.write_text(rig_file.read_text().replace("[camera]", "[camera]\nserial = 78\nregion = [0, 0, 192, 160]"))
    with pytest.raises(HoloflowError, match=reason) as refusal:
        Rig.load(rig_file)
    assert "\n" not in str(refusal.value)


def test_a_file_of_another_kind_and_a_misplaced_line(rig_file):
    (rig_file.parent / "kept/today.json").write_bytes(b"\x80\x04not text")
    with pytest.raises(HoloflowError, match="is not a calibration"):
        Rig.load(rig_file)
    with pytest.raises(HoloflowError, match="above the first"):
        Rig.from_toml(DECLARED.to_toml() + 'calibration = "today.json"\n')
