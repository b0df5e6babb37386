import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from holoflow.acquisition.server import CameraChoice
from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.cli.checks import Checks
from holoflow.recording import Recording
from holoflow.rig import HoloflowError
from tests.support.live_run import IS_WINDOWS


@pytest.fixture
def film(start, small_rig):
    """Six frames, of which number 3 is lost, and an empty cell."""
    Path("film").mkdir()
    for frame in islice(SimulatedCamera(small_rig).frames(), 6):
        if frame.number != 3:
            tifffile.imwrite(f"film/frame_{frame.number}.tif", frame.pixels)
    tifffile.imwrite("empty.tif", np.full((96, 128), 15_600, np.uint16))


@pytest.mark.parametrize("background", ["--background empty.tif", ""])
def test_locate_replay_and_export_agree(holoflow, film, background):
    output, _ = holoflow(f"locate film --rig rig.toml {background} --device cpu -o located.h5")
    assert "Localising on CPU" in output
    output, _ = holoflow("replay located.h5 --device cpu -o replayed.h5")
    assert "0 skipped, 1 lost" in output
    holoflow("locate replayed.h5 --device cpu -o again.csv")
    for name in ("located", "replayed"):
        holoflow(f"export {name}.h5 -o {name}.csv")
        assert Path(f"{name}.csv").read_text() == Path("again.csv").read_text()
    assert list(pd.read_csv("again.csv")["frame"].unique()) == [0, 1, 2, 4, 5]
    with Recording("replayed.h5") as run:
        np.testing.assert_array_equal(run.frames[3].pixels, tifffile.imread("film/frame_4.tif"))
        assert (run.setups[0].background_kind == "given") == bool(background)


def test_the_demo_scores_itself_and_saves_a_new_picture(holoflow):
    Path("holoflow-demo.png").write_text("precious")
    output, _ = holoflow("demo --frames 12")
    assert "records nothing" in output
    assert float(re.search(r"Jaccard (\S+)", output)[1]) > 0.85
    assert Path("holoflow-demo.png").read_text() == "precious"
    assert Path("holoflow-demo-2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("locate absent.tif --rig rig.toml -o found.csv", "no file or folder absent.tif"),
        ("locate film -o found.csv", "--rig"),
        ("locate film --rig nanometres.toml -o found.csv", "not nanometres"),
        ("locate film --rig rig.toml -o taken.csv", "taken.csv exists"),
        ("locate film --rig rig.toml -o found.txt", "must end in"),
        ("locate film --rig rig.toml -o absent/found.csv", "no folder absent"),
        ("locate film --rig rig.toml --background empty.tif -o found.h5", "frame_9.tif is 96 x 128"),
        ("replay film --rig rig.toml --background empty.tif", "frame_9.tif is 96 x 128"),
        ("replay empty.tif --rig rig.toml --background film/frame_9.tif -o run.h5", "The background is 96 x 128"),
        ("replay taken.h5", "Cannot read taken.h5"),
        ("export taken.h5 -o found.csv", "Cannot read taken.h5"),
        ("live --rig rig.toml --camera simulated -o taken.h5", "taken.h5 exists"),
        ("live --rig rig.toml -o run.h5 --camera gentl", "needs --producer"),
        ("live --rig rig.toml -o run.h5 --floor-gb 1e9", "down to the floor"),
        ("live --rig rig.toml --camera-python absent", "Cannot start the camera"),
        ("live --rig rig.toml --every 2", "add -o"),
        ("live --rig rig.toml --listen tcp://127.0.0.1:20000", "needs --keys"),
        ("camera --rig rig.toml --listen tcp://127.0.0.1:20000", "needs --keys"),
        ("control film status", "Nothing is running"),
        ("train --steps 1 -o /proc/new.safetensors", f"Cannot write {Path('/proc/new.safetensors')}"),
        ("bench --rig rig.toml --background empty.tif", "give INPUT too"),
        ("keys taken.csv", "exists"),
        ("info taken.h5", "Cannot read taken.h5"),
        ("replay film --rig rig.toml --first 50", "No frame is in that range"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(holoflow, film, arguments, cause):
    tifffile.imwrite("film/frame_9.tif", np.ones((128, 96), np.uint16))
    Path("nanometres.toml").write_text(Path("rig.toml").read_text().replace("0.6328", "632.8"))
    for name in ("taken.csv", "taken.h5"):
        Path(name).write_text("precious")
    before = {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}
    _, errors = holoflow(arguments, status=1)
    assert len(errors.splitlines()) == 1
    assert cause in errors
    assert {path: path.is_file() and path.read_bytes() for path in Path().iterdir()} == before


def test_the_doctor_says_what_to_fix(holoflow):
    output, _ = holoflow("doctor --rig flir.toml --folder absent", status=1)
    assert re.search(r"ok +Camera +Fake 17000001 sends 80 x 64 pixels, 40 frames a second", output)
    assert re.search(r"Display" if IS_WINDOWS else r"note +Display +There is none", output)  # Windows always has one
    assert re.search(r"FIX +Disk +Cannot write in absent", output)


def test_too_few_usb_buffers_get_the_command_that_adds_more(tmp_path, monkeypatch):
    monkeypatch.setattr("holoflow.cli.checks.USBFS_LIMIT", tmp_path / "limit")
    (tmp_path / "limit").write_text("16\n")
    with pytest.raises(HoloflowError, match=r"echo 1516 \| sudo tee"):
        Checks(None, CameraChoice(), tmp_path).usb_buffers()
    assert "MB/s" in Checks(None, CameraChoice(), tmp_path).disk()


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-c", "import sys, holoflow.cli.app; print(*sys.modules)"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert not loaded & {"torch", "scipy", "pandas", "h5py", "matplotlib", "PySide6"}
