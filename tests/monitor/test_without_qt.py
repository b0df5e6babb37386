"""The health figures, the computed views and rendering."""

import time
from dataclasses import replace
from io import StringIO
from pathlib import Path

import av
import imageio.v3 as imageio
import numpy as np
import pytest
from rich.console import Console

from holoflow.monitor.health import Health
from holoflow.monitor.history import KEPT_FRAMES, History
from holoflow.monitor.link import Link
from holoflow.monitor.movie import render
from holoflow.monitor.panel import panel
from holoflow.monitor.picture import save_picture
from holoflow.monitor.view import apparent_um
from holoflow.monitor.waves import Waves
from holoflow.recording import write_recording
from holoflow.rig import PARTICLE, POSITION, Event, HoloflowError, StampedFrame, Status, Stored, particles_from
from holoflow.rig.client import Connection
from holoflow.rig.transport import RUN_SOCKETS, Endpoints, Publisher
from holoflow.simulation import Simulator, Spheres
from tests.support.live_run import command, wait_for


@pytest.mark.parametrize(
    ("status", "age_s", "words", "level"),
    [
        (Status(), 1, "Live", "good"),
        (Status(), 9, "frame is 9 s old", "alarm"),
        (Status(settings={"trigger": "Line0"}), 9, "frame is 9 s old", "doubt"),
        (Status(settings={"frame_rate_hz": 0.1}), 9, "Live", "good"),
        (Status(activity="estimating", busy_s=9), 9, "Estimating the particles and the background (9 s)", "doubt"),
        (Status(background_frames_left=7), 1, "Taking a background: 7 frames", "doubt"),
        (Status(saturated=0.4), 1, "40% of the pixels are saturated", "doubt"),
        (Status(stages={"recorder": "frozen"}), 1, "The recorder has frozen", "alarm"),
        (Status("paused", settings={"first": 0}), 9, "Paused", "good"),
        (Status("silent"), 1, "does not answer", "alarm"),
        (Status(stages={"localiser": "restarting"}), 1, "being restarted", "alarm"),
    ],
)
def test_the_verdict_names_what_is_wrong(scene, status, age_s, words, level):
    now_s = 0
    health = Health(lambda: now_s)
    health.take(scene[-1])
    now_s = age_s
    health.take(status)
    assert words in health.verdict().text
    assert health.verdict().level == level


def test_old_figures_are_withheld_while_the_cameras_go_on(scene):
    now_s = 0
    health = Health(lambda: now_s)
    health.take(replace(scene[-1], saturated=0))
    now_s = 9
    health.take(Status(saturated=0.4, stored=Stored(recording=True, file="a.h5", since_utc_s=time.time() - 3723)))
    assert [health.figures()[name].text for name in ("Saturated", "Particles", "Explained")] == ["40.0%", "–", "–"]
    assert health.note().text == "No frame has been localised for 9 s."
    assert health.recording().startswith("Recording a.h5 for 1:02:0")
    health.take(Status(stages={"recorder": "starting"}))
    assert health.recording() == "Starting the recorder…"


def test_the_terminal_panel_has_every_figure_as_plain_text(scene):
    health, screen = Health(), StringIO()
    health.take(replace(scene[-1], note="[red]dense\x1b[2J", ballistic=0.912))
    health.take(Status(offered=9, localised=5, lost=1, camera_hz=20, delay_s=0.04, stored=Stored(room_frames=6000)))
    Console(file=screen, width=80).print(panel(health))
    text = " ".join(screen.getvalue().split())
    for words in ("Camera 20.0 /s", "Lost 1", "Skipped 4", "Delay 40 ms", "Disk left 5 minutes", "Ballistic 91.2%"):
        assert words in text
    assert "[red]dense [2J" in text


def test_the_history_is_bounded_and_forgets_when_a_replay_goes_back(scene):
    history = History()
    for number in range(1500):
        history.add(replace(scene[-1], frame=number, time_s=number))
    assert len(history.track(8)) == KEPT_FRAMES
    assert list(history.trend()[:, 0]) == [*range(0, 1500, 4), 1499]
    history.add(scene[2])
    assert history.trails_um().shape == (3, 1, 3)


def test_the_residual_removes_a_bead_and_refocusing_finds_it(small_rig):
    xyz_um, bead = np.array([[25.0, 12.0, 30.0]]), np.zeros(1, PARTICLE)
    bead[list(POSITION)], bead["strength"] = tuple(xyz_um[0]), 1
    flat = Simulator(small_rig, (96, 128)).intensity(Spheres(xyz_um, 1.0, 1.59)).astype(np.float32)
    waves = Waves(small_rig, flat.shape)
    assert waves.residual(flat, bead).std() < 0.2 * waves.residual(flat, bead[:0]).std()
    near, sharp, far = (waves.refocused(flat, z_um) for z_um in (18, 30, 42))
    assert sharp.max() > 2 * max(near.max(), far.max())
    peak = (np.array(np.unravel_index(sharp.argmax(), sharp.shape)) + 0.5) * flat.shape / sharp.shape - 0.5
    np.testing.assert_allclose(peak * small_rig.pixel_um, [12, 25], atol=0.4)


def test_the_residual_removes_spheres_of_different_sizes(small_rig):
    xyz_um, spheres = np.array([[12.0, 12.0, 30.0], [30.0, 20.0, 40.0]]), particles_from(np.zeros(2), [])
    spheres[list(POSITION)], spheres["diameter_um"], spheres["refractive_index"] = (
        [*map(tuple, xyz_um)],
        [1.5, 3],
        [np.nan, 1.45],
    )
    simulator = Simulator(small_rig, (96, 128))
    flat = simulator.intensity(Spheres(xyz_um, np.array([1.5, 3]), np.array([1.59, 1.45]))).astype(np.float32)
    assert Waves(small_rig, flat.shape).residual_of_spheres(flat, spheres).std() < 0.2 * flat.std()


def test_a_point_source_spreads_the_rings_about_the_axis(small_rig):
    bead, axis_um = np.zeros(1, PARTICLE), np.array([127, 95]) / 2 * small_rig.pixel_um
    bead[list(POSITION)] = (*(axis_um + np.array([3, -2])), 50)
    seen_um = apparent_um(bead, small_rig.varied(source_distance_um=100), (96, 128))
    np.testing.assert_allclose(seen_um, [[*(axis_um + np.array([6, -4])), 100]], rtol=1e-5)


def coloured(picture):
    """How many pixels of the hologram are not grey."""
    return (np.ptp(picture[:, :600, :3].astype(int), axis=2) > 50).sum()


@pytest.mark.parametrize("count", [0, 6])
def test_a_picture_is_saved(tmp_path, small_rig, scene, random_detections, count):
    save_picture(tmp_path / "view.png", scene[1], random_detections(0, count), small_rig)
    assert bool(coloured(imageio.imread(tmp_path / "view.png"))) == bool(count)


def test_the_command_renders_a_movie(recording, tmp_path):
    with command(tmp_path, "render run.h5 -o movie.mp4 --first 2 --last 5 --fps 5") as process:
        assert process.communicate() == ("Wrote 4 frames to movie.mp4\n", "")
    with av.open("movie.mp4") as movie:
        assert movie.streams.video[0].average_rate == 5
        pictures = [frame.to_ndarray(format="rgb24") for frame in movie.decode(video=0)]
    assert [picture.shape for picture in pictures] == [(640, 1280, 3)] * 4
    assert all(map(coloured, pictures))


def test_a_gif_and_a_still_are_rendered_even_without_pixels(opened, scene, small_rig):
    write_recording(
        Path("run.h5"), small_rig, [each.left_out() if type(each) is StampedFrame else each for each in scene]
    )
    render(Path("run.h5"), Path("movie.gif"), first=7)
    render(Path("run.h5"), Path("still.png"))
    movie, still = imageio.imread("movie.gif"), imageio.imread("still.png")
    assert len(movie) == 3
    assert coloured(still)
    assert np.argmin([abs(picture.astype(int) - still).mean() for picture in movie]) == 2


@pytest.mark.parametrize(
    ("name", "first", "words"), [("run.h5", 0, "exists"), ("a.avi", 0, "must end in"), ("a.png", 10, "frames 0 to 9")]
)
def test_a_bad_request_to_render_leaves_no_file(recording, name, first, words):
    with pytest.raises(HoloflowError, match=words):
        render(recording, Path(name), first)
    assert [path.name for path in Path().iterdir()] == ["run.h5"]


def test_a_window_that_lags_misses_frames_but_no_event(tmp_path):
    with Publisher(Endpoints.offer(tmp_path, RUN_SOCKETS)) as publisher, Link(Connection(tmp_path)) as link:
        for greeting in (Status(), Event(0, "note", "joined")):
            wait_for(lambda greeting=greeting: publisher.send(greeting) or greeting in list(link.records()))
        publisher.send(*(StampedFrame(number, 0, np.zeros((512, 512))) for number in range(100)))
        publisher.send(last := Event(99, "note", "pump on"))
        records = []
        wait_for(lambda: records.extend(link.records()) or any(each == last for each in records), limit_s=20)
    assert sum(isinstance(each, StampedFrame) for each in records) < 100
