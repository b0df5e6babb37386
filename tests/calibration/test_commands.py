"""`holoflow init` and `holoflow calibrate`, and the commands that use what they write."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile
from typer.testing import CliRunner

from holoflow.cli.app import app
from holoflow.rig import Calibration, HoloflowError, Rig
from tests.support.imperfect_rig import DECLARED
from tests.support.live_run import FAKE_PYSPIN


@pytest.fixture
def holoflow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rig.toml").write_text(DECLARED.to_toml())

    def run(arguments, answers=""):
        result = CliRunner().invoke(app, arguments, input=answers.replace(" ", "\n") + "\n", catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run


def test_init_writes_a_rig_that_loads_with_or_without_its_comments(holoflow):
    holoflow("init new.toml")
    assert Rig.load("new.toml").particle is None
    whole = re.sub(r"^# (?!calibration)(\[|\w+ = )", r"\1", Path("new.toml").read_text("utf-8"), flags=re.MULTILINE)
    assert Rig.from_toml(whole).particle.index == 1.59
    with pytest.raises(HoloflowError, match="overwrites nothing"):
        holoflow("init")
    assert Rig.load("rig.toml") == DECLARED


def test_from_files_to_a_recording_that_outlives_the_calibration(holoflow, captured, imperfect):
    for name, frames in captured.by_step().items():
        tifffile.imwrite(f"{name}.tif", np.array([frame.pixels for frame in frames]), photometric="minisblack")
    output = holoflow(
        "calibrate sample.tif --rig rig.toml --dark dark.tif --background background.tif --grid grid.tif 5"
    )
    assert "no frames for the depth scale" in output
    assert iio.imread("calibration.png").std() > 20
    Path("rig.toml").write_text(output.splitlines()[-1] + "\n" + DECLARED.to_toml())
    assert Rig.load("rig.toml").pixel_um == pytest.approx(imperfect.truth["pixel_um"], rel=0.005)
    with pytest.raises(HoloflowError, match="overwrites nothing"):
        holoflow("calibrate sample.tif --rig rig.toml")

    assert "Background: calibration" in holoflow("replay sample.tif --rig rig.toml --no-monitor -o run.h5")
    Path("calibration.json").unlink()
    holoflow("export run.h5 -o stored.csv")
    assert "Background: calibration" in holoflow("locate run.h5 -o again.csv")
    assert len(pd.read_csv("stored.csv")) > 60
    pd.testing.assert_frame_equal(pd.read_csv("stored.csv"), pd.read_csv("again.csv"), atol=0.01)


def test_the_simulated_camera(holoflow):
    output = holoflow("calibrate --rig rig.toml --camera simulated -o simulated.json", "y y n y 5 y n y 20")
    assert "Block the beam" in output
    found = Calibration.load(Path("simulated.json"))
    for name, true in {"pixel_um": 0.345, "diameter_um": 1, "index": 1.59, "depth_scale": 1, "tilt_y_rad": 0}.items():
        assert abs(getattr(found, name).value - true) < 3.5 * getattr(found, name).error, name


def test_a_flir_camera(holoflow, monkeypatch):
    monkeypatch.syspath_prepend(FAKE_PYSPIN)
    spin = SimpleNamespace(**runpy.run_path(str(FAKE_PYSPIN / "PySpin.py")))
    spin.devices[:] = [spin.Device("0042", False, ["good"] * 100)]
    monkeypatch.setitem(sys.modules, "PySpin", spin)
    holoflow("calibrate --rig rig.toml --camera flir", "y n n n n")
    found = Calibration.load(Path("calibration.json"))
    assert found.serial == "42"
    assert found.image("dark").shape == found.region[:1:-1]
    assert spin.System.instances == 0


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("", "Give either frames"),
        ("--camera simulated --dark dark.tif", "Give either frames"),
        ("--dark nowhere", "no file or folder nowhere"),
        ("--dark dark.tif -o out.toml", "must end in .json"),
    ],
)
def test_bad_arguments(holoflow, arguments, reason):
    with pytest.raises(HoloflowError, match=reason):
        holoflow(f"calibrate --rig rig.toml {arguments}")
