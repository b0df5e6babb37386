import gc
import os
import runpy
import subprocess
import sys
import threading
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from holoflow.acquisition.flir import flir_frames
from holoflow.rig import Camera, HoloflowError
from holoflow.rig.sockets import Inbox

FAKE = Path(__file__).parent / "fake"


@pytest.fixture
def spin(monkeypatch):
    fake = SimpleNamespace(**runpy.run_path(str(FAKE / "PySpin.py")))
    fake.devices.clear()
    monkeypatch.setitem(sys.modules, "PySpin", fake)
    gc.disable()  # the camera must be let go of at once, not when a collection happens to run
    yield fake
    gc.enable()
    assert fake.System.instances == 0


def take(count, **settings):
    with closing(flir_frames(Camera(pixel_pitch_um=3.45, **settings))) as frames:
        return list(islice(frames, count))


@pytest.mark.parametrize("old_names", [True, False])
def test_the_camera_is_set_up_for_linear_pixels_at_the_rigs_rate(spin, old_names):
    spin.devices.append(device := spin.Device("1", old_names, ["good"]))
    take(1, exposure_s=0.04, frame_rate_hz=20)
    assert (device.nodes["ExposureTime"], device.nodes["AcquisitionFrameRate"]) == (40_000, 20)
    assert [name for name, value in device.nodes.items() if value is True] == [device.rate_switch]
    assert {value for name, value in device.nodes.items() if name.endswith(("Auto", "TriggerMode"))} == {"Off"}
    assert (device.nodes["PixelFormat"], device.nodes["AcquisitionMode"]) == ("Mono16", "Continuous")
    assert list(device.stream.values()) == ["OldestFirst", "Manual", 40]


def test_frames_keep_the_cameras_numbers_and_times(spin):
    spin.devices += [spin.Device("11", True, []), spin.Device("022", True, ["good", "incomplete", "good"])]
    frames = take(2, serial=22)
    assert [(frame.number, frame.time_s, frame.pixels.min()) for frame in frames] == [(100, 0, 100), (102, 0.1, 102)]


@pytest.mark.parametrize(
    ("script", "settings", "cause"),
    [
        (None, {}, "No FLIR camera"),
        ([], {"serial": 5}, "serial number 5: found 11"),
        ([], {"frame_rate_hz": 500}, "frame_rate_hz = 500 is outside this camera's range of 1 to 85"),
        (["good", -1011], {}, "stopped sending"),
        (["good", -1012], {}, "-1012"),
        (["incomplete"] * 100, {}, "only incomplete"),
    ],
)
def test_a_failure_is_named_and_frees_the_camera(spin, script, settings, cause):
    spin.devices += [] if script is None else [spin.Device("11", False, script)]
    with pytest.raises(HoloflowError, match=cause):
        take(5, **settings)


def test_a_missing_pyspin_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "PySpin", None)
    with pytest.raises(HoloflowError, match="Spinnaker SDK, not from PyPI"):
        take(1)


def test_the_camera_process_needs_only_numpy_pyzmq_and_pydantic(small_rig):
    with TemporaryDirectory() as folder:
        Path(folder, "rig.toml").write_text(small_rig.to_toml())
        command = [sys.executable, "-X", "importtime", "-m", "holoflow.acquisition", "--camera=flir", "--frames=30"]
        command += [f"--rig={folder}/rig.toml", f"--publish=ipc://{folder}/all", f"--recorder=ipc://{folder}/log"]
        with (
            Path(folder, "imports").open("w") as imports,
            subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(FAKE)}, stderr=imports) as camera,
            Inbox([f"ipc://{folder}/log"], threading.Event()) as inbox,
        ):
            assert [frame.pixels.max() for frame in inbox] == list(range(100, 130))
        imported = {line.split()[-1].partition(".")[0] for line in Path(folder, "imports").read_text().splitlines()}
    assert camera.returncode == 0
    assert {"numpy", "zmq", "pydantic"} <= imported
    assert not imported & {"scipy", "torch", "pandas", "h5py", "tifffile", "imageio", "av", "typer", "rich", "PySide6"}
