"""A run's and a replay's controls, and the parts that run apart."""

import json
import os
import signal
import socket
import stat
import sys
from contextlib import ExitStack, closing
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import zmq

from holoflow.acquisition.server import CameraChoice, open_camera
from holoflow.acquisition.simulated import SimulatedCamera
from holoflow.recording import Recording, write_recording
from holoflow.rig import HoloflowError, Rig, has_picture
from holoflow.rig.commands import (
    Adjust,
    Note,
    Play,
    Report,
    Seek,
    StartRecording,
    Step,
    Stop,
    StopRecording,
    TakeBackground,
    Trigger,
)
from tests.support.live_run import FAKE_PYSPIN, IS_WINDOWS, KILLED, KILLED_TEXT, RIG, audit, posix_only, wait_for


def test_each_control_has_its_effect_in_the_log(start, holoflow):
    live = start("live --rig rig.toml --camera simulated -o run.h5 --standby --buffer-s 0.2 --meta sample=a=b")
    ask = live.connection.ask

    def localise_anew():
        before = live.connection.status().localised
        live.until(lambda status: status.localised > before + 3)

    live.until(lambda status: status.captured > 10)
    assert not Path("run.h5").exists()
    ask(StartRecording())
    localise_anew()
    output, _ = holoflow(f"control {live.where} set --gain-db 6")
    assert json.loads(output)["settings"]["gain_db"] == 6
    localise_anew()
    ask(Adjust(region=(8, 0, 96, 64), frame_rate_hz=10))
    with pytest.raises(HoloflowError, match="does not fit"):
        ask(Adjust(region=(0, 0, 999, 64)))
    localise_anew()
    ask(TakeBackground(frames=1))
    ask(Note("pump \x1b on"))
    localise_anew()
    ask(StopRecording())
    left_out = live.until(lambda status: not status.stored.recording).stored.left_out
    live.until(lambda status: status.stored.left_out > left_out + 5)
    ask(StartRecording())
    live.store(3)
    ask(Stop())
    output, _ = live.finish()
    assert "particles per µL, mean speed" in output

    with Recording("run.h5") as run:
        started = next(event for event in run.events if event.text == "Recording started")
        assert started.frame - run.frames[0].number in (4, 5)  # 0.2 s at 20 frames a second
        assert [part.shape for part in run.parts] == [(96, 128), (64, 96), (64, 96)]
        assert [gap.reason for gap in run.gaps] == ["not recording"] * 2
        assert (run.account().unexplained, run.account().captured) == (0, run.frames[-1].number + 1)
        kinds = {setup.epoch: setup.background_kind for setup in run.setups}
        assert kinds == {0: "smooth", 1: "smooth", 2: "given"}  # the change of gain has kept the background
        levels = [frame.pixels.mean() for frame in run.frames if frame.epoch == 0]
        assert levels[-1] / levels[0] == pytest.approx(2, abs=0.05)
        epochs = {frame.number: frame.epoch for frame in run.frames}
        tracks = {(number, epochs[found.frame]) for found in run.detections for number in found.particles["particle"]}
        assert len(tracks) == len(dict(tracks)) > 0  # no number is used in two epochs
        assert len(run.setups[0].weights_sha256) == 64
    output, _ = holoflow("info run.h5")
    assert all(text in output for text in ("sample = a=b", "pump   on", "run.h5 to run-0003.h5", "gain 6 dB"))

    holoflow("locate run.h5 --fill -o filled.h5")
    with Recording("run.h5") as run, Recording("filled.h5") as filled:
        assert list(filled.detections.numbers) == list(run.frames.numbers)
        assert (filled.account(), filled.metadata, list(filled.events)) == (
            run.account(),
            run.metadata,
            list(run.events),
        )
        for kept in run.detections:
            (same,) = filled.detections.span(kept.frame, kept.frame)
            np.testing.assert_array_equal(same.particles["z_um"], kept.particles["z_um"])


def test_a_run_that_starts_in_the_dark_stores_and_publishes_the_lit_background(start, small_rig):
    Path("dark.toml").write_text(small_rig.varied(trigger="Software").to_toml())
    live = start("live --rig dark.toml --camera simulated -o run.h5")
    for exposure_s, frames in ((2e-6, 2), (1e-3, 8)):
        live.connection.ask(Adjust(exposure_s=exposure_s))
        for _ in range(frames):
            before = live.connection.status().localised
            live.connection.ask(Trigger())
            live.until(lambda status, before=before: status.localised > before)
    status, setup = live.connection.ask(Report())
    live.interrupt()
    with Recording("run.h5") as run:
        assert status.setup_frame == setup.frame == run.setups[-1].frame
        assert run.frames[0].pixels.mean() < 0.01 * setup.background.mean()
        assert run.setups[-1].background.mean() == pytest.approx(run.frames[-1].pixels.mean(), rel=0.1)
        assert len(run.detections[-1].particles)


@posix_only
def test_any_program_of_this_user_can_subscribe_to_a_preview_and_have_it_recorded(start):
    live = start("live --rig rig.toml --camera simulated")
    assert stat.S_IMODE(Path(live.where).stat().st_mode) == 0o700
    assert not any(stage.net_connections("inet") for stage in live.stages().values())
    with zmq.Context() as context, context.socket(zmq.SUB) as stream, context.socket(zmq.REQ) as control:
        stream.connect(f"ipc://{live.where}/stream")
        stream.subscribe("particles")
        _, header, body = stream.recv_multipart()
        control.connect(f"ipc://{live.where}/control")
        replies = []
        for request in (
            [b"adjust", b'{"version": 2, "gain_db": 1}', b""],
            [b"junk"],
            [b"detach", b'{"version": 2}', b""],
        ):
            control.send_multipart(request)
            replies.append(control.recv_multipart()[0])
    particles = np.frombuffer(body, [tuple(field) for field in json.loads(header)["array"]["dtype"]])
    assert 10 <= np.median(particles["z_um"]) <= 50
    assert replies == [b"done", b"refusal", b"refusal"]
    live.until(lambda status: status.malformed == 1 and status.delay_s)
    with pytest.raises(HoloflowError, match=r"-o run\.h5"):
        live.connection.ask(Note("too soon"))

    live.connection.ask(StartRecording())  # a preview names its own file
    count = live.store(5)
    output, _ = live.interrupt()
    (path,) = Path().glob("holoflow-*.h5")
    with Recording(path) as run:
        assert run.account().captured == run.account().stored >= count
        assert [event.values.get("gain_db") for event in run.events] == [1, None]  # and "Recording started"
        assert run.setups[0].frame < run.detections[0].frame
    assert f"{path}: {run.account()}" in output


def test_it_runs_without_ipc_and_keeps_every_nth_frame(start):
    live = start("live --rig flir.toml -o run.h5 --every 4 --frames 40", HOLOFLOW_TRANSPORT="tcp")
    hosts = {link.laddr.ip for stage in live.stages().values() for link in stage.net_connections("inet")}
    assert hosts == {"127.0.0.1"}
    live.finish()
    account = audit(Path("run.h5"), 1)
    with Recording("run.h5") as run:
        assert account.stored + account.left_out == 40
        assert not (run.frames.numbers % 4).any()
        assert (run.left_out.numbers % 4).all()
        assert set(run.stamps("lines")) == {12}


def free_ports(count):
    """The first of some consecutive ones, below those that the system hands out by itself."""
    for first in range(20_000, 30_000, count):
        with ExitStack() as held:
            try:
                for port in range(first, first + count):
                    held.enter_context(socket.create_server(("127.0.0.1", port)))
            except OSError:
                continue
            return first
    raise AssertionError("no port is free")


@posix_only
def test_a_camera_on_a_network_serves_one_run_after_another(start, holoflow):
    holoflow("keys lab.key")
    port = free_ports(6)
    camera = start(f"camera --rig flir.toml --listen tcp://127.0.0.1:{port} --keys lab.key")
    assert next(camera.connection.records("frame")).pixels.shape == (64, 80)
    attach = f"live --rig flir.toml --attach {camera.where} --keys lab.key"
    live = start(f"{attach} --listen tcp://127.0.0.1:{port + 4} -o run.h5")
    assert "serving another run" in holoflow(attach, status=1)[1]
    live.connection.ask(Adjust(exposure_s=0.001, region=(0, 0, 64, 64)))
    assert next(live.connection.records("particles")).frame >= 100
    count = live.store(3)
    live.interrupt()
    audit(Path("run.h5"), count)

    np.save("empty.npy", np.full((64, 64), 9))
    live = start(f"{attach} -o next.h5 --background empty.npy")
    count = live.store(3)
    camera.interrupt()
    live.finish()
    audit(Path("next.h5"), count)
    with Recording("next.h5") as run:
        assert run.events[0].values["exposure_s"] == run.setups[0].rig.camera.exposure_s == 0.001
        assert (run.setups[0].epoch, run.setups[0].background_kind) == (1, "given")


def test_a_standalone_camera_restarts_its_process_within_a_run_and_between_runs(start):
    camera = start("camera --rig flir.toml")
    camera.connection.ask(Adjust(gain_db=7))
    number = next(camera.connection.records("frame")).number
    camera.stages()["camera"].kill()
    wait_for(lambda: camera.lines[1])
    assert camera.until(lambda status: status.frame > number).settings["gain_db"] == 7

    live = start(f"live --rig flir.toml --attach {camera.where} -o run.h5")
    live.store(3)
    live.stages()["recorder"].suspend()
    number = camera.connection.status().frame
    camera.until(lambda status: status.frame > number + 5)  # these will die with the camera
    camera.stages()["camera"].kill()
    live.stages()["recorder"].resume()
    live.until(lambda status: status.lost)
    count = live.store(3)
    output, errors = live.interrupt()
    assert "has been restarted" in errors
    with Recording("run.h5") as run:
        account = run.account()
        assert (account.unexplained, set(account.lost)) == (0, {"restart", "disconnected"})
        assert account.stored >= count
        assert (np.diff(run.stamps("time_s")) > 0).all()
    assert f"{sum(account.lost.values())} lost\n" in output
    assert "".join(camera.lines[1]).count(f"The camera {KILLED_TEXT}") == 2
    camera.stages()["supervisor"].kill()
    camera.finish(status=KILLED)


@posix_only
def test_the_camera_needs_only_numpy_pyzmq_and_pydantic(start, holoflow):
    Path("imports").mkdir()
    others = ("scipy", "torch", "pandas", "h5py", "tifffile", "imageio", "av", "typer", "rich", "PySide6")
    others += ("psutil", "platformdirs", "tomli_w")
    Path("imports/sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({others}))")
    path = os.pathsep.join([str(Path("imports").absolute()), str(FAKE_PYSPIN), *sys.path])
    camera = start("camera --rig flir.toml", PYTHONPATH=path)
    shot = next(camera.connection.records("frame"))
    assert (shot.pixels == shot.number % 251).all()
    camera.interrupt()

    (python := Path("python")).write_text(f'#!/bin/sh\nPYTHONPATH={path} exec {sys.executable} "$@"')
    python.chmod(0o755)
    without = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}  # so only the camera's own Python has PySpin
    assert (
        "Fake 17000001 sends 80 x 64 pixels" in holoflow("doctor --rig flir.toml --camera-python python", **without)[0]
    )
    with closing(open_camera(CameraChoice(python=python), Rig.load("flir.toml"))) as camera:  # as calibrate does
        frames = list(islice((each for _ in range(999) for each in camera.take() if has_picture(each)), 16))
    assert [frame.pixels.max() for frame in frames] == list(range(100, 116))


@pytest.mark.skipif(not find_spec("harvesters"), reason="needs Harvesters")
def test_a_gentl_producer_is_recorded(start):
    producer = Path(find_spec("genicam").origin).with_name("viky.cti")  # it has no hardware, and uses no network
    Path("viky.toml").write_text(f"{RIG}serial = 1\nregion = [0, 0, 160, 120]\nframe_rate_hz = 10")
    live = start(f"live --rig viky.toml --camera gentl --producer {producer} -o run.h5")
    live.store(3)
    with pytest.raises(HoloflowError, match="does not let Gain be set"):
        live.connection.ask(Adjust(gain_db=3))
    assert live.connection.ask(Adjust(region=(0, 0, 128, 100)))[0].settings["region"] == [0, 0, 128, 100]
    live.until(lambda status: status.stored.file == "run-0002.h5")
    if not IS_WINDOWS:
        live.stages()["camera"].send_signal(signal.SIGINT)  # Harvesters would take this over, and crash
    live.store(3)
    assert not live.connection.status().restarts
    live.stages()["supervisor"].kill()  # the localiser would take long over these pictures
    live.finish(status=KILLED)
    with Recording("run.h5") as run:
        assert run.account().unexplained == 0
        assert {(frame.pixels.shape, frame.pixels.dtype.name) for frame in run.frames} == {
            ((120, 160), "uint8"),
            ((100, 128), "uint8"),
        }
        assert run.frames[0].pixels.std() > 0
        assert (np.diff(run.stamps("time_s")) > 0).all()
        assert run.events[0].values.items() >= {"model": "Viky", "serial": "1", "frame_rate_hz": 10}.items()


def test_a_replay_is_stepped_moved_and_looped(start, small_rig, random_detections):
    frames = list(islice(SimulatedCamera(small_rig).frames(), 10))
    write_recording(Path("run.h5"), small_rig, [*frames, *(random_detections(n, n, n / 20) for n in range(10))])
    live = start("replay run.h5 --stored --paused --loop --first 2 --last 8")

    def shown(command, count):
        live.connection.ask(command)
        return live.until(lambda status: status.localised == count).frame

    assert live.until(lambda status: status.localised == 1).frame == 2
    assert [shown(Step(), 2), shown(Seek(7), 3), shown(Step(-2), 4), shown(Seek(99), 5)] == [3, 7, 5, 8]
    live.connection.ask(Play(speed=2))
    found = list(islice(live.connection.records("particles"), 15))
    assert {each.frame for each in found} <= set(range(2, 9))
    assert all(len(each.particles) == each.frame for each in found)
    assert "0 skipped, 0 lost" in live.interrupt()[0]
