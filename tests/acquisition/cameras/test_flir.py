import gc
import runpy
import sys
import time
from contextlib import ExitStack, closing
from functools import reduce
from types import SimpleNamespace

import numpy as np
import pytest

from holoflow.acquisition.cameras import StreamPosition
from holoflow.acquisition.cameras.device import unpack_mono12p
from holoflow.acquisition.cameras.driver import Driver
from holoflow.acquisition.cameras.flir import FlirCamera
from holoflow.rig import Camera, Event, Gap, HoloflowError, StampedFrame
from holoflow.rig.commands import Adjust, Trigger
from tests.support.live_run import FAKE_PYSPIN

both_models = pytest.mark.parametrize("old_names", [True, False])


@pytest.fixture
def spin(monkeypatch):
    monkeypatch.syspath_prepend(FAKE_PYSPIN)
    fake = SimpleNamespace(**runpy.run_path(str(FAKE_PYSPIN / "PySpin.py")))
    fake.devices.clear()
    monkeypatch.setitem(sys.modules, "PySpin", fake)
    gc.disable()  # the camera must be let go of at once, not when a collection happens to run
    yield fake
    gc.enable()
    assert fake.System.instances == 0


@pytest.fixture
def plug(spin):
    with ExitStack() as opened:

        def plug(script, old_names=False, prepare=lambda device: None, resumed=None, **settings):
            spin.devices.append(device := spin.Device("022", old_names, script))
            prepare(device)
            return device, opened.enter_context(
                closing(Driver(FlirCamera(), Camera(pixel_pitch_um=3.45, **settings), resumed))
            )

        yield plug


def take(driver, count, kind=StampedFrame):
    """The records up to the `count`th of this kind."""
    records = []
    while sum(isinstance(record, kind) for record in records) < count:
        records += driver.take()
    return records


@both_models
def test_the_camera_is_set_up_for_linear_pixels_and_read_back(plug, old_names):
    wanted = {"exposure_s": 0.060002, "gain_db": 6, "frame_rate_hz": 10, "region": (1030, 6, 1030, 520)}
    device, driver = plug([], old_names, **wanted)
    assert {name for name, value in device.nodes.items() if value is True and "Chunk" not in name} == {
        device.rate_switch
    }
    assert {value for name, value in device.nodes.items() if name.endswith(("Auto", "TriggerMode"))} == {"Off"}
    assert (device.nodes["PixelFormat"], device.nodes["AcquisitionMode"]) == ("Mono16", "Continuous")
    assert list(device.stream.values()) == ["OldestFirst", "Manual", 60]
    (logged,) = driver.take()
    assert (
        logged.values.items()
        >= (wanted | {"exposure_s": 0.06, "region": (1028, 4, 1024, 512), "serial": "022"}).items()
    )


@both_models
def test_frames_keep_the_cameras_numbers_times_and_lines(spin, plug, old_names):
    spin.devices.append(spin.Device("11", True, []))
    _, driver = plug(["good", "incomplete", "dropped", "good"], old_names, serial=22)
    _, first, gap, second = take(driver, 2)
    assert gap == Gap(101, 1, "incomplete")
    assert [(frame.number, frame.pixels.min()) for frame in (first, second)] == [(100, 100), (103, 103)]
    assert (first.time_s, second.time_s) == pytest.approx((0, 0.15))
    assert second.lines == (12 if old_names else 103 % 16)
    assert first.utc_s <= second.utc_s <= time.time()


@pytest.mark.parametrize(("pixel_format", "value"), [("Mono8", np.uint8(100)), ("Mono12p", np.uint16(100 << 4))])
def test_pixel_formats(plug, pixel_format, value):
    frame = take(plug(["good"], pixel_format=pixel_format)[1], 1)[-1]
    np.testing.assert_array_equal(frame.pixels, np.full((64, 80), value), strict=True)


def test_mono12p_is_packed_lowest_bit_first():
    assert unpack_mono12p(np.array([0x23, 0x61, 0x45, 0x89, 0x07], np.uint8), 1, 3).tolist() == [
        [0x1230, 0x4560, 0x7890]
    ]


@both_models
def test_a_triggered_camera_may_stay_silent(plug, old_names, monkeypatch):
    monkeypatch.setattr("holoflow.acquisition.cameras.driver.SILENCE_S", -10)
    device, driver = plug(None, old_names, trigger="Software", frame_rate_hz=500)
    assert (device.nodes["TriggerSelector"], device.nodes[device.rate_switch]) == ("FrameStart", False)
    assert [type(record) for _ in range(3) for record in driver.take()] == [Event]
    driver.obey(Trigger())
    assert [type(record) for _ in range(3) for record in driver.take()] == [StampedFrame]


@both_models
@pytest.mark.parametrize("outage", [["unplug"], [-1002], [-1011] * 110])
def test_a_lost_camera_is_reopened_with_its_settings(plug, old_names, outage):
    device, driver = plug(["good", *outage, *["good"] * 3], old_names, frame_rate_hz=100, region=(8, 8, 32, 16))
    before, settings = take(driver, 1)[-1], dict(device.nodes)
    assert "camera is lost" in take(driver, 1, Event)[-1].text
    with pytest.raises(HoloflowError, match="disconnected"):
        driver.obey(Adjust(gain_db=1))
    time.sleep(0.1)
    device.power_up(first_id=0)
    device.unplugged, device.nodes["Gain"] = False, 0.0
    _, gap, _, after = take(driver, 1)
    assert device.nodes == settings
    assert (gap.frame, gap.reason, after.number, after.epoch) == (101, "disconnected", 101 + gap.count, 0)
    assert gap.count >= 9
    assert after.time_s - before.time_s == pytest.approx((after.number - before.number) / 100, abs=0.006)


@both_models
def test_a_change_falls_between_two_frames_and_a_bad_one_is_undone(plug, old_names):
    device, driver = plug(["good", "good", -1011, "good", -1011, "good", -1011, "good"], old_names, frame_rate_hz=20)
    take(driver, 1)
    driver.obey(Adjust(exposure_s=0.002, region=(0, 0, 32, 16)))
    held, event, changed = take(driver, 2)
    assert [(frame.number, frame.epoch, frame.pixels.shape) for frame in (held, changed)] == [
        (101, 0, (64, 80)),
        (102, 1, (16, 32)),
    ]
    assert (event.frame, event.values["exposure_s"]) == (102, 0.002)
    settings = dict(device.nodes)
    with pytest.raises(HoloflowError, match="range of 1 to 200"):
        driver.obey(Adjust(gain_db=9, frame_rate_hz=500))
    assert device.nodes == settings
    assert take(driver, 1)[-1].epoch == 1
    driver.obey(Adjust(frame_rate_hz=40, exposure_s=0.001, gain_db=5))  # none of which needs a new background
    assert take(driver, 1)[-1].epoch == 1


@both_models
def test_a_triggered_camera_that_is_unplugged_is_reopened_with_its_edge_and_overlap(plug, old_names):
    device, driver = plug(["good", "unplug", "good"], old_names, trigger="Line2")
    assert "triggered by Line2 on the rising edge, overlap ReadOut" in take(driver, 1)[0].text
    assert "camera is lost" in str(driver.take())
    device.unplugged = False
    assert take(driver, 1)[-1].number == 101
    assert (device.nodes["TriggerActivation"], device.nodes["TriggerOverlap"]) == ("RisingEdge", "ReadOut")


def test_the_falling_edge_can_be_chosen_and_a_lack_of_overlap_is_told(plug):
    device, driver = plug(
        [], False, lambda it: it.locked.add("TriggerOverlap"), trigger="Line0", trigger_edge="falling"
    )
    logged, warning = driver.take()
    assert (logged.values["trigger_edge"], device.nodes["TriggerActivation"]) == ("falling", "FallingEdge")
    assert "ignores any that come" in warning.text


@both_models
def test_binning_is_set_and_never_left_on_unknown_to_the_rig(plug, spin, old_names, small_rig):
    with pytest.raises(HoloflowError, match="write binning = 2 or binning = 1"):
        plug([], old_names, lambda it: it.nodes.update(BinningVertical=2, BinningHorizontal=2))
    spin.devices.clear()
    device, driver = plug([], old_names, binning=2)
    assert device.nodes["BinningVertical"] == device.nodes["BinningHorizontal"] == driver.settings["binning"] == 2
    assert small_rig.varied(binning=2).pixel_um == 2 * small_rig.pixel_um


@pytest.mark.parametrize(
    ("old_names", "exposure_s", "rate_hz", "words"),
    [(False, 0.1, 10, "frame_rate_hz = 10, not the 50"), (True, 0.02, 50, "exposure_s = 0.02, not the 0.1")],
)
def test_an_exposure_longer_than_the_period_is_logged_as_it_turns_out(plug, old_names, exposure_s, rate_hz, words):
    logged, warning = plug([], old_names, exposure_s=0.1, frame_rate_hz=50)[1].take()
    assert (logged.values["exposure_s"], logged.values["frame_rate_hz"]) == (exposure_s, rate_hz)
    assert words in warning.text


@pytest.mark.parametrize("locked", [[], ["pgrPixelBigEndian"]])
def test_big_endian_pixels_come_out_right(plug, locked):
    assert (take(plug(["good"], True, lambda it: it.locked.update(locked))[1], 1)[-1].pixels == 100).all()


def test_a_camera_left_streaming_is_freed(plug):
    driver = plug(["good"], False, lambda it: setattr(it, "left_streaming", True), region=(0, 0, 32, 16))[1]
    assert take(driver, 1)[-1].pixels.shape == (16, 32)


def test_a_new_driver_carries_on_the_stream_even_if_the_camera_is_away(plug, spin):
    driver = plug(["good", -1011, "good"], frame_rate_hz=100)[1]
    driver.obey(Adjust(gain_db=7, region=(0, 0, 32, 16)))
    records = take(driver, 2)
    position = reduce(StreamPosition.after, records, StreamPosition())
    driver.close()
    spin.devices.clear()
    position = StreamPosition.model_validate_json(position.model_dump_json())
    device, driver = plug(["good"], False, lambda it: setattr(it, "unplugged", True), position, frame_rate_hz=100)
    assert driver.state == "disconnected"
    time.sleep(0.05)
    device.unplugged = False
    *_, gap, _, frame = take(driver, 1)
    assert (gap.frame, frame.number, frame.epoch, frame.pixels.shape) == (102, 102 + gap.count, 1, (16, 32))
    assert frame.time_s - records[-1].time_s == pytest.approx((gap.count + 1) / 100, abs=0.006)
    assert device.nodes["Gain"] == 7


def test_gamma_that_cannot_be_switched_off_is_refused(spin, plug, monkeypatch):
    allows = spin.Device.allows
    monkeypatch.setattr(spin.Device, "allows", lambda device, name: name != "GammaEnable" and allows(device, name))
    with pytest.raises(HoloflowError, match="does not let GammaEnable be set"):
        plug([])


def test_only_incomplete_frames_get_advice(plug):
    assert "usbfs_memory_mb" in take(plug(["incomplete"] * 100)[1], 2, Event)[-1].text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"serial": 5}, "serial number 5: found 022"),
        ({"frame_rate_hz": 500}, "frame_rate_hz = 500 is outside this camera's range of 1 to 200"),
        ({"region": (4000, 0, 512, 512)}, "OffsetX must be from 0 to 3584"),
        ({"binning": 8}, "binning = 8 is more than this camera's 4"),
        ({"trigger": "Line1"}, "TriggerSource cannot be Line1"),
    ],
)
def test_a_failure_is_named_and_frees_the_camera(plug, settings, cause):
    with pytest.raises(HoloflowError, match=cause):
        plug([], **settings)


def test_no_camera_is_explained(spin):
    with pytest.raises(HoloflowError, match="No camera was found"):
        Driver(FlirCamera(), Camera(pixel_pitch_um=3.45))


def test_a_missing_pyspin_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "PySpin", None)
    with pytest.raises(HoloflowError, match="Spinnaker SDK, not from PyPI"):
        FlirCamera()
